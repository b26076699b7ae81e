/* Preloaded into an unmodified game, this makes the edits that a port to assetd would make: it
 * connects at PHYSFS_init, mounts the game's data through assetd_physfs.h, and replaces IMG_Load_RW
 * with assetd_sdl.h. With or without a daemon, it times the file calls and ends the game once the
 * game has started. */
#include "bench/games/layer.h"

#include "assetd_physfs.h"
#include "assetd_sdl.h"
#include "base/stopwatch.h"

#include <dlfcn.h>
#include <err.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <stdatomic.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic next;                                                                 \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        (__typeof__(name) *)(void *)next;                                                          \
    })

enum { MOST_OPEN_FILES = 256 };

static const char *data, *last_file;
static assetd_physfs assets;
static assetd_asset list;
static bool connected;
static FILE *audit;
static _Atomic uint64_t file_ns;
static atomic_int frames_left;

/* The files that are open for reading. */
static struct open_file {
    PHYSFS_File *_Atomic file;
    char *path;
} open_files[MOST_OPEN_FILES];

/* PhysicsFS calls its own functions, and so does the adapter. Only the outermost call counts. */
static _Thread_local int depth;
static _Thread_local bool decoding;

static uint64_t enter(void) {
    return depth++ == 0 ? stopwatch_now_ns() : 0;
}

static void leave(const uint64_t *since_ns) {
    if (--depth == 0)
        file_ns += stopwatch_now_ns() - *since_ns;
}

/* Counts the rest of the block as a file call. */
#define TIMED __attribute__((cleanup(leave), unused)) uint64_t since_ns = enter()

__attribute__((constructor)) static void begin(void) {
    unsetenv("LD_PRELOAD");
    data = getenv(LAYER_DATA);
    last_file = getenv(LAYER_LAST_FILE);
    if (!data || !last_file || !getenv(LAYER_FRAMES) || !getenv(LAYER_REPORT))
        errx(1, "this layer is for bench_games");
    if (getenv(LAYER_AUDIT) && !(audit = fopen(getenv(LAYER_AUDIT), "we")))
        err(1, "%s", getenv(LAYER_AUDIT));
}

static void end(void) {
    if (list.id) {
        TIMED;
        assetd_client *client = assetd_physfs_lock(&assets);
        assetd_release(client, list);
        assetd_pump(client, 0);
        assetd_physfs_unlock(&assets);
    }
    layer_report report = {stopwatch_now_ns(), file_ns};
    FILE *file = fopen(getenv(LAYER_REPORT), "we");
    if (!file || fwrite(&report, sizeof report, 1, file) != 1 || fflush(NULL) != 0)
        err(1, "%s", getenv(LAYER_REPORT));
    /* This waits for a private daemon, whose CPU time then counts as the game's. */
    if (connected)
        assetd_disconnect(assetd_physfs_lock(&assets));
    _exit(0);
}

/* Returns the daemon's folder for a path of the game's data, or NULL for any other path. */
static const char *folder_of(const char *path) {
    size_t length = path ? strlen(path) : 0;
    while (length > 0 && path[length - 1] == '/')
        length--;
    static _Thread_local char folder[NAME_MAX];
    for (const char *at = data; *at; at += strcspn(at, " "), at += *at == ' ')
        if (length > 0 && strcspn(at, " ") == length && memcmp(at, path, length) == 0)
            return sscanf((char *)memrchr(at, '/', length) + 1, "%99s", folder) == 1 ? folder
                                                                                     : NULL;
    return NULL;
}

static struct open_file *find_open(const PHYSFS_File *file) {
    for (struct open_file *each = open_files; each < open_files + MOST_OPEN_FILES; each++)
        if (each->file == file)
            return each;
    return NULL;
}

/* PhysicsFS */

EXPORT int PHYSFS_init(const char *program) {
    TIMED;
    assetd_options options = {.socket = getenv(LAYER_SOCKET), .config = getenv(LAYER_CONFIG)};
    if (!connected && (options.socket || options.config)) {
        assetd_client *client;
        const char *name = getenv(LAYER_LIST);
        if (assetd_connect(&options, &client) != ASSETD_OK ||
            assetd_burst(client, true) != ASSETD_OK ||
            (name && !(list = assetd_acquire_load_list(client, name, NULL)).id))
            errx(1, "%s", assetd_last_error(client));
        assetd_physfs_init(&assets, client);
        connected = true;
    }
    return NEXT(PHYSFS_init)(program);
}

EXPORT int PHYSFS_mount(const char *path, const char *mount_point, int append) {
    TIMED;
    const char *folder = connected ? folder_of(path) : NULL;
    if (folder && !assetd_physfs_mount(&assets, folder, path, mount_point, append))
        errx(1, "%s: %s", path, PHYSFS_getErrorByCode(PHYSFS_getLastErrorCode()));
    return folder || NEXT(PHYSFS_mount)(path, mount_point, append);
}

static void note_path(const char *path) {
    if (frames_left > 0 || !strstr(path, last_file))
        return;
    frames_left = atoi(getenv(LAYER_FRAMES));
    if (frames_left == 0)
        end();
}

