/* Reads one entry and gives the bytes that a pack keeps for it, a piece at a time. They depend only
 * on the entry's own bytes and the level. One thread uses a compressor. */
#ifndef PACK_COMPRESS_H
#define PACK_COMPRESS_H

#include "ctl/pack/thread_pool.h"
#include "ctl/pack/writer.h"
#include "files/entry.h"

typedef struct compressor compressor;

/* Takes the entry's bytes from `offset` on, in place of any that it has there: an entry that does
 * not compress follows again as it is. `read_bytes` is how far into the entry this has come. */
typedef bool compress_sink(void *user, uint64_t offset, const void *bytes, size_t size_bytes,
                           uint64_t read_bytes, error *error);

/* A large entry is shared out to `pool`, unless that is NULL. It changes no byte. */
compressor *compressor_create(int level, thread_pool *pool);
void compressor_destroy(compressor *compressor);

/* For pixels: leaves the bytes between matches as they are. That takes an eighth more room, and
 * decodes half as fast again. Nobody reads a range of them, so they are not split into frames. */
void compressor_favour_speed(compressor *compressor, bool on);

/* Fills in the file's CRC, stored size and method. */
bool compress(compressor *compressor, const entry *entry, compress_sink *sink, void *user,
              packed_file *file, error *error);

#endif
