/* assetd_physfs.h: mount a client in PhysicsFS 3, as a read-only archive.
 *
 *     static assetd_physfs assets;
 *     PHYSFS_init(argv[0]);
 *     assetd_physfs_init(&assets, client);
 *     assetd_physfs_mount(&assets, "", "content", NULL, 1); // in place of PHYSFS_mount
 *     PHYSFS_File *file = PHYSFS_openRead("maps/camp.tmx"); // on any thread
 *
 * PhysicsFS then uses the client from the game's threads, under a lock. Take the same lock around
 * your own calls to that client:
 *
 *     assetd_pump(assetd_physfs_lock(&assets), 200);
 *     assetd_physfs_unlock(&assets);
 *
 * All of the code is in this header, so link the game with PhysicsFS too. Names that end in an
 * underscore are private. */
#ifndef ASSETD_PHYSFS_H
#define ASSETD_PHYSFS_H

#include "assetd.h"

#include <physfs.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A client and its lock. Keep both, and do not move this struct, until PhysicsFS has unmounted the
 * archives. The struct needs no cleanup. */
typedef struct assetd_physfs {
    assetd_client *client_;
    pthread_mutex_t lock_, turn_;
    struct assetd_physfs_file_ *loaded_; /* a list of the files that hold bytes */
    size_t loads_running_, loads_done_;
} assetd_physfs;

static inline void assetd_physfs_init(assetd_physfs *assets, assetd_client *client) {
    assets->client_ = client;
    assets->loaded_ = NULL;
    assets->loads_running_ = assets->loads_done_ = 0;
    pthread_mutex_init(&assets->lock_, NULL);
    pthread_mutex_init(&assets->turn_, NULL);
}

/* Returns the client. Do not call PhysicsFS until you unlock, because that can deadlock. A thread
 * that waits for a file gives the lock up every 2 ms. */
static inline assetd_client *assetd_physfs_lock(assetd_physfs *assets) {
    /* A thread that has just unlocked cannot overtake the thread that holds the turn. */
    pthread_mutex_lock(&assets->turn_);
    pthread_mutex_lock(&assets->lock_);
    pthread_mutex_unlock(&assets->turn_);
    return assets->client_;
}

static inline void assetd_physfs_unlock(assetd_physfs *assets) {
    pthread_mutex_unlock(&assets->lock_);
}

/* Adds one folder of the client to the search path. The folder "" is all of the client's content.
 * `name` is any text: PHYSFS_getRealDir returns it, and PHYSFS_unmount takes it. The other
 * arguments, the result and the error code are as for PHYSFS_mount. Call PHYSFS_init first. */
static inline int assetd_physfs_mount(assetd_physfs *assets, const char *folder, const char *name,
                                      const char *mount_point, int append);

/* Open files */

enum {
    ASSETD_PHYSFS_WHOLE_BYTES_ = 16 << 20, /* a larger file is read one window at a time */
    ASSETD_PHYSFS_WINDOW_BYTES_ = 1 << 20,
    ASSETD_PHYSFS_LEAST_WINDOW_BYTES_ = 16 << 10,
    ASSETD_PHYSFS_PATH_BYTES_ = 4100,
    ASSETD_PHYSFS_WAIT_MS_ = 2,
    ASSETD_PHYSFS_PUMP_US_ = 100
};

typedef struct assetd_physfs_file_ {
    PHYSFS_Io io;
    assetd_physfs *assets;
    const char *path, *archive_name; /* the path follows this struct, and then the name */
    uint64_t size_bytes, position, version;
    bool size_is_known, size_was_told, version_is_known, waited;
    uint64_t window_bytes; /* 0 while it is read whole */

    /* The whole file, or one window. Another file may take it away, so `data_bytes` changes only
     * under both the client's lock and `copying`. It is 0 until the bytes have loaded. */
    assetd_asset asset;
    const void *data;
    uint64_t data_offset;
    size_t data_bytes;
    pthread_mutex_t copying;
    struct assetd_physfs_file_ *next, **place; /* in `loaded_` */
} assetd_physfs_file_;

