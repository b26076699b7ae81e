/* Builds zips for tests, odd and damaged ones too. It shares no code with the product's writer. */
#ifndef SUPPORT_ZIPS_H
#define SUPPORT_ZIPS_H

#include "base/buffer.h"

#include <stdint.h>

enum { AS_STORED = 0, AS_DEFLATE = 8, AS_ZSTD = 93 };

/* Zero is an ordinary entry. */
typedef struct zip_item {
    const char *name;
    size_t name_bytes; /* for a name with a zero byte in it */
    const void *bytes; /* NULL is fill_pattern with `seed` */
    uint64_t seed;
    size_t size_bytes;
    unsigned method; /* any other than those above is written as it is */

    const void *packed; /* to write in place of the compressed bytes */
    size_t packed_bytes;
    const char *unicode_name; /* in Info-ZIP's extra field */
    size_t local_extra_bytes; /* padding that only the local header has */
    bool descriptor;          /* the sizes follow the data, as when written to a pipe */
    bool encrypted;
    unsigned mode;
    enum { FROM_UNIX, FROM_WINDOWS, FROM_MACOS } host;
    bool says_utf8;
    uint32_t dos_time; /* added to the start of 1980 */

    /* Added to what the central directory says. */
    int64_t size_error, stored_error, offset_error, crc_error;
} zip_item;

/* Zeroed, it is an empty zip. Set the options before adding. */
typedef struct zip_builder {
    bool zip64;
    const char *before, *comment, *after;
    buffer body, directory;
    uint64_t count;
} zip_builder;

void zip_add(zip_builder *zip, zip_item item);
void zip_add_text(zip_builder *zip, const char *name, const char *text);

/* Writes the file, and leaves the builder zeroed. */
void zip_write(zip_builder *zip, const char *path);

/* A zip of one entry. */
void zip_write_one(const char *path, zip_item item);

#endif
