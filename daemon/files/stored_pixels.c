#include "files/stored_pixels.h"

#include "base/array.h"
#include "files/origin.h"
#include "files/zip_format.h"
#include "files/zip_header.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FOLDER ".assetd-pixels"

struct stored_pixels {
    pixels_key key;
    uint64_t size_bytes, offset, stored_bytes;
    uint32_t crc;
    entry_flaw flaw;
    uint16_t method;
};

uint64_t pixels_crc64(uint64_t crc64, const void *bytes, size_t size_bytes) {
    return crc64_ecma_refl(crc64, bytes, size_bytes);
}

pixels_key pixels_key_of(const void *file, size_t size_bytes) {
    return (pixels_key){pixels_crc64(0, file, size_bytes), crc32_gzip_refl(0, file, size_bytes)};
}

void pixels_key_to_name(pixels_key key, pixels_name name) {
    snprintf(name, sizeof(pixels_name), FOLDER "/%08" PRIx32 "-%016" PRIx64 ".rgba", key.crc32,
             key.crc64);
}

static bool key_from_name(const char *name, pixels_key *key) {
    if (strncmp(name, FOLDER "/", sizeof FOLDER) != 0)
        return false;
    char *end;
    key->crc32 = (uint32_t)strtoul(name + sizeof FOLDER, &end, 16);
    key->crc64 = *end ? strtoull(end + 1, NULL, 16) : 0;
    pixels_name exact;
    pixels_key_to_name(*key, exact);
    return strcmp(name, exact) == 0;
}

bool stored_pixels_own_name(const char *name) {
    pixels_key key;
    return key_from_name(name, &key) || strcmp(name, FOLDER) == 0 || strcmp(name, FOLDER "/") == 0;
}

bool stored_pixels_add(origin *origin, const zip_header *header, error *error) {
    struct stored_pixels stored = {.size_bytes = header->size_bytes,
                                   .offset = header->offset,
                                   .stored_bytes = header->stored_bytes,
                                   .crc = header->crc,
                                   .flaw = header->flaw,
                                   .method = header->method};
    if (!key_from_name(header->name, &stored.key))
        return true;
    if (!array_reserve(&origin->pixels, &origin->pixels_capacity, origin->pixels_count + 1,
                       sizeof stored))
        return fail_no_memory(error);
    origin->pixels[origin->pixels_count++] = stored;
    return true;
}

static int compare_keys(const void *first, const void *second) {
    const pixels_key *one = first, *other = second;
    if (one->crc64 != other->crc64)
        return one->crc64 < other->crc64 ? -1 : 1;
    return (one->crc32 > other->crc32) - (one->crc32 < other->crc32);
}

void stored_pixels_sort(origin *origin) {
    if (origin->pixels_count > 0)
        qsort(origin->pixels, origin->pixels_count, sizeof *origin->pixels, compare_keys);
}

size_t stored_pixels_count(const origin *origin) {
    return origin->pixels_count;
}

pixels_key stored_pixels_at(const entry *image, size_t index, entry *pixels) {
    const struct stored_pixels *stored = &image->origin->pixels[index];
    *pixels = *image;
    pixels->size_bytes = stored->size_bytes;
    pixels->offset = stored->offset;
    pixels->stored_bytes = stored->stored_bytes;
    pixels->crc = stored->crc;
    pixels->codec = zip_codec(stored->method);
    pixels->flaw = stored->flaw;
    pixels->method = stored->method;
    return stored->key;
}

bool stored_pixels_find(const entry *image, pixels_key key, entry *pixels) {
    const origin *origin = image->origin;
    if (origin->pixels_count == 0)
        return false;
    const struct stored_pixels *found =
        bsearch(&key, origin->pixels, origin->pixels_count, sizeof *found, compare_keys);
    if (found)
        stored_pixels_at(image, (size_t)(found - origin->pixels), pixels);
    return found != NULL;
}