static inline bool assetd_physfs_check_(assetd_status status) {
    if (status != ASSETD_OK)
        PHYSFS_setErrorCode(status == ASSETD_NOT_FOUND     ? PHYSFS_ERR_NOT_FOUND
                            : status == ASSETD_INVALID     ? PHYSFS_ERR_BAD_FILENAME
                            : status == ASSETD_DAMAGED     ? PHYSFS_ERR_CORRUPT
                            : status == ASSETD_UNSUPPORTED ? PHYSFS_ERR_UNSUPPORTED
                            : status == ASSETD_DENIED      ? PHYSFS_ERR_PERMISSION
                            : status == ASSETD_NO_ROOM     ? PHYSFS_ERR_OUT_OF_MEMORY
                            : status == ASSETD_NO_MEMORY   ? PHYSFS_ERR_OUT_OF_MEMORY
                                                           : PHYSFS_ERR_IO);
    return status == ASSETD_OK;
}

static inline assetd_status assetd_physfs_find_(assetd_physfs *assets, const char *path,
                                                assetd_entry *entry) {
    assetd_status status = assetd_stat(assetd_physfs_lock(assets), path, entry);
    assetd_physfs_unlock(assets);
    return status;
}

/* The caller of the next six functions holds the lock. */
static inline void assetd_physfs_release_(assetd_physfs_file_ *file) {
    pthread_mutex_lock(&file->copying);
    file->data_bytes = 0;
    pthread_mutex_unlock(&file->copying);
    if (file->place && (*file->place = file->next))
        file->next->place = file->place;
    file->place = NULL;
    if (file->asset.id)
        assetd_release(file->assets->client_, file->asset);
    file->asset.id = 0;
}

/* Asks for the bytes at the file's position, and waits. Only the least window waits for room. */
static inline assetd_status assetd_physfs_acquire_(assetd_physfs_file_ *file) {
    assetd_client *client = file->assets->client_;
    uint64_t window_bytes = file->window_bytes;
    assetd_request request;
    memset(&request, 0, sizeof request);
    request.no_wait = window_bytes != ASSETD_PHYSFS_LEAST_WINDOW_BYTES_;
    assetd_physfs_release_(file);
    file->data_offset = window_bytes ? file->position - file->position % window_bytes : 0;
    file->asset = window_bytes ? assetd_acquire_range(client, file->path, file->data_offset,
                                                      window_bytes, &request)
                               : assetd_acquire(client, file->path, &request);
    assetd_status status =
        file->asset.id ? assetd_view(client, file->asset, NULL, NULL) : assetd_last_status(client);
    file->waited |= status == ASSETD_PENDING;
    while (status == ASSETD_PENDING &&
           (status = assetd_wait(client, file->asset, ASSETD_PHYSFS_WAIT_MS_)) == ASSETD_PENDING) {
        /* A wait never gives up on a daemon that is gone, but a stat of the root does. */
        if (assetd_pump(client, ASSETD_PHYSFS_PUMP_US_) == ASSETD_PENDING &&
            assetd_stat(client, "", NULL) == ASSETD_NO_DAEMON)
            status = ASSETD_NO_DAEMON;
        assetd_physfs_unlock(file->assets);
        assetd_physfs_lock(file->assets);
    }
    return status;
}

/* After a lack of room: the file goes to windows, then the other files do, then its windows shrink.
 * Returns false if nothing is left to try. */
static inline bool assetd_physfs_make_room_(assetd_physfs_file_ *file) {
    if (file->window_bytes == 0) {
        file->window_bytes = ASSETD_PHYSFS_WINDOW_BYTES_;
    } else if (file->assets->loaded_) {
        for (assetd_physfs_file_ *other; (other = file->assets->loaded_);) {
            if (other->window_bytes == 0)
                other->window_bytes = ASSETD_PHYSFS_WINDOW_BYTES_;
            assetd_physfs_release_(other);
        }
    } else if (file->window_bytes > ASSETD_PHYSFS_LEAST_WINDOW_BYTES_) {
        file->window_bytes /= 4;
    } else {
        return false;
    }
    return true;
}

