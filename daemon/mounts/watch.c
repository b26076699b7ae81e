/* Events say only where to look, and when. What changed is always learnt by comparing the disk with
 * what was last seen, so a lost, late or repeated event cannot give a wrong answer.
 *
 * A subject is something to look at: a mount's location, an extra file, or a path in a directory
 * mount. Each event puts its subject's look off until it has been quiet, and a file that is open
 * for writing waits for its close. A plain loose file is a subject only until that look. */
#include "mounts/watch.h"

#include "base/array.h"
#include "base/heap.h"
#include "base/stopwatch.h"
#include "files/doubts.h"
#include "files/loose.h"
#include "mounts/directory.h"
#include "mounts/subscriptions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

#define QUIET_NS (100 * NS_PER_MS)
#define GONE_NS (500 * NS_PER_MS) /* for a file that was removed to be made again */
#define UNCLOSED_NS                                                                                \
    (10 * NS_PER_S) /* for a close, where the kernel will not say if one is to come */
#define BATCH_NS                                                                                   \
    (25 * NS_PER_MS) /* looks fall on multiples of this, so a checkout is few reloads */

enum { DOUBTS_AT_ONCE = 1024 };

typedef enum subject_kind { SUBJECT_MOUNT, SUBJECT_FILE, SUBJECT_LOOSE } subject_kind;

typedef struct subject_key {
    subject_kind kind;
    uint32_t mount_id;
    const char *path;
} subject_key;

typedef struct subject {
    subject_key key;
    list in_watch;
    list path_subscriptions, folder_subscriptions;
    heap_node in_queue;
    uint64_t due_ns;    /* NEVER_NS when it is not in the queue */
    uint64_t version;   /* of a pack or an extra file, when it was last taken */
    uint64_t writer_ns; /* when a look found it open for writing, with no event since; or 0 */
    bool awaits_writer; /* it is in the queue only for that */
    bool unclosed;      /* written to, with no close since */
    bool doubted;       /* its look is for a doubt, and inotify has said nothing of it */
    bool wanted;
    char path[];
} subject;

struct watch {
    catalog *catalog; /* during one call */
    int descriptor;   /* an epoll of the next two */
    doubts doubts;
    subscriptions subscriptions;
    list subjects;
    table by_key;
    heap queue;
    uint64_t now_ns;
    uint64_t rescan_ns; /* when to look at everything, because events were lost */
    bool needs_sweep;
};

static subject *queued(const heap_node *node) {
    return CONTAINER_OF(node, subject, in_queue);
}

static bool is_sooner(const heap_node *a, const heap_node *b) {
    return queued(a)->due_ns < queued(b)->due_ns;
}

static void schedule(watch *watch, subject *subject, uint64_t due_ns) {
    if (subject->due_ns != NEVER_NS)
        heap_remove(&watch->queue, &subject->in_queue);
    subject->due_ns = due_ns;
    subject->awaits_writer = false;
    if (due_ns != NEVER_NS)
        heap_add(&watch->queue, &subject->in_queue);
}

static uint64_t after(const watch *watch, uint64_t delay_ns) {
    return (watch->now_ns + delay_ns + BATCH_NS - 1) / BATCH_NS * BATCH_NS;
}

static bool is_due_soon(const subject *subject) {
    return subject->due_ns != NEVER_NS && !subject->awaits_writer;
}

/* The kernel tells of a close before it stops counting that writer, and may flush the whole file in
 * between. So no event need follow, and the file is looked at again, after ever longer pauses. */
static void await_writer(watch *watch, subject *subject) {
    if (is_due_soon(subject))
        return;
    if (subject->writer_ns == 0)
        subject->writer_ns = watch->now_ns;
    schedule(watch, subject, after(watch, MAX(watch->now_ns - subject->writer_ns, QUIET_NS)));
    subject->awaits_writer = true;
}

static uint64_t hash_key(subject_key key) {
    return asset_path_hash(key.path, false) ^ hash_number((uint64_t)key.mount_id << 2 | key.kind);
}

static bool has_key(const void *item, const void *wanted) {
    const subject_key *a = &((const subject *)item)->key;
    const subject_key *b = wanted;
    return a->kind == b->kind && a->mount_id == b->mount_id && strcmp(a->path, b->path) == 0;
}

