/* Reading an origin's files with or without waiting for the disk, and reading ahead. */
#ifndef CONTENT_DISK_H
#define CONTENT_DISK_H

#include "content/origin.h"

/* As pread. Unless `may_block`, it gives what is cached, or fails with EAGAIN if nothing is. */
ssize_t disk_read(origin *origin, int file, void *out, size_t size_bytes, uint64_t offset,
                  bool may_block);

/* Waits until the start of this range of the entry's file is cached, and asks for what follows. */
void disk_fetch(const entry *entry, uint64_t offset, uint64_t size_bytes);

#endif