/* Bytes of two versions, or the size of one and the bytes of another, would make a file that never
 * existed. */
static inline assetd_status assetd_physfs_take_(assetd_physfs_file_ *file) {
    assetd_physfs *assets = file->assets;
    uint64_t version, size_bytes;
    assetd_file_version(assets->client_, file->asset, &version, &size_bytes);
    if ((file->version_is_known && version != file->version) ||
        (file->size_was_told && size_bytes != file->size_bytes))
        return ASSETD_IO;
    file->version = version;
    file->size_bytes = size_bytes;
    file->version_is_known = file->size_is_known = true;
    if ((file->next = assets->loaded_))
        file->next->place = &file->next;
    file->place = &assets->loaded_;
    assets->loaded_ = file;
    assets->loads_done_++;
    return assetd_view(assets->client_, file->asset, &file->data, &file->data_bytes);
}

/* Another thread's load may have had the room, which it can give up once it is done. */
static inline bool assetd_physfs_await_others_(assetd_physfs *assets, size_t done_before) {
    while (assets->loads_running_ > 0 && assets->loads_done_ == done_before) {
        assetd_physfs_unlock(assets);
        assetd_physfs_lock(assets);
    }
    return assets->loads_done_ != done_before;
}

static inline assetd_status assetd_physfs_load_(assetd_physfs_file_ *file) {
    assetd_physfs *assets = file->assets;
    assetd_status status;
    size_t done_before;
    do {
        done_before = assets->loads_done_;
        assets->loads_running_++;
        status = assetd_physfs_acquire_(file);
        assets->loads_running_--;
    } while ((status == ASSETD_NO_ROOM || status == ASSETD_LIMIT) &&
             (assetd_physfs_make_room_(file) || assetd_physfs_await_others_(assets, done_before)));
    if (status == ASSETD_OK)
        status = assetd_physfs_take_(file);
    if (status != ASSETD_OK)
        assetd_physfs_release_(file);
    return status;
}

/* Copies what the file holds at its position, which may be nothing. */
static inline size_t assetd_physfs_copy_(assetd_physfs_file_ *file, char *out, uint64_t most) {
    pthread_mutex_lock(&file->copying);
    uint64_t at = file->position - file->data_offset;
    size_t left = at < file->data_bytes ? file->data_bytes - (size_t)at : 0;
    size_t count = most < left ? (size_t)most : left;
    if (count > 0)
        memcpy(out, (const char *)file->data + at, count);
    pthread_mutex_unlock(&file->copying);
    file->position += count;
    return count;
}

static inline void assetd_physfs_set_size_(assetd_physfs_file_ *file, uint64_t size_bytes) {
    file->size_bytes = size_bytes;
    file->size_is_known = true;
    file->window_bytes = size_bytes > ASSETD_PHYSFS_WHOLE_BYTES_ ? ASSETD_PHYSFS_WINDOW_BYTES_ : 0;
}

/* A file that was opened while the daemon was down has no size yet. */
static inline bool assetd_physfs_learn_size_(assetd_physfs_file_ *file) {
    assetd_entry entry;
    if (!file->size_is_known &&
        assetd_physfs_check_(assetd_physfs_find_(file->assets, file->path, &entry)))
        assetd_physfs_set_size_(file, entry.size_bytes);
    return file->size_is_known;
}

static inline PHYSFS_sint64 assetd_physfs_read_(PHYSFS_Io *io, void *out, PHYSFS_uint64 size) {
    assetd_physfs_file_ *file = (assetd_physfs_file_ *)io;
    if (!assetd_physfs_learn_size_(file))
        return -1;
    PHYSFS_uint64 done = 0;
    while (done < size && file->position < file->size_bytes) {
        size_t count = assetd_physfs_copy_(file, (char *)out + done, size - done);
        if (count == 0) {
            assetd_physfs_lock(file->assets);
            assetd_status status = assetd_physfs_load_(file);
            assetd_physfs_unlock(file->assets);
            if (!assetd_physfs_check_(status))
                return done > 0 ? (PHYSFS_sint64)done : -1;
        }
        done += count;
    }
    return (PHYSFS_sint64)done;
}

