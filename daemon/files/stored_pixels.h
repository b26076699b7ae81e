/* The extra entries of `assetctl pack --decode`. Each holds one image as plain RGBA, and is named
 * after two checksums of the image's file. So an image that is replaced or edited no longer finds
 * its old pixels, and an image that is renamed still does. A mount lists none of them. */
#ifndef FILES_STORED_PIXELS_H
#define FILES_STORED_PIXELS_H

#include "files/entry.h"

typedef struct pixels_key {
    uint64_t crc64;
    uint32_t crc32;
} pixels_key;

typedef char pixels_name[48];

pixels_key pixels_key_of(const void *file, size_t size_bytes);

/* The same `crc64`, a piece at a time. It starts as 0. */
uint64_t pixels_crc64(uint64_t crc64, const void *bytes, size_t size_bytes);

void pixels_key_to_name(pixels_key key, pixels_name name);

/* Whether this is the name of an extra entry or of their folder. */
bool stored_pixels_own_name(const char *name);

/* While a zip is indexed: add each header with such a name, and sort at the end. */
struct zip_header;
bool stored_pixels_add(origin *origin, const struct zip_header *header, error *error);
void stored_pixels_sort(origin *origin);

size_t stored_pixels_count(const origin *origin);

/* These fill `pixels` with an entry to read, which borrows the origin and the image's path. */
bool stored_pixels_find(const entry *image, pixels_key key, entry *pixels);
pixels_key stored_pixels_at(const entry *image, size_t index, entry *pixels);

#endif
