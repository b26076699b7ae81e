/* Watches the disk cache's folder, and damages it. No game may notice. */
#include "soak/soak.h"

#include "files/disk_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct survey {
    soak *soak;
    uint64_t count, total_bytes, oldest_ns;
    char oldest[PATH_MAX], chosen[PATH_MAX]; /* the second by chance */
} survey;

static bool add_result(void *user, const char *path, const struct stat *about) {
    survey *survey = user;
    uint64_t used_ns =
        (uint64_t)about->st_mtim.tv_sec * NS_PER_S + (uint64_t)about->st_mtim.tv_nsec;
    survey->total_bytes += disk_cache_footprint((uint64_t)about->st_size);
    if (soak_below(survey->soak, ++survey->count) == 0)
        snprintf(survey->chosen, PATH_MAX, "%s", path);
    if (used_ns < survey->oldest_ns) {
        survey->oldest_ns = used_ns;
        snprintf(survey->oldest, PATH_MAX, "%s", path);
    }
    return true;
}

/* Under the ledger's lock, so that the sum is of one moment. Finds nothing while a daemon has it.
 */
static survey take_survey(soak *soak) {
    survey found = {.soak = soak, .oldest_ns = NEVER_NS};
    int ledger = open("cache/results.ledger", O_RDONLY | O_CLOEXEC);
    if (ledger < 0)
        return found;
    if (flock(ledger, LOCK_SH | LOCK_NB) == 0)
        REQUIRE(disk_cache_visit("cache", add_result, &found));
    close(ledger);
    return found;
}

/* A trim shows by the loss of the oldest result. A file that is alone may be a draft. */
void cache_watch(soak *soak) {
    survey found = take_survey(soak);
    if (found.total_bytes > DISK_CACHE_BYTES)
        test_fail(__FILE__, __LINE__, "the disk cache has %" PRIu64 " bytes", found.total_bytes);
    if (found.count < 2)
        return;
    soak->board->done[CACHE_TRIMS] +=
        *soak->oldest_result && access(soak->oldest_result, F_OK) != 0;
    memcpy(soak->oldest_result, found.oldest, PATH_MAX);
}

/* Changes one bit, or cuts the file short. */
void trouble_damage_cache(soak *soak) {
    survey found = take_survey(soak);
    int file = open(found.chosen, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return;
    off_t at = (off_t)soak_below(soak, (uint64_t)lseek(file, 0, SEEK_END) + 1);
    unsigned char byte = 0;
    bool cuts = soak_below(soak, 3) == 0 || pread(file, &byte, 1, at) != 1;
    byte ^= (unsigned char)(1 << soak_below(soak, 8));
    REQUIRE(cuts ? ftruncate(file, at) == 0 : pwrite(file, &byte, 1, at) == 1);
    close(file);
    soak->board->done[CACHE_DAMAGES]++;
    *soak->oldest_result = '\0';
}

void trouble_clear_cache(soak *soak) {
    shell_result result = shell("assetctl --socket '%s' cache --clear", soak->daemon.socket);
    if (result.status != 0)
        test_fail(__FILE__, __LINE__, "%s", result.err);
    *soak->oldest_result = '\0';
}