static inline int assetd_physfs_seek_(PHYSFS_Io *io, PHYSFS_uint64 position) {
    assetd_physfs_file_ *file = (assetd_physfs_file_ *)io;
    if (!assetd_physfs_learn_size_(file))
        return 0;
    if (position > file->size_bytes) {
        PHYSFS_setErrorCode(PHYSFS_ERR_PAST_EOF);
        return 0;
    }
    file->position = position;
    return 1;
}

static inline PHYSFS_sint64 assetd_physfs_tell_(PHYSFS_Io *io) {
    return (PHYSFS_sint64)((assetd_physfs_file_ *)io)->position;
}

static inline PHYSFS_sint64 assetd_physfs_length_(PHYSFS_Io *io) {
    assetd_physfs_file_ *file = (assetd_physfs_file_ *)io;
    file->size_was_told = assetd_physfs_learn_size_(file);
    return file->size_was_told ? (PHYSFS_sint64)file->size_bytes : -1;
}

static inline int assetd_physfs_flush_(PHYSFS_Io *io) {
    (void)io;
    return 1;
}

static inline void assetd_physfs_close_(PHYSFS_Io *io) {
    assetd_physfs_file_ *file = (assetd_physfs_file_ *)io;
    assetd_client *client = assetd_physfs_lock(file->assets);
    assetd_physfs_release_(file);
    /* The game may never pump, and the daemon must learn that the memory is free. */
    if (file->waited)
        assetd_pump(client, ASSETD_PHYSFS_PUMP_US_);
    assetd_physfs_unlock(file->assets);
    free(file);
}

static inline PHYSFS_Io *assetd_physfs_duplicate_(PHYSFS_Io *io);

static inline void assetd_physfs_init_file_(assetd_physfs_file_ *file, assetd_physfs *assets,
                                            const char *path) {
    memset(file, 0, sizeof *file);
    file->io.read = assetd_physfs_read_;
    file->io.seek = assetd_physfs_seek_;
    file->io.tell = assetd_physfs_tell_;
    file->io.length = assetd_physfs_length_;
    file->io.duplicate = assetd_physfs_duplicate_;
    file->io.flush = assetd_physfs_flush_;
    file->io.destroy = assetd_physfs_close_;
    file->assets = assets;
    file->path = path;
    pthread_mutex_init(&file->copying, NULL);
}

static inline assetd_physfs_file_ *assetd_physfs_new_file_(assetd_physfs *assets, const char *path,
                                                           const char *archive_name) {
    size_t path_bytes = strlen(path) + 1, name_bytes = strlen(archive_name) + 1;
    assetd_physfs_file_ *file =
        (assetd_physfs_file_ *)malloc(sizeof *file + path_bytes + name_bytes);
    if (!assetd_physfs_check_(file ? ASSETD_OK : ASSETD_NO_MEMORY))
        return NULL;
    assetd_physfs_init_file_(file, assets, (const char *)memcpy(file + 1, path, path_bytes));
    file->archive_name =
        (const char *)memcpy((char *)(file + 1) + path_bytes, archive_name, name_bytes);
    return file;
}

/* PhysicsFS reads the entries of an inner archive through copies, which must have its version. */
static inline PHYSFS_Io *assetd_physfs_duplicate_(PHYSFS_Io *io) {
    const assetd_physfs_file_ *file = (assetd_physfs_file_ *)io;
    assetd_physfs_file_ *copy = assetd_physfs_new_file_(file->assets, file->path, "");
    if (!copy)
        return NULL;
    if (file->size_is_known)
        assetd_physfs_set_size_(copy, file->size_bytes);
    copy->version = file->version;
    copy->version_is_known = file->version_is_known;
    return &copy->io;
}

/* The archive. It is kept as an empty file, whose path is the mounted folder. */

/* No file on disk has a negative position, so no content can pass for a client. */
#define ASSETD_PHYSFS_MARK_ (-INT64_C(0x617373657464))

static inline PHYSFS_sint64 assetd_physfs_tell_mark_(PHYSFS_Io *io) {
    (void)io;
    return ASSETD_PHYSFS_MARK_;
}