static subject *find_subject(const watch *watch, subject_key key) {
    return table_find(&watch->by_key, hash_key(key), has_key, &key);
}

static subject *need_subject(watch *watch, subject_key key) {
    subject *subject = find_subject(watch, key);
    if (subject)
        return subject;
    size_t path_bytes = strlen(key.path) + 1;
    subject = calloc(1, sizeof *subject + path_bytes);
    if (!subject || !table_add(&watch->by_key, hash_key(key), subject)) {
        free(subject);
        return NULL;
    }
    subject->key = key;
    subject->key.path = memcpy(subject->path, key.path, path_bytes);
    subject->due_ns = NEVER_NS;
    list_init(&subject->path_subscriptions);
    list_init(&subject->folder_subscriptions);
    list_append(&watch->subjects, &subject->in_watch);
    return subject;
}

static void remove_subject(watch *watch, subject *subject) {
    schedule(watch, subject, NEVER_NS);
    subscriptions_drop(&watch->subscriptions, &subject->path_subscriptions);
    subscriptions_drop(&watch->subscriptions, &subject->folder_subscriptions);
    table_remove(&watch->by_key, hash_key(subject->key), subject);
    list_remove(&subject->in_watch);
    free(subject);
}

/* The new subscriptions come before the old ones go, so nothing happens unheard in between. */
static bool resubscribe(watch *watch, subject *subject, const char *file, bool as_folder,
                        error *error) {
    list *owned = as_folder ? &subject->folder_subscriptions : &subject->path_subscriptions;
    list old;
    list_init(&old);
    list_splice(&old, owned);
    bool done = as_folder
                    ? subscriptions_add_folder(&watch->subscriptions, owned, subject, file, error)
                    : subscriptions_add_path(&watch->subscriptions, owned, subject, file, error);
    if (done)
        subscriptions_drop(&watch->subscriptions, &old);
    list_splice(owned, &old);
    return done;
}

