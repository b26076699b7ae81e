/* The numbers of the zip format (PKWARE's APPNOTE), for reading it and writing it. */
#ifndef FILES_ZIP_FORMAT_H
#define FILES_ZIP_FORMAT_H

#include "files/entry.h"

enum {
    ZIP_LOCAL_MARK = 0x04034b50,
    ZIP_CENTRAL_MARK = 0x02014b50,
    ZIP_END_MARK = 0x06054b50,
    ZIP_END64_MARK = 0x06064b50,
    ZIP_LOCATOR_MARK = 0x07064b50,

    /* The fixed part of each header. */
    ZIP_LOCAL_BYTES = 30,
    ZIP_CENTRAL_BYTES = 46,
    ZIP_END_BYTES = 22,
    ZIP_END64_BYTES = 56,
    ZIP_LOCATOR_BYTES = 20,

    ZIP_STORED = 0,
    ZIP_DEFLATE = 8,
    ZIP_OLD_ZSTD = 20,
    ZIP_ZSTD = 93,

    ZIP_FLAG_ENCRYPTED = 1,
    ZIP_FLAG_UTF8 = 0x800,
    ZIP_EXTRA_ZIP64 = 1,
    ZIP_EXTRA_UNICODE_PATH = 0x7075,
    ZIP_HOST_UNIX = 3,
    ZIP_HOST_MACOS = 19
};

static inline uint16_t zip_16(const uint8_t *at) {
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t zip_32(const uint8_t *at) {
    return zip_16(at) | (uint32_t)zip_16(at + 2) << 16;
}

static inline uint64_t zip_64(const uint8_t *at) {
    return zip_32(at) | (uint64_t)zip_32(at + 4) << 32;
}

/* With its name and its extra fields. */
static inline size_t zip_local_header_bytes(const uint8_t *header) {
    return (size_t)ZIP_LOCAL_BYTES + zip_16(header + 26) + zip_16(header + 28);
}

/* A method that we lack counts as stored: its entry has a flaw, and is never decoded. */
static inline codec zip_codec(uint16_t method) {
    if (method == ZIP_ZSTD || method == ZIP_OLD_ZSTD)
        return CODEC_ZSTD;
    return method == ZIP_DEFLATE ? CODEC_DEFLATE : CODEC_STORED;
}

#endif