/* Writes FOLDER/NAME, and leaves room for two more characters. */
static inline bool assetd_physfs_join_(char *path, void *archive, const char *name) {
    const char *folder = ((assetd_physfs_file_ *)archive)->path;
    size_t at = strlen(folder), name_bytes = strlen(name) + 1;
    if (at + name_bytes + 3 > ASSETD_PHYSFS_PATH_BYTES_)
        return assetd_physfs_check_(ASSETD_INVALID);
    memcpy(path, folder, at + 1);
    if (at > 0 && *name)
        path[at++] = '/';
    memcpy(path + at, name, name_bytes);
    return true;
}

static inline int assetd_physfs_stat_(void *archive, const char *name, PHYSFS_Stat *stat) {
    assetd_physfs *assets = ((assetd_physfs_file_ *)archive)->assets;
    char path[ASSETD_PHYSFS_PATH_BYTES_];
    assetd_entry entry;
    if (!assetd_physfs_join_(path, archive, name) ||
        !assetd_physfs_check_(assetd_physfs_find_(assets, path, &entry)))
        return 0;
    stat->filesize = (PHYSFS_sint64)entry.size_bytes;
    stat->modtime = stat->createtime = entry.modified_s ? entry.modified_s : -1;
    stat->accesstime = -1;
    stat->filetype = entry.is_folder ? PHYSFS_FILETYPE_DIRECTORY : PHYSFS_FILETYPE_REGULAR;
    stat->readonly = 1;
    return 1;
}

/* Returns the names one after another, with an empty name at the end. */
static inline char *assetd_physfs_list_(assetd_client *client, char *pattern) {
    size_t folder_bytes = strlen(pattern), count, size_bytes = 1;
    bool has_star = strchr(pattern, '*') != NULL; /* then other folders may match too */
    if (folder_bytes > 0)
        pattern[folder_bytes++] = '/';
    memcpy(pattern + folder_bytes, "*", 2);
    const assetd_entry *entries;
    if (!assetd_physfs_check_(assetd_list(client, pattern, &entries, &count)))
        return NULL;
    for (size_t i = 0; i < count; i++)
        size_bytes += strlen(entries[i].path) + 1;
    char *names = (char *)calloc(1, size_bytes), *end = names;
    if (!assetd_physfs_check_(names ? ASSETD_OK : ASSETD_NO_MEMORY))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const char *path = entries[i].path, *slash = strrchr(path, '/');
        const char *name = slash ? slash + 1 : path;
        if (has_star &&
            ((size_t)(name - path) != folder_bytes || memcmp(path, pattern, folder_bytes) != 0))
            continue;
        memcpy(end, name, strlen(name) + 1);
        end += strlen(name) + 1;
    }
    return names;
}

/* The callback may call PhysicsFS, so it gets copies, and runs without the lock. */
static inline PHYSFS_EnumerateCallbackResult
assetd_physfs_enumerate_(void *archive, const char *folder, PHYSFS_EnumerateCallback callback,
                         const char *asked, void *user) {
    assetd_physfs *assets = ((assetd_physfs_file_ *)archive)->assets;
    char pattern[ASSETD_PHYSFS_PATH_BYTES_];
    if (!assetd_physfs_join_(pattern, archive, folder))
        return PHYSFS_ENUM_ERROR;
    char *names = assetd_physfs_list_(assetd_physfs_lock(assets), pattern);
    assetd_physfs_unlock(assets);
    if (!names)
        return PHYSFS_ENUM_ERROR;
    PHYSFS_EnumerateCallbackResult result = PHYSFS_ENUM_OK;
    for (const char *name = names; *name && result == PHYSFS_ENUM_OK; name += strlen(name) + 1)
        result = callback(user, asked, name);
    free(names);
    if (result == PHYSFS_ENUM_ERROR)
        PHYSFS_setErrorCode(PHYSFS_ERR_APP_CALLBACK);
    return result;
}

static inline bool assetd_physfs_is_last_(const assetd_physfs_file_ *archive) {
    char **names = PHYSFS_getSearchPath();
    bool is_last = false;
    for (char **name = names; name && *name; name++)
        is_last = strcmp(*name, archive->archive_name) == 0;
    PHYSFS_freeList(names);
    return is_last;
}

