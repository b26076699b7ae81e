#include "files/disk_cache.h"

#include "base/array.h"
#include "base/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".result"
enum { NAME_DIGITS = 32, NAME_BYTES = NAME_DIGITS + sizeof SUFFIX };

/* A trim frees an eighth more than it must, so that few writes pay for one. */
enum { TRIM_SHARE = 8, LOCK_PAUSE_US = 1000 };

/* The last of a disk is for games' saves: a twentieth of it, or this much. */
enum { LEFT_FREE_SHARE = 20, LEFT_FREE_BYTES = 64 << 20 };

static struct {
    char folder[PATH_MAX - NAME_BYTES];
    uint64_t limit_bytes;
} cache;

void disk_cache_open(const char *folder, uint64_t limit_bytes) {
    bool fits = folder && snprintf(cache.folder, sizeof cache.folder, "%s", folder) <
                              (int)sizeof cache.folder;
    cache.limit_bytes = fits ? limit_bytes : 0;
}

bool disk_cache_takes(uint64_t size_bytes) {
    return size_bytes < cache.limit_bytes / 2;
}

bool disk_cache_fail(error *error) {
    return FAIL(error, ASSETD_IO, "%s: %s", cache.folder, strerror(errno));
}

static const char *path_of(digest name, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX, cache.folder, name.words[0],
             name.words[1]);
    return path;
}

/* In a folder that others can write to, their files count for nothing. */
static int open_own(const char *path, int flags) {
    int file = open(path, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (file < 0 ||
        (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid()))
        return file;
    close(file);
    errno = EACCES;
    return -1;
}

int disk_cache_find(digest name) {
    char path[PATH_MAX];
    return cache.limit_bytes ? open_own(path_of(name, path), 0) : -1;
}

/* The kernel's own times move in steps of milliseconds. */
void disk_cache_note_use(int file) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(file, times);
}

void disk_cache_remove(digest name) {
    char path[PATH_MAX];
    unlink(path_of(name, path));
}

bool disk_cache_visit(const char *folder, cache_visitor *visit, void *user) {
    DIR *files = opendir(folder);
    if (!files)
        return errno == ENOENT;
    bool goes_on = true;
    for (const struct dirent *each; goes_on && (each = readdir(files));) {
        char path[PATH_MAX];
        struct stat status;
        snprintf(path, sizeof path, "%s/%s", folder, each->d_name);
        if (strspn(each->d_name, "0123456789abcdef") == NAME_DIGITS &&
            strcmp(each->d_name + NAME_DIGITS, SUFFIX) == 0 && lstat(path, &status) == 0)
            goes_on = visit(user, path, &status);
    }
    int code = errno;
    closedir(files);
    errno = code;
    return goes_on;
}

typedef struct aged_result {
    struct timespec used;
    uint64_t size_bytes;
    char name[NAME_BYTES];
} aged_result;

typedef struct survey {
    const cache_draft *draft;
    buffer results;
    uint64_t total_bytes;
} survey;

static bool pace(const cache_draft *draft, bool has_lock) {
    bool goes_on = draft->pace(has_lock);
    errno = ECANCELED;
    return goes_on;
}

static bool add_to_survey(void *user, const char *path, const struct stat *status) {
    survey *survey = user;
    aged_result result = {status->st_mtim, disk_cache_footprint((uint64_t)status->st_size), ""};
    memcpy(result.name, strrchr(path, '/') + 1, NAME_BYTES);
    survey->total_bytes += result.size_bytes;
    return buffer_add(&survey->results, &result, sizeof result) && pace(survey->draft, true);
}

static int by_age(const void *left, const void *right) {
    const struct timespec *a = left, *b = right;
    return a->tv_sec != b->tv_sec ? (a->tv_sec > b->tv_sec) - (a->tv_sec < b->tv_sec)
                                  : (a->tv_nsec > b->tv_nsec) - (a->tv_nsec < b->tv_nsec);
}