static bool listen_to(const watch *watch, int descriptor) {
    return epoll_ctl(watch->descriptor, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static bool open_descriptor(watch *watch, error *error) {
    watch->descriptor = epoll_create1(EPOLL_CLOEXEC);
    return (watch->descriptor >= 0 && listen_to(watch, watch->subscriptions.descriptor) &&
            listen_to(watch, watch->doubts.in)) ||
           FAIL(error, ASSETD_IO, "cannot watch for changes: %s", strerror(errno));
}

watch *watch_create(error *error) {
    watch *watch = malloc(sizeof *watch);
    if (!watch) {
        fail_no_memory(error);
        return NULL;
    }
    *watch = (struct watch){
        .descriptor = -1, .doubts.in = -1, .queue.before = is_sooner, .rescan_ns = NEVER_NS};
    list_init(&watch->subjects);
    if (subscriptions_open(&watch->subscriptions, error) && doubts_open(&watch->doubts, error) &&
        open_descriptor(watch, error))
        return watch;
    watch_destroy(watch);
    return NULL;
}

void watch_destroy(watch *watch) {
    if (!watch)
        return;
    LIST_EACH (link, &watch->subjects)
        remove_subject(watch, CONTAINER_OF(link, subject, in_watch));
    table_free(&watch->by_key);
    doubts_close(&watch->doubts);
    if (watch->descriptor >= 0)
        close(watch->descriptor);
    subscriptions_close(&watch->subscriptions);
    free(watch);
}

int watch_descriptor(const watch *watch) {
    return watch->descriptor;
}

uint64_t watch_due_ns(const watch *watch) {
    uint64_t due_ns = watch->queue.first ? queued(watch->queue.first)->due_ns : NEVER_NS;
    return due_ns < watch->rescan_ns ? due_ns : watch->rescan_ns;
}

static void hear(void *user, void *owner, const char *child, uint32_t mask) {
    watch *watch = user;
    subject *subject = owner;
    if (child) {
        asset_path path;
        memcpy(path, subject->path, strlen(subject->path) + 1);
        if (asset_path_append(path, child, NULL))
            return;
        subject = need_subject(watch, (subject_key){SUBJECT_LOOSE, subject->key.mount_id, path});
    }
    if (!subject) {
        watch->rescan_ns = after(watch, QUIET_NS);
        return;
    }
    subject->doubted = false;
    subject->writer_ns = 0;
    if (!(mask & IN_ATTRIB))
        subject->unclosed = (mask & (IN_CREATE | IN_MODIFY)) && !(mask & IN_ISDIR);
    bool gone = mask & (IN_DELETE | IN_MOVED_FROM | IN_DELETE_SELF | IN_MOVE_SELF | IN_IGNORED);
    schedule(watch, subject, after(watch, gone ? GONE_NS : QUIET_NS));
}

static void read_doubts(watch *watch) {
    asset_path path;
    uint32_t id;
    for (int i = 0; i < DOUBTS_AT_ONCE && doubts_take(&watch->doubts, &id, path); i++) {
        subject *subject = need_subject(watch, (subject_key){SUBJECT_LOOSE, id, path});
        if (!subject || is_due_soon(subject))
            continue;
        subject->doubted = true;
        schedule(watch, subject, after(watch, BATCH_NS));
    }
}

void watch_read(watch *watch, uint64_t now_ns) {
    watch->now_ns = now_ns;
    if (!subscriptions_read(&watch->subscriptions, hear, watch))
        watch->rescan_ns = after(watch, QUIET_NS);
    read_doubts(watch);
}

bool watch_is_due(watch *watch, uint64_t now_ns) {
    if (watch)
        watch_read(watch, now_ns);
    return watch && watch_due_ns(watch) <= now_ns;
}

/* The mount with the changes so far, or NULL once it is unmounted. */
static mount *mount_of(const watch *watch, uint32_t id) {
    const layer *layer = catalog_layer_by_id(watch->catalog, id);
    return layer ? layer->mount : NULL;
}

typedef struct update {
    watch *watch;
    uint32_t id;
    mount *mount;
} update;

static bool follow_loose(void *user, const char *path, bool is_link, error *error) {
    const update *update = user;
    const mount *mount = update->mount;
    subject *subject = need_subject(update->watch, (subject_key){SUBJECT_LOOSE, update->id, path});
    if (!subject)
        return fail_no_memory(error);
    char file[PATH_MAX + sizeof(asset_path)];
    snprintf(file, sizeof file, "%s/%s", mount->origin->real_path->text,
             directory_name(mount, path));
    return resubscribe(update->watch, subject, file, !is_link, error);
}

static bool is_unsettled(void *user, const char *path) {
    const update *update = user;
    const subject *subject =
        find_subject(update->watch, (subject_key){SUBJECT_LOOSE, update->id, path});
    return subject && is_due_soon(subject) && subject->due_ns > update->watch->now_ns;
}

static void await_loose_writer(void *user, const char *path) {
    const update *update = user;
    subject *subject = need_subject(update->watch, (subject_key){SUBJECT_LOOSE, update->id, path});
    if (subject)
        await_writer(update->watch, subject);
    else
        update->watch->rescan_ns = after(update->watch, QUIET_NS);
}

static bool update_path(watch *watch, uint32_t id, const char *path, error *error) {
    if (mount_is_zip(mount_of(watch, id)))
        return true;
    mount *mount = layer_draft(catalog_layer_by_id(watch->catalog, id), false, error);
    const directory_observer observer = {follow_loose, is_unsettled, await_loose_writer,
                                         &(update){watch, id, mount}};
    return mount && doubts_attach(&watch->doubts, mount->origin, id, error) &&
           directory_update(mount, path, &observer, error);
}

static bool is_indexed_folder(const mount *mount, const char *path, size_t length) {
    asset_path folder;
    snprintf(folder, sizeof folder, "%.*s", (int)length, path);
    const tree_node *node = owned_tree_find(mount->tree, folder);
    return node && node->is_folder;
}

/* Lets go of the folders and links that went with a folder that was moved or removed. */
static void sweep(watch *watch) {
    watch->needs_sweep = false;
    LIST_EACH (link, &watch->subjects) {
        subject *subject = CONTAINER_OF(link, struct subject, in_watch);
        if (subject->key.kind != SUBJECT_LOOSE || subject->due_ns != NEVER_NS)
            continue;
        const mount *mount = mount_of(watch, subject->key.mount_id);
        const char *slash = strrchr(subject->path, '/');
        size_t length = list_empty(&subject->path_subscriptions) ? strlen(subject->path)
                        : slash                                  ? (size_t)(slash - subject->path)
                                                                 : 0;
        if (!mount || mount_is_zip(mount) || !is_indexed_folder(mount, subject->path, length))
            remove_subject(watch, subject);
    }
}

/* Takes the descriptor of the subject's file. When the kernel will not tell, a file that was not
 * heard to close gets a long wait, which its close cuts short. */
static writers wait_for_writers(watch *watch, subject *subject, int file) {
    writers answer = writers_of(file);
    bool in_doubt = file >= 0 && answer == WRITERS_UNKNOWN && subject->unclosed;
    subject->unclosed = false;
    if (in_doubt)
        schedule(watch, subject, after(watch, UNCLOSED_NS));
    if (answer == WRITERS_SOME)
        await_writer(watch, subject);
    return answer == WRITERS_UNKNOWN && !in_doubt ? WRITERS_NONE : answer;
}

static uint64_t indexed_version(const mount *mount, const char *path) {
    const tree_node *node = owned_tree_find(mount->tree, path);
    return node && node->is_file ? node->version : 0;
}

/* What changed one file unheard, such as a backup, may have changed them all. */
static void look_at_mount_too(watch *watch, uint32_t id) {
    const char *location = mount_of(watch, id)->location;
    subject *subject = find_subject(watch, (subject_key){SUBJECT_MOUNT, id, location});
    if (subject && !is_due_soon(subject))
        schedule(watch, subject, watch->now_ns);
}

static bool look_at_loose(watch *watch, subject *subject, mount *mount, error *error) {
    const char *name = directory_name(mount, subject->path);
    struct stat status;
    if (subject->unclosed && loose_stat(mount->origin, name, &status) && S_ISREG(status.st_mode))
        wait_for_writers(watch, subject, loose_open(mount->origin, name, O_RDONLY));
    watch->needs_sweep |= !list_empty(&subject->folder_subscriptions);
    subscriptions_drop(&watch->subscriptions, &subject->path_subscriptions);
    uint32_t id = subject->key.mount_id;
    uint64_t version = indexed_version(mount, subject->path);
    bool done = update_path(watch, id, subject->path, error);
    if (subject->doubted && version != indexed_version(mount_of(watch, id), subject->path))
        look_at_mount_too(watch, id);
    subject->doubted = false;
    if (subject->due_ns == NEVER_NS && list_empty(&subject->path_subscriptions) &&
        list_empty(&subject->folder_subscriptions))
        remove_subject(watch, subject);
    return done;
}

/* Whether a file that is followed by its path is finished, and not as it was. A folder always is.
 */
static bool has_changed(watch *watch, subject *subject) {
    struct stat status = {0};
    uint64_t version = stat(subject->path, &status) == 0 ? version_of_file(&status) : 0;
    if (version == subject->version && !S_ISDIR(status.st_mode))
        return false;
    if (S_ISREG(status.st_mode) &&
        wait_for_writers(watch, subject, open(subject->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) !=
            WRITERS_NONE)
        return false;
    subject->version = version;
    return true;
}

static bool look(watch *watch, subject *subject, watch_changes *changes, error *error) {
    subject_kind kind = subject->key.kind;
    uint32_t id = subject->key.mount_id;
    mount *mount = kind == SUBJECT_FILE ? NULL : mount_of(watch, id);
    if (kind != SUBJECT_FILE && (!mount || (kind == SUBJECT_LOOSE && mount_is_zip(mount)))) {
        remove_subject(watch, subject);
        return true;
    }
    if (kind == SUBJECT_LOOSE)
        return look_at_loose(watch, subject, mount, error);
    bool subscribed = resubscribe(watch, subject, subject->path, false, error);
    if (!has_changed(watch, subject))
        return subscribed;
    if (kind == SUBJECT_FILE) {
        changes->files = true;
        return subscribed;
    }
    watch->needs_sweep = true;
    return (mount = layer_draft(catalog_layer_by_id(watch->catalog, id), true, error)) &&
           update_path(watch, id, mount->prefix, error) && subscribed;
}

static void schedule_everything(watch *watch) {
    watch->rescan_ns = NEVER_NS;
    LIST_EACH (link, &watch->subjects) {
        subject *subject = CONTAINER_OF(link, struct subject, in_watch);
        if (subject->key.kind != SUBJECT_LOOSE && !is_due_soon(subject))
            schedule(watch, subject, watch->now_ns);
    }
}

/* Whether a mount already serves the file as it is on disk. */
static bool is_served(const catalog *catalog, const char *file) {
    lookup lookup = {.catalog = catalog};
    asset_path path;
    entry entry;
    error ignored;
    struct stat status;
    return catalog_path_of_file(catalog, file, path, sizeof path) &&
           catalog_find(&lookup, path, &entry, &ignored) && !lookup.unwatched &&
           stat(file, &status) == 0 && entry.file_version == version_of_file(&status);
}

/* A map is a file to follow and an asset too. Its two changes must come as one. */
static bool look_at_served_files(watch *watch, const catalog *catalog, watch_changes *changes,
                                 error *error) {
    bool done = true;
    LIST_EACH (link, &watch->subjects) {
        subject *subject = CONTAINER_OF(link, struct subject, in_watch);
        if (subject->key.kind != SUBJECT_FILE || subject->due_ns == NEVER_NS ||
            !is_served(catalog, subject->path))
            continue;
        schedule(watch, subject, NEVER_NS);
        done &= look(watch, subject, changes, error);
    }
    return done;
}

bool watch_apply(watch *watch, catalog *unpublished, uint64_t now_ns, watch_changes *changes,
                 error *error) {
    watch->catalog = unpublished;
    *changes = (watch_changes){0};
    /* A save that has only just begun must put its look off. */
    watch_read(watch, now_ns);
    if (watch->rescan_ns <= now_ns)
        schedule_everything(watch);
    bool done = true;
    struct error later;
    while (watch->queue.first && queued(watch->queue.first)->due_ns <= now_ns) {
        subject *subject = queued(watch->queue.first);
        schedule(watch, subject, NEVER_NS);
        done &= look(watch, subject, changes, done ? error : &later);
    }
    if (watch->needs_sweep)
        sweep(watch);
    changes->content = catalog_commit_drafts(unpublished);
    if (changes->content)
        done &= look_at_served_files(watch, unpublished, changes, done ? error : &later);
    return done;
}

/* A mount that was replaced between the mount and its subscriptions waits for the next watch_apply.
 */
static bool begin_mount(watch *watch, subject *subject, const mount *mount, error *error) {
    const origin *origin = mount->origin;
    if (subject->version != origin->opened_version)
        schedule(watch, subject, watch->now_ns);
    subject->version = origin->opened_version;
    return update_path(watch, subject->key.mount_id, mount->prefix, error);
}

/* One that is followed already keeps its state, so that a save during a reload is not lost. */
static bool begin(watch *watch, subject_key key, const mount *mount, error *error) {
    if (find_subject(watch, key))
        return true;
    subject *subject = need_subject(watch, key);
    if (!subject)
        return fail_no_memory(error);
    bool done = resubscribe(watch, subject, key.path, false, error);
    struct stat status;
    subject->version = stat(key.path, &status) == 0 ? version_of_file(&status) : 0;
    if (done && (!mount || begin_mount(watch, subject, mount, error)))
        return true;
    remove_subject(watch, subject);
    return false;
}

static void forget_others(watch *watch, const char *const *files, size_t file_count) {
    LIST_EACH (link, &watch->subjects) {
        subject *subject = CONTAINER_OF(link, struct subject, in_watch);
        subject->wanted = mount_of(watch, subject->key.mount_id) != NULL;
    }
    for (size_t i = 0; i < file_count; i++) {
        subject *subject = find_subject(watch, (subject_key){SUBJECT_FILE, 0, files[i]});
        if (subject)
            subject->wanted = true;
    }
    LIST_EACH (link, &watch->subjects) {
        subject *subject = CONTAINER_OF(link, struct subject, in_watch);
        if (!subject->wanted)
            remove_subject(watch, subject);
    }
}

bool watch_follow(watch *watch, catalog *unpublished, const char *const *files, size_t file_count,
                  error *error) {
    watch->catalog = unpublished;
    forget_others(watch, files, file_count);
    bool done = true;
    for (size_t i = 0; done && i < file_count; i++)
        done = begin(watch, (subject_key){SUBJECT_FILE, 0, files[i]}, NULL, error);
    for (size_t i = 0; done && i < unpublished->count; i++) {
        const layer *layer = &unpublished->layers[i];
        done = begin(watch, (subject_key){SUBJECT_MOUNT, layer->id, layer->mount->location},
                     layer->mount, error);
    }
    catalog_commit_drafts(unpublished);
    return done;
}
