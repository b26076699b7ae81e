#include "files/zip_header.h"

#include "base/array.h"
#include "files/zip_format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { TAIL_BYTES = ZIP_LOCATOR_BYTES + ZIP_END_BYTES + UINT16_MAX };

typedef enum finding { FOUND, NOT_THIS, FAILED } finding;

bool zip_read(const origin *origin, void *out, size_t size_bytes, uint64_t offset, error *error) {
    ssize_t got = read_fully_at(origin->descriptor, out, size_bytes, offset);
    if (got < 0)
        return FAIL(error, ASSETD_IO, "%s: cannot read it: %s", origin->name, strerror(errno));
    return (size_t)got == size_bytes ||
           FAIL(error, ASSETD_IO, "%s: became shorter while it was read", origin->name);
}

/* Reads a header, if one with this mark lies at `offset` and ends by `limit`. */
static finding read_header(const origin *origin, uint32_t mark, uint8_t *out, size_t size_bytes,
                           uint64_t offset, uint64_t limit, error *error) {
    if (offset > limit || limit - offset < size_bytes)
        return NOT_THIS;
    if (!zip_read(origin, out, size_bytes, offset, error))
        return FAILED;
    return zip_32(out) == mark ? FOUND : NOT_THIS;
}

/* Replaces the figures with the Zip64 header's, and moves `end` back to it. */
static finding read_end64(const origin *origin, const uint8_t *locator, uint64_t *end,
                          zip_directory *directory, error *error) {
    uint64_t limit = *end - ZIP_LOCATOR_BYTES;
    const uint64_t places[] = {zip_64(locator + 8), limit - ZIP_END64_BYTES};
    finding result = NOT_THIS;
    for (size_t i = 0; i < COUNT_OF(places) && result == NOT_THIS; i++) {
        uint8_t header[ZIP_END64_BYTES];
        result =
            read_header(origin, ZIP_END64_MARK, header, sizeof header, places[i], limit, error);
        if (result == FOUND) {
            *directory = (zip_directory){.count = zip_64(header + 32),
                                         .size_bytes = zip_64(header + 40),
                                         .offset = zip_64(header + 48)};
            *end = places[i];
        }
    }
    return result;
}

/* The directory lies just before the end headers, or else where they say. */
static finding place_directory(const origin *origin, uint64_t end, zip_directory *directory,
                               error *error) {
    if (directory->size_bytes > end || directory->offset > end - directory->size_bytes)
        return NOT_THIS;
    if (directory->size_bytes == 0)
        return directory->count == 0 && directory->offset == end ? FOUND : NOT_THIS;
    uint8_t mark[4];
    uint64_t start = end - directory->size_bytes;
    finding result = read_header(origin, ZIP_CENTRAL_MARK, mark, sizeof mark, start, end, error);
    if (result == NOT_THIS)
        return read_header(origin, ZIP_CENTRAL_MARK, mark, sizeof mark, directory->offset, end,
                           error);
    directory->shift_bytes = start - directory->offset;
    directory->offset = start;
    return result;
}

static finding try_end(const origin *origin, const uint8_t *header, bool has_room_for_locator,
                       uint64_t end, zip_directory *directory, error *error) {
    bool is_last = end + ZIP_END_BYTES + zip_16(header + 20) == (uint64_t)origin->opened.st_size;
    uint16_t disk = zip_16(header + 4);
    *directory = (zip_directory){.count = zip_16(header + 10),
                                 .size_bytes = zip_32(header + 12),
                                 .offset = zip_32(header + 16)};
    if (has_room_for_locator && zip_32(header - ZIP_LOCATOR_BYTES) == ZIP_LOCATOR_MARK &&
        read_end64(origin, header - ZIP_LOCATOR_BYTES, &end, directory, error) == FAILED)
        return FAILED;
    if (is_last && disk != 0 && disk != UINT16_MAX) {
        error_set(error, ASSETD_UNSUPPORTED,
                  "%s: is one part of a split zip; join the parts into one file", origin->name);
        return FAILED;
    }
    finding result = place_directory(origin, end, directory, error);
    /* With other bytes both before and after, it is a zip stored in one that was cut short. */
    return result == FOUND && !is_last && directory->shift_bytes > 0 ? NOT_THIS : result;
}

static bool search_tail(const origin *origin, const uint8_t *tail, size_t tail_bytes,
                        zip_directory *directory, error *error) {
    uint64_t tail_offset = (uint64_t)origin->opened.st_size - tail_bytes;
    for (size_t after = tail_bytes; after >= ZIP_END_BYTES; after--) {
        size_t at = after - ZIP_END_BYTES;
        if (zip_32(tail + at) != ZIP_END_MARK)
            continue;
        finding result =
            try_end(origin, tail + at, at >= ZIP_LOCATOR_BYTES, tail_offset + at, directory, error);
        if (result != NOT_THIS)
            return result == FOUND;
    }
    uint8_t mark[4];
    finding start = read_header(origin, ZIP_LOCAL_MARK, mark, sizeof mark, 0,
                                (uint64_t)origin->opened.st_size, error);
    if (start == FOUND)
        error_set(error, ASSETD_DAMAGED,
                  "%s: the zip is cut short or damaged: the directory at its end is missing; copy "
                  "or download it again",
                  origin->name);
    else if (start == NOT_THIS)
        error_set(error, ASSETD_DAMAGED, "%s: is %s, not a zip file or a directory", origin->name,
                  tail_bytes ? "some other kind of file" : "empty");
    return false;
}

bool zip_find_directory(const origin *origin, zip_directory *directory, error *error) {
    uint64_t file_bytes = (uint64_t)origin->opened.st_size;
    size_t tail_bytes = (size_t)MIN(file_bytes, TAIL_BYTES);
    uint8_t *tail = malloc(tail_bytes + 1);
    if (!tail)
        return fail_no_memory(error);
    bool found = zip_read(origin, tail, tail_bytes, file_bytes - tail_bytes, error) &&
                 search_tail(origin, tail, tail_bytes, directory, error);
    free(tail);
    return found;
}
