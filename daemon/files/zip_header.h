/* Understands one record of a zip's central directory. It alone is believed: local headers and data
 * descriptors often disagree with it. */
#ifndef FILES_ZIP_HEADER_H
#define FILES_ZIP_HEADER_H

#include "files/asset_path.h"
#include "files/code_page.h"
#include "files/zip_end.h"

typedef struct zip_record {
    uint64_t size_bytes, stored_bytes, offset;
    uint32_t crc;
    uint32_t dos_time; /* the date is in the upper half */
    uint16_t method;
    entry_flaw flaw;
    bool is_folder;
    const char *bad_name; /* what is wrong with the name, or NULL */
    /* In UTF-8, with forward slashes. One that is too long is cut, but still too long. */
    char name[3 * (CONTENT_PATH_BYTES + 2) + 1];
} zip_record;

/* The whole record's size, from its fixed part. */
size_t zip_record_bytes(const uint8_t *bytes);

void zip_record_parse(zip_record *record, const uint8_t *bytes, const zip_directory *directory,
                      const code_page *page);

#endif
