#include "mounts/subscriptions.h"

#include <errno.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NAME_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF,
    WRITE_EVENTS = IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB,
    MOST_LINKS = 40, /* as the kernel */
    READS_AT_ONCE = 64
};

typedef enum subscription_kind {
    SUBSCRIPTION_FOLDER,
    SUBSCRIPTION_NAME,
    SUBSCRIPTION_FILE,
    SUBSCRIPTION_ON_THE_WAY /* a folder above, which may be moved */
} subscription_kind;

typedef struct inode {
    int number;
    list subscriptions;
} inode;

typedef struct subscription {
    list in_inode, in_owner;
    inode *inode;
    void *owner;
    subscription_kind kind;
    char name[];
} subscription;

bool subscriptions_open(subscriptions *subscriptions, error *error) {
    *subscriptions = (struct subscriptions){.descriptor = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    return subscriptions->descriptor >= 0 ||
           FAIL(error, ASSETD_IO,
                "cannot watch for changes: %s; raise fs.inotify.max_user_instances, or turn "
                "content.watch off",
                strerror(errno));
}

void subscriptions_close(subscriptions *subscriptions) {
    if (subscriptions->descriptor >= 0)
        close(subscriptions->descriptor);
    table_free(&subscriptions->inodes);
}

static inode *find_inode(const subscriptions *subscriptions, int number) {
    return table_find(&subscriptions->inodes, hash_number((uint64_t)number), NULL, NULL);
}

static inode *need_inode(subscriptions *subscriptions, int number) {
    inode *inode = find_inode(subscriptions, number);
    if (inode)
        return inode;
    inode = malloc(sizeof *inode);
    if (!inode || !table_add(&subscriptions->inodes, hash_number((uint64_t)number), inode)) {
        inotify_rm_watch(subscriptions->descriptor, number);
        free(inode);
        return NULL;
    }
    inode->number = number;
    list_init(&inode->subscriptions);
    return inode;
}

static void release_inode(subscriptions *subscriptions, inode *inode) {
    if (!inode || !list_empty(&inode->subscriptions))
        return;
    inotify_rm_watch(subscriptions->descriptor, inode->number);
    table_remove(&subscriptions->inodes, hash_number((uint64_t)inode->number), inode);
    free(inode);
}

typedef struct request {
    subscriptions *subscriptions;
    list *owned;
    void *owner;
    error *error;
} request;

/* Writes are heard only from the files that matter, so a log beside a pack wakes nobody. */
static bool add(const request *request, subscription_kind kind, const char *path,
                const char *name) {
    static const uint32_t masks[] = {
        [SUBSCRIPTION_FOLDER] = NAME_EVENTS | WRITE_EVENTS | IN_ONLYDIR,
        [SUBSCRIPTION_NAME] = NAME_EVENTS | IN_CLOSE_WRITE | IN_ONLYDIR,
        [SUBSCRIPTION_FILE] = WRITE_EVENTS,
        [SUBSCRIPTION_ON_THE_WAY] = IN_MOVE_SELF | IN_ONLYDIR};
    int number = inotify_add_watch(request->subscriptions->descriptor, *path ? path : "/",
                                   masks[kind] | IN_MASK_ADD | IN_EXCL_UNLINK);
    if (number < 0 && errno == ENOSPC)
        return FAIL(request->error, ASSETD_LIMIT,
                    "%s: cannot watch it for changes; raise fs.inotify.max_user_watches", path);
    /* Otherwise it has gone, which its folder tells, or we may not read it in any case. */
    if (number < 0)
        return errno != ENOMEM || fail_no_memory(request->error);
    inode *inode = need_inode(request->subscriptions, number);
    size_t name_bytes = strlen(name) + 1;
    subscription *subscription = inode ? malloc(sizeof *subscription + name_bytes) : NULL;
    if (!subscription) {
        release_inode(request->subscriptions, inode);
        return fail_no_memory(request->error);
    }
    *subscription = (struct subscription){.inode = inode, .owner = request->owner, .kind = kind};
    memcpy(subscription->name, name, name_bytes);
    list_append(&inode->subscriptions, &subscription->in_inode);
    list_append(request->owned, &subscription->in_owner);
    return true;
}

bool subscriptions_add_folder(subscriptions *subscriptions, list *owned, void *owner,
                              const char *folder, error *error) {
    return add(&(request){subscriptions, owned, owner, error}, SUBSCRIPTION_FOLDER, folder, "");
}

/* Subscribes to the last name of an absolute path, in its folder. */
static bool add_name(const request *request, char *path) {
    char *slash = strrchr(path, '/');
    if (!slash)
        return true;
    *slash = '\0';
    bool done = add(request, SUBSCRIPTION_NAME, path, slash + 1);
    *slash = '/';
    return done;
}

static void go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
}

