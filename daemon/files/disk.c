#include "files/disk.h"

#include "base/array.h"
#include "files/loose.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    WAITED_BYTES = 320 << 10, /* the input of any one slice */
    LEAST_AHEAD_BYTES = 1 << 20,
    MOST_AHEAD_BYTES = 16 << 20,
    ADVICE_BYTES = 128 << 10 /* the kernel cuts longer advice to the device's read-ahead */
};

/* The reach grows while readers go through a pack in order, so a level that streams keeps the disk
 * busy, and a stray asset does not drag megabytes in with it. */
static void follow_read(origin *origin, uint64_t end) {
    uint64_t read_at = origin->read_at;
    if (end <= read_at || end > origin->ahead_at)
        return;
    origin->ahead_bytes = MIN(origin->ahead_bytes + 2 * (end - read_at), MOST_AHEAD_BYTES);
    origin->read_at = end;
}

/* A miss far from the run begins a new run. */
static void follow_miss(origin *origin, uint64_t offset, uint64_t end) {
    uint64_t ahead_at = origin->ahead_at, ahead_bytes = origin->ahead_bytes;
    if (offset + 2 * ahead_bytes > origin->read_at && offset < ahead_at + ahead_bytes) {
        origin->ahead_at = MAX(ahead_at, end);
        follow_read(origin, end);
    } else {
        origin->read_at = origin->ahead_at = end;
        origin->ahead_bytes = LEAST_AHEAD_BYTES;
    }
}

ssize_t disk_read(origin *origin, int file, void *out, size_t size_bytes, uint64_t offset,
                  bool may_block) {
    follow_read(origin, offset + size_bytes);
    if (!may_block && !origin->always_blocks) {
        struct iovec place = {out, size_bytes};
        ssize_t got = preadv2(file, &place, 1, (off_t)offset, RWF_NOWAIT);
        if (got > 0)
            return got;
        /* Linux 5.9 and 5.10 can give 0 before the end of a file, so pread decides that too. */
        if (got < 0 &&
            (errno == EOPNOTSUPP || errno == ENOSYS || errno == EINVAL || errno == EPERM))
            origin->always_blocks = true;
        else if (got < 0 && errno != EINTR)
            return -1;
    }
    return read_fully_at(file, out, size_bytes, offset);
}

static void advise(int file, uint64_t offset, uint64_t end) {
    for (; offset < end; offset += ADVICE_BYTES)
        posix_fadvise(file, (off_t)offset, (off_t)MIN(end - offset, ADVICE_BYTES),
                      POSIX_FADV_WILLNEED);
}

static void wait_for(int file, uint64_t offset, uint64_t size_bytes) {
    char scratch[32768];
    for (uint64_t done = 0; done < size_bytes; done += sizeof scratch)
        if (read_fully_at(file, scratch, (size_t)MIN(size_bytes - done, sizeof scratch),
                          offset + done) <= 0)
            return;
}

void disk_fetch_file(int file, uint64_t offset, uint64_t size_bytes) {
    advise(file, offset, offset + MIN(size_bytes, MOST_AHEAD_BYTES));
    wait_for(file, offset, MIN(size_bytes, WAITED_BYTES));
}

void disk_fetch(const entry *entry, uint64_t offset, uint64_t size_bytes) {
    origin *origin = entry->origin;
    if (origin->kind == ORIGIN_ZIP) {
        size_bytes = MIN(size_bytes, LEAST_AHEAD_BYTES);
        follow_miss(origin, offset, offset + size_bytes);
        disk_fetch_file(origin->descriptor, offset, size_bytes);
        return;
    }
    int file = loose_open_waiting(origin, entry->path + origin->prefix_bytes);
    if (file >= 0) {
        disk_fetch_file(file, offset, size_bytes);
        close(file);
    }
}

bool disk_wants_ahead(const origin *origin) {
    uint64_t ahead_at = origin->ahead_at;
    return origin->read_at + origin->ahead_bytes >= ahead_at + LEAST_AHEAD_BYTES &&
           ahead_at < (uint64_t)origin->opened.st_size;
}

void disk_read_ahead(origin *origin) {
    uint64_t end = origin->read_at + origin->ahead_bytes;
    uint64_t offset = atomic_exchange(&origin->ahead_at, end);
    /* A new run may have begun between those two lines. */
    advise(origin->descriptor, MAX(offset, end - MIN(end, MOST_AHEAD_BYTES)), end);
}
