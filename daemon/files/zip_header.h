/* Understands one header of a zip's central directory. It alone is believed: local headers and data
 * descriptors often disagree with it. */
#ifndef FILES_ZIP_HEADER_H
#define FILES_ZIP_HEADER_H

#include "files/entry.h"
#include "files/origin.h"

/* zip_end.c: finds the central directory from the headers at the zip's end. */

typedef struct zip_directory {
    uint64_t offset, size_bytes; /* it lies inside the file */
    uint64_t count;              /* some writers let this wrap at 65,536 */
    uint64_t shift_bytes;        /* what comes before the zip, which its offsets do not count */
} zip_directory;

bool zip_find_directory(const origin *origin, zip_directory *directory, error *error);

/* Reads just so many bytes of the archive. */
bool zip_read(const origin *origin, void *out, size_t size_bytes, uint64_t offset, error *error);

/* zip_header.c */

typedef struct zip_header {
    uint64_t size_bytes, stored_bytes, offset;
    uint32_t crc;
    uint32_t dos_time; /* the date is in the upper half */
    uint16_t method;
    entry_flaw flaw;
    bool is_folder;
    const char *bad_name; /* what is wrong with the name, or NULL */
    /* In UTF-8, with forward slashes. One that is too long is cut, but still too long. */
    char name[3 * (CONTENT_PATH_BYTES + 2) + 1];
} zip_header;

/* The whole header's size, from its fixed part. */
size_t zip_header_bytes(const uint8_t *bytes);

/* `encoding` is from encoding_of_code_page. This fails only if iconv cannot start. */
bool zip_header_parse(zip_header *header, const uint8_t *bytes, const zip_directory *directory,
                      const char *encoding, error *error);

/* As a name in a zip, "C:/..." is absolute. Returns NULL, or the end of a sentence that says so. */
const char *zip_name_drive_error(const char *name);

#endif