/* PhysicsFS stops all its threads while a file opens, so the first read does the loading. After any
 * failure it goes on to the archives below, so a file that may be ours opens, and fails later. */
static inline PHYSFS_Io *assetd_physfs_open_read_(void *opaque, const char *name) {
    assetd_physfs_file_ *archive = (assetd_physfs_file_ *)opaque;
    char path[ASSETD_PHYSFS_PATH_BYTES_];
    assetd_entry entry;
    if (!assetd_physfs_join_(path, archive, name))
        return NULL;
    assetd_status status = assetd_physfs_find_(archive->assets, path, &entry);
    if (!assetd_physfs_check_(status) &&
        (status == ASSETD_NOT_FOUND || status == ASSETD_INVALID || assetd_physfs_is_last_(archive)))
        return NULL;
    if (entry.is_folder) {
        PHYSFS_setErrorCode(PHYSFS_ERR_NOT_A_FILE);
        return NULL;
    }
    assetd_physfs_file_ *file = assetd_physfs_new_file_(archive->assets, path, "");
    if (file && status == ASSETD_OK)
        assetd_physfs_set_size_(file, entry.size_bytes);
    return file ? &file->io : NULL;
}

static inline int assetd_physfs_refuse_(void *archive, const char *name) {
    (void)archive, (void)name;
    PHYSFS_setErrorCode(PHYSFS_ERR_READ_ONLY);
    return 0;
}

static inline PHYSFS_Io *assetd_physfs_open_write_(void *archive, const char *name) {
    assetd_physfs_refuse_(archive, name);
    return NULL;
}

static inline void *assetd_physfs_open_archive_(PHYSFS_Io *io, const char *name, int for_writing,
                                                int *claimed) {
    if (for_writing || io->tell(io) != ASSETD_PHYSFS_MARK_) {
        PHYSFS_setErrorCode(PHYSFS_ERR_UNSUPPORTED);
        return NULL;
    }
    *claimed = 1;
    assetd_physfs_file_ *root = (assetd_physfs_file_ *)io;
    PHYSFS_Stat stat;
    if (!assetd_physfs_stat_(root, "", &stat) ||
        !assetd_physfs_check_(stat.filetype == PHYSFS_FILETYPE_DIRECTORY ? ASSETD_OK
                                                                         : ASSETD_NOT_FOUND))
        return NULL;
    return assetd_physfs_new_file_(root->assets, root->path, name);
}

static inline int assetd_physfs_mount(assetd_physfs *assets, const char *folder, const char *name,
                                      const char *mount_point, int append) {
    static const PHYSFS_Archiver archiver = {0,
                                             {"ASSETD", "A client of assetd", "assetd", "", 0},
                                             assetd_physfs_open_archive_,
                                             assetd_physfs_enumerate_,
                                             assetd_physfs_open_read_,
                                             assetd_physfs_open_write_,
                                             assetd_physfs_open_write_,
                                             assetd_physfs_refuse_,
                                             assetd_physfs_refuse_,
                                             assetd_physfs_stat_,
                                             free};
    if (!assets || !folder || !name) {
        PHYSFS_setErrorCode(PHYSFS_ERR_INVALID_ARGUMENT);
        return 0;
    }
    if (!PHYSFS_registerArchiver(&archiver)) {
        PHYSFS_ErrorCode code = PHYSFS_getLastErrorCode();
        if (code != PHYSFS_ERR_DUPLICATE) {
            PHYSFS_setErrorCode(code);
            return 0;
        }
    }
    assetd_remember_names(assetd_physfs_lock(assets));
    assetd_physfs_unlock(assets);
    /* The other archivers see an empty file. Ours copies it, so it can be on the stack. */
    assetd_physfs_file_ root;
    assetd_physfs_init_file_(&root, assets, folder);
    root.size_is_known = true;
    root.io.tell = assetd_physfs_tell_mark_;
    return PHYSFS_mountIo(&root.io, name, mount_point, append);
}

#endif