EXPORT PHYSFS_File *PHYSFS_openWrite(const char *path) {
    note_path(path);
    return NEXT(PHYSFS_openWrite)(path);
}

EXPORT PHYSFS_File *PHYSFS_openRead(const char *path) {
    PHYSFS_File *file;
    {
        TIMED;
        file = NEXT(PHYSFS_openRead)(path);
    }
    note_path(path);
    for (struct open_file *each = open_files; file; each++) {
        if (each == open_files + MOST_OPEN_FILES)
            errx(1, "too many open files");
        if (atomic_compare_exchange_strong(&each->file, &(PHYSFS_File *){NULL}, file)) {
            each->path = strdup(path + strspn(path, "/"));
            break;
        }
    }
    return file;
}

/* Closing a written file waits for the disk, which is no part of loading. */
EXPORT int PHYSFS_close(PHYSFS_File *file) {
    struct open_file *open = file ? find_open(file) : NULL;
    if (!open)
        return NEXT(PHYSFS_close)(file);
    free(open->path);
    open->file = NULL;
    TIMED;
    return NEXT(PHYSFS_close)(file);
}

EXPORT PHYSFS_sint64 PHYSFS_readBytes(PHYSFS_File *file, void *out, PHYSFS_uint64 size) {
    TIMED;
    PHYSFS_sint64 count = NEXT(PHYSFS_readBytes)(file, out, size);
    struct open_file *open = audit && !decoding ? find_open(file) : NULL;
    if (open && folder_of(PHYSFS_getRealDir(open->path)))
        fprintf(audit, "read %lld to %lld %08x %s\n", count, PHYSFS_tell(file),
                crc32_gzip_refl(0, out, count > 0 ? count : 0), open->path);
    return count;
}

#define TIME(type, name, parameters, ...)                                                          \
    EXPORT type name parameters {                                                                  \
        TIMED;                                                                                     \
        return NEXT(name)(__VA_ARGS__);                                                            \
    }

/* clang-format off */
TIME(int, PHYSFS_unmount, (const char *path), path)
TIME(int, PHYSFS_mountIo, (PHYSFS_Io *io, const char *name, const char *at, int append), io, name, at, append)
TIME(int, PHYSFS_exists, (const char *path), path)
TIME(int, PHYSFS_stat, (const char *path, PHYSFS_Stat *stat), path, stat)
TIME(const char *, PHYSFS_getRealDir, (const char *path), path)
TIME(char **, PHYSFS_enumerateFiles, (const char *path), path)
TIME(int, PHYSFS_seek, (PHYSFS_File *file, PHYSFS_uint64 position), file, position)
TIME(PHYSFS_sint64, PHYSFS_tell, (PHYSFS_File *file), file)
TIME(PHYSFS_sint64, PHYSFS_fileLength, (PHYSFS_File *file), file)
TIME(int, PHYSFS_eof, (PHYSFS_File *file), file)
/* clang-format on */

/* SDL */

/* SuperTux never writes to an image that it has loaded. Its handles are kept to the end. */
static SDL_Surface *load_surface(const char *name) {
    assetd_client *client = assetd_physfs_lock(&assets);
    SDL_Surface *surface =
        getenv(LAYER_COPY)
            ? assetd_sdl_load_surface(client, name)
            : assetd_sdl_view_surface(client, assetd_acquire_image(client, name, NULL));
    assetd_physfs_unlock(&assets);
    if (!surface)
        errx(1, "%s", SDL_GetError());
    return surface;
}

static void audit_surface(SDL_Surface *surface, const char *path) {
    SDL_Surface *rgba = SDL_ConvertSurfaceFormat(surface, SDL_PIXELFORMAT_RGBA32, 0);
    if (!rgba)
        errx(1, "%s: %s", path, SDL_GetError());
    fprintf(audit, "image %d by %d %08x %s\n", rgba->w, rgba->h,
            crc32_gzip_refl(0, rgba->pixels, (size_t)rgba->pitch * rgba->h), path);
    SDL_FreeSurface(rgba);
}

/* SuperTux keeps a stream's PhysicsFS file in `data1`. */
EXPORT SDL_Surface *IMG_Load_RW(SDL_RWops *stream, int close_stream) {
    struct open_file *open = stream ? find_open(stream->hidden.unknown.data1) : NULL;
    const char *folder = open && open->file && (connected || audit)
                             ? folder_of(PHYSFS_getRealDir(open->path))
                             : NULL;
    char name[PATH_MAX];
    if (folder)
        snprintf(name, sizeof name, "%s/%s", folder, open->path);
    decoding = true;
    SDL_Surface *surface = folder && connected ? load_surface(name) : NEXT(IMG_Load_RW)(stream, 0);
    decoding = false;
    if (stream && close_stream)
        SDL_RWclose(stream);
    if (folder && audit)
        audit_surface(surface, name);
    return surface;
}

EXPORT void SDL_RenderPresent(SDL_Renderer *renderer) {
    NEXT(SDL_RenderPresent)(renderer);
    if (frames_left > 0 && --frames_left == 0)
        end();
}
