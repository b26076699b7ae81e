/* Reading an origin's files with or without waiting for the disk, and reading ahead. */
#ifndef FILES_DISK_H
#define FILES_DISK_H

#include "files/origin.h"

/* As pread. Unless `may_block`, it gives what is cached, or fails with EAGAIN if nothing is. */
ssize_t disk_read(origin *origin, int file, void *out, size_t size_bytes, uint64_t offset,
                  bool may_block);

/* Waits until the start of this range of the entry's file, or of any file, is cached. */
void disk_fetch(const entry *entry, uint64_t offset, uint64_t size_bytes);
void disk_fetch_file(int file, uint64_t offset, uint64_t size_bytes);

/* Whether reads of a zip are near the end of what the disk has been asked for. If so, call
 * disk_read_ahead on a thread that may wait, and later reads need no fetch. */
bool disk_wants_ahead(const origin *origin);
void disk_read_ahead(origin *origin);

#endif
