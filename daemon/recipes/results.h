/* A result is a blob that is costly to make, and that the disk cache keeps: pixels, mips, a short
 * sound's samples, or derived data.
 *
 * Its file is a header, and then LZ4 blocks. A block_head comes before each, and one more after the
 * last. A derived result's name is a digest of all that it belongs to. A decoded result's name
 * comes from what is known of its source without reading it, so a miss costs nothing. That name is
 * easy to forge, and only the digest in the header is trusted. */
#ifndef RECIPES_RESULTS_H
#define RECIPES_RESULTS_H

#include "files/disk_cache.h"
#include "recipes/hasher.h"

#include <lz4.h>

typedef struct result_header {
    /* The file on disk that was last seen to have that content, so it needs no hashing. Readers
     * change this, and the CRC leaves it out. */
    blob_key seen;
    digest name, content;
    uint64_t decoder; /* its version, or 0 for derived data */
    asset_shape shape;
    uint64_t size_bytes;
    uint32_t format, crc;
} result_header;

/* The CRC goes on from the header's through all blocks so far. */
typedef struct block_head {
    uint32_t stored_bytes, crc;
} block_head;

/* Raise it with any change to the files. */
enum { RESULT_FORMAT = 0x72000001, MOST_STORED_BLOCK_BYTES = LZ4_COMPRESSBOUND(LZ4_BLOCK_BYTES) };

/* Whether the disk cache is on, and reading it back costs less than making it. */
bool result_is_worth_keeping(const blob_source *source);
digest result_name(const blob_source *source);
uint32_t result_header_crc(const result_header *header);
bool result_header_is_sound(const result_header *header, digest name);

/* The source's key, if every change to its file is sure to change that, and otherwise zeros. */
blob_key result_seen_key(const entry *entry);

/* Derived data has no file, so its name takes the place of one in its entry, and so in its key. It
 * is read from the disk cache, or with `entry.is_part` set, from all of the origin's descriptor. */
blob_source derived_source(digest name, origin *origin, uint64_t size_bytes);

static inline bool digests_are_equal(digest a, digest b) {
    return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

/* What is learnt of derived data from its sources. */
typedef struct derived_facts {
    digest recipe; /* given: of the recipe's text and the user */
    digest content;
    bool is_on_disk;
    uint64_t size_bytes; /* if it is */
} derived_facts;

digest derived_recipe(uint32_t user, const char *text, size_t text_bytes);
digest derived_name(const derived_facts *facts);

/* As sizer_create. */
maker *derived_finder_create(const blob_source *sources, size_t count,
                             const blob_source *_Atomic *current, derived_facts *facts);

/* Reads a result, or with `measured` learns its size. On a miss, a decoder takes its place. */
maker *result_reader_create(const blob_source *source, blob_source *measured);
uint64_t results_read_count(void);

#endif