/* Counts the results, and if the draft does not fit, removes those that were used longest ago. */
static bool trim(const cache_draft *draft, uint64_t *total_bytes) {
    survey survey = {.draft = draft};
    bool done = disk_cache_visit(cache.folder, add_to_survey, &survey);
    aged_result *results = (aged_result *)(void *)survey.results.data;
    size_t count = survey.results.size_bytes / sizeof *results;
    uint64_t goal_bytes = cache.limit_bytes - cache.limit_bytes / TRIM_SHARE - draft->most_bytes;
    if (done && results && survey.total_bytes + draft->most_bytes > cache.limit_bytes) {
        qsort(results, count, sizeof *results, by_age);
        for (size_t i = 0; done && survey.total_bytes > goal_bytes; i++) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%s/%s", cache.folder, results[i].name);
            done = (unlink(path) == 0 || errno == ENOENT) && pace(draft, true);
            survey.total_bytes -= results[i].size_bytes;
        }
    }
    buffer_free(&survey.results);
    *total_bytes = survey.total_bytes;
    return done;
}

static void make_folder(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", cache.folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

/* Closing it lets go of the lock. A total that was lost is UINT64_MAX. */
static int lock_ledger(const cache_draft *draft, uint64_t *total_bytes) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/results.ledger", cache.folder);
    int ledger = open_own(path, O_CREAT);
    if (ledger < 0 && errno == ENOENT) {
        make_folder();
        ledger = open_own(path, O_CREAT);
    }
    while (ledger >= 0 && flock(ledger, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || usleep(LOCK_PAUSE_US) != 0 || !pace(draft, false)) {
            close(ledger);
            return -1;
        }
    }
    uint64_t kept[2] = {0};
    bool is_sound =
        ledger >= 0 && pread(ledger, kept, sizeof kept, 0) == sizeof kept && kept[0] == ~kept[1];
    *total_bytes = is_sound ? kept[0] : UINT64_MAX;
    return ledger;
}

static bool write_ledger(int ledger, uint64_t total_bytes) {
    const uint64_t kept[2] = {total_bytes, ~total_bytes};
    return pwrite(ledger, kept, sizeof kept, 0) == sizeof kept;
}

static bool leaves_enough_free(int file, uint64_t size_bytes) {
    struct statvfs disk;
    if (fstatvfs(file, &disk) != 0)
        return false;
    errno = ENOSPC;
    return disk.f_bavail * disk.f_frsize >=
           size_bytes + MIN(disk.f_blocks * disk.f_frsize / LEFT_FREE_SHARE, LEFT_FREE_BYTES);
}

/* The draft has its largest size from the start, so that another daemon's trim counts all of it. */
bool disk_cache_begin(cache_draft *draft, error *error) {
    digest name = {0};
    uint64_t total_bytes = 0;
    getentropy(&name, sizeof name);
    draft->most_bytes = disk_cache_footprint(draft->most_bytes);
    draft->file = -1;
    int ledger = lock_ledger(draft, &total_bytes);
    bool done =
        ledger >= 0 &&
        (total_bytes <= cache.limit_bytes - draft->most_bytes || trim(draft, &total_bytes)) &&
        leaves_enough_free(ledger, draft->most_bytes) &&
        write_ledger(ledger, total_bytes + draft->most_bytes) &&
        (draft->file = open_own(path_of(name, draft->path), O_CREAT | O_EXCL)) >= 0 &&
        ftruncate(draft->file, (off_t)draft->most_bytes) == 0;
    if (!done && errno != ECANCELED)
        disk_cache_fail(error);
    if (ledger >= 0)
        close(ledger);
    if (!done && draft->file >= 0)
        disk_cache_end(draft, name, 0, error);
    return done;
}

/* A draft that is gone was trimmed or cleared, and is no longer in the ledger either. */
bool disk_cache_end(cache_draft *draft, digest name, uint64_t size_bytes, error *error) {
    char path[PATH_MAX];
    uint64_t total_bytes = 0;
    int ledger = lock_ledger(draft, &total_bytes);
    disk_cache_note_use(draft->file);
    bool is_wanted = size_bytes > 0 && ledger >= 0;
    bool is_kept = is_wanted && ftruncate(draft->file, (off_t)size_bytes) == 0 &&
                   rename(draft->path, path_of(name, path)) == 0;
    if (is_wanted && !is_kept && errno != ENOENT)
        disk_cache_fail(error);
    uint64_t freed_bytes = is_kept ? draft->most_bytes - disk_cache_footprint(size_bytes)
                           : unlink(draft->path) == 0 ? draft->most_bytes
                                                      : 0;
    if (ledger >= 0 && total_bytes != UINT64_MAX)
        write_ledger(ledger, total_bytes - freed_bytes);
    if (ledger >= 0)
        close(ledger);
    close(draft->file);
    return is_kept;
}