/* Replaces the link at the end of `reached` with its target, at the front of `rest`. */
static bool expand_link(char *reached, char *rest) {
    char target[PATH_MAX];
    ssize_t length = readlink(reached, target, sizeof target);
    size_t rest_bytes = strlen(rest) + 1;
    if (length <= 0 || (size_t)length + 1 + rest_bytes > PATH_MAX)
        return false;
    memmove(rest + length + 1, rest, rest_bytes);
    memcpy(rest, target, (size_t)length);
    rest[length] = '/';
    go_up(reached);
    if (target[0] == '/')
        reached[0] = '\0';
    return true;
}

/* Moves one name from `rest` to `reached`, where the root is "". False when there is none. */
static bool take_name(char *reached, char *rest) {
    const char *name = rest + strspn(rest, "/");
    size_t length = strcspn(name, "/");
    size_t used = strlen(reached);
    if (length == 0 || used + length + 2 > PATH_MAX)
        return false;
    if (length == 2 && name[0] == '.' && name[1] == '.')
        go_up(reached);
    else if (length > 1 || name[0] != '.')
        snprintf(reached + used, PATH_MAX - used, "/%.*s", (int)length, name);
    memmove(rest, name + length, strlen(name + length) + 1);
    return true;
}

/* A folder that holds a file which we have open says nothing when it is removed, so its own folder
 * must tell. */
static bool add_missing(const request *request, char *reached) {
    if (!add_name(request, reached))
        return false;
    go_up(reached);
    return add_name(request, reached);
}

bool subscriptions_add_path(subscriptions *subscriptions, list *owned, void *owner,
                            const char *path, error *error) {
    const request request = {subscriptions, owned, owner, error};
    char reached[PATH_MAX] = "";
    char rest[PATH_MAX];
    if (snprintf(rest, sizeof rest, "%s", path) >= PATH_MAX)
        return true;
    if (*path != '/' && !getcwd(reached, sizeof reached))
        return FAIL(error, ASSETD_IO, "%s: cannot watch it: %s", path, strerror(errno));
    struct stat status = {0};
    for (int links = 0; take_name(reached, rest);) {
        if (lstat(*reached ? reached : "/", &status) != 0) {
            char again[PATH_MAX];
            memcpy(again, reached, sizeof again);
            if (!add_missing(&request, again))
                return false;
            /* It may have come just before its subscription did. */
            if (lstat(reached, &status) != 0)
                return true;
        }
        if (S_ISDIR(status.st_mode) && *rest &&
            !add(&request, SUBSCRIPTION_ON_THE_WAY, reached, ""))
            return false;
        if (!S_ISLNK(status.st_mode))
            continue;
        if (!add_name(&request, reached))
            return false;
        if (++links > MOST_LINKS || !expand_link(reached, rest))
            return true;
    }
    return add_name(&request, reached) &&
           (!S_ISREG(status.st_mode) || add(&request, SUBSCRIPTION_FILE, reached, ""));
}

void subscriptions_drop(subscriptions *subscriptions, list *owned) {
    for (list *link; (link = list_take(owned));) {
        subscription *subscription = CONTAINER_OF(link, struct subscription, in_owner);
        list_remove(&subscription->in_inode);
        release_inode(subscriptions, subscription->inode);
        free(subscription);
    }
}

/* For an event with no name. When a file goes, its folder tells whether another took its place. */
static bool is_about_owner(const subscription *subscription, uint32_t mask) {
    return subscription->kind == SUBSCRIPTION_FILE ? (mask & (WRITE_EVENTS | IN_UNMOUNT)) != 0
                                                   : !(mask & IN_ATTRIB);
}

static void deliver(const subscriptions *subscriptions, const struct inotify_event *event,
                    subscription_listener *listen, void *user) {
    inode *inode = find_inode(subscriptions, event->wd);
    if (!inode)
        return;
    LIST_EACH (link, &inode->subscriptions) {
        const subscription *subscription = CONTAINER_OF(link, struct subscription, in_inode);
        if (event->len == 0 ? is_about_owner(subscription, event->mask)
                            : strcmp(subscription->name, event->name) == 0)
            listen(user, subscription->owner, NULL, event->mask);
        else if (event->len > 0 && subscription->kind == SUBSCRIPTION_FOLDER)
            listen(user, subscription->owner, event->name, event->mask);
    }
}

bool subscriptions_read(subscriptions *subscriptions, subscription_listener *listen, void *user) {
    alignas(struct inotify_event) char events[16384];
    bool complete = true;
    for (int i = 0; i < READS_AT_ONCE; i++) {
        ssize_t got = read(subscriptions->descriptor, events, sizeof events);
        if (got <= 0)
            break;
        for (size_t at = 0; at < (size_t)got;) {
            const struct inotify_event *event = (const void *)(events + at);
            if (event->mask & IN_Q_OVERFLOW)
                complete = false;
            else
                deliver(subscriptions, event, listen, user);
            at += sizeof *event + event->len;
        }
    }
    return complete;
}
