#include "content/disk.h"

#include "base/array.h"
#include "content/loose.h"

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

ssize_t disk_read(origin *origin, int file, void *out, size_t size_bytes, uint64_t offset,
                  bool may_block) {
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

/* The reach doubles while fetches go through a pack in order, so a level that streams keeps the
 * disk busy, and a stray asset does not drag megabytes in with it. */
static uint64_t reach_bytes(origin *origin, uint64_t offset) {
    uint64_t last = atomic_exchange(&origin->fetched_at, offset);
    uint64_t ahead_bytes = origin->ahead_bytes;
    uint64_t distance = offset > last ? offset - last : last - offset;
    ahead_bytes = distance <= 2 * ahead_bytes ? MIN(2 * ahead_bytes, MOST_AHEAD_BYTES) : 0;
    ahead_bytes = MAX(ahead_bytes, LEAST_AHEAD_BYTES);
    origin->ahead_bytes = ahead_bytes;
    return ahead_bytes;
}

static void wait_for(int file, uint64_t offset, uint64_t size_bytes) {
    char scratch[32768];
    for (uint64_t done = 0; done < size_bytes; done += sizeof scratch)
        if (read_fully_at(file, scratch, (size_t)MIN(size_bytes - done, sizeof scratch),
                          offset + done) <= 0)
            return;
}

void disk_fetch(const entry *entry, uint64_t offset, uint64_t size_bytes) {
    origin *origin = entry->origin;
    bool is_zip = origin->kind == ORIGIN_ZIP;
    int file = is_zip ? origin->descriptor
                      : loose_open_waiting(origin, entry->path + origin->prefix_bytes);
    if (file < 0)
        return;
    uint64_t end = offset + MIN(size_bytes, MOST_AHEAD_BYTES);
    if (is_zip)
        end = MIN(MAX(end, offset + reach_bytes(origin, offset)), (uint64_t)origin->opened.st_size);
    advise(file, offset, end);
    wait_for(file, offset, MIN(size_bytes, WAITED_BYTES));
    if (!is_zip)
        close(file);
}
