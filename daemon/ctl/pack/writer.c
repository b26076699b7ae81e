#include "ctl/pack/writer.h"

#include "base/array.h"
#include "files/entry.h"
#include "files/seek_table.h"
#include "files/zip_format.h"
#include "files/zip_header.h"

#include <string.h>
#include <sys/stat.h>

enum {
    /* The release of the format that a reader needs, times ten. */
    NEEDS_PLAIN = 10,
    NEEDS_ZIP64 = 45,
    NEEDS_ZSTD = 63,
    MADE_BY = ZIP_HOST_UNIX << 8 | NEEDS_ZSTD,
    EXTRA_ALIGNMENT = 0xd935, /* the field that Android's zipalign pads with */
    PADDING_BYTES = 7,
    FIRST_DATE = 1 << 5 | 1 /* 1 January 1980 */
};

typedef struct header {
    size_t size_bytes;
    uint8_t bytes[CONTENT_PATH_BYTES + 128];
} header;

static void put(header *header, uint64_t number, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        header->bytes[header->size_bytes++] = (uint8_t)(number >> 8 * i);
}

static void begin(header *header, uint32_t mark) {
    header->size_bytes = 0;
    put(header, mark, 4);
}

/* With room for what frames can add. */
static bool is_large(const packed_file *file) {
    return file->size_bytes >= UINT32_MAX - (2U << 20);
}

static size_t extra_bytes(const packed_file *file, bool far) {
    size_t numbers = (is_large(file) ? 2U : 0U) + far;
    return numbers ? 4 + 8 * numbers : 0;
}

/* The fields that a local header and a central header share. */
static void put_facts(header *header, const packed_file *file, bool far, size_t more_extra_bytes) {
    bool zip64 = is_large(file) || file->offset >= UINT32_MAX;
    put(header, file->compressed ? NEEDS_ZSTD : zip64 ? NEEDS_ZIP64 : NEEDS_PLAIN, 2);
    put(header, ZIP_FLAG_UTF8, 2);
    put(header, file->compressed ? ZIP_ZSTD : ZIP_STORED, 2);
    put(header, 0, 2);
    put(header, FIRST_DATE, 2);
    put(header, file->crc, 4);
    put(header, is_large(file) ? UINT32_MAX : file->stored_bytes, 4);
    put(header, is_large(file) ? UINT32_MAX : file->size_bytes, 4);
    put(header, strlen(file->path) + file->is_folder, 2);
    put(header, extra_bytes(file, far) + more_extra_bytes, 2);
}

static void put_name_and_extra(header *header, const packed_file *file, bool far) {
    size_t length = strlen(file->path);
    memcpy(header->bytes + header->size_bytes, file->path, length);
    header->size_bytes += length;
    if (file->is_folder)
        put(header, '/', 1);
    if (extra_bytes(file, far) == 0)
        return;
    put(header, ZIP_EXTRA_ZIP64, 2);
    put(header, extra_bytes(file, far) - 4, 2);
    if (is_large(file)) {
        put(header, file->size_bytes, 8);
        put(header, file->stored_bytes, 8);
    }
    if (far)
        put(header, file->offset, 8);
}

/* An entry in frames starts at an even offset: see emit_frame in compress.c. */
static bool needs_padding(const packed_file *file) {
    uint64_t data_at =
        file->offset + ZIP_LOCAL_BYTES + strlen(file->path) + extra_bytes(file, false);
    return (file->size_bytes > SEEK_UNSPLIT_BYTES || file->is_cut_at_mips) && data_at % 2 == 1;
}

bool writer_local_header(output *output, const packed_file *file, error *error) {
    header header;
    begin(&header, ZIP_LOCAL_MARK);
    bool padded = needs_padding(file);
    put_facts(&header, file, false, (padded ? PADDING_BYTES : 0) + file->checks_bytes);
    put_name_and_extra(&header, file, false);
    if (padded) {
        put(&header, EXTRA_ALIGNMENT, 2);
        put(&header, PADDING_BYTES - 4, 2);
        put(&header, 2, PADDING_BYTES - 4); /* the alignment, and a zero byte */
    }
    return output_write(output, header.bytes, header.size_bytes, error);
}

static bool write_central(output *output, const packed_file *file, error *error) {
    bool far = file->offset >= UINT32_MAX;
    header header;
    begin(&header, ZIP_CENTRAL_MARK);
    put(&header, MADE_BY, 2);
    put_facts(&header, file, far, 0);
    put(&header, 0, 6); /* the comment's length, the disk, and the internal attributes */
    put(&header, (uint64_t)(file->is_folder ? S_IFDIR | 0755 : S_IFREG | 0644) << 16, 4);
    put(&header, MIN(file->offset, UINT32_MAX), 4);
    put_name_and_extra(&header, file, far);
    return output_write(output, header.bytes, header.size_bytes, error);
}

static void put_end64(header *header, size_t count, uint64_t start, uint64_t end) {
    put(header, ZIP_END64_MARK, 4);
    put(header, ZIP_END64_BYTES - 12, 8);
    put(header, MADE_BY, 2);
    put(header, NEEDS_ZIP64, 2);
    put(header, 0, 8); /* this disk, and the directory's */
    put(header, count, 8);
    put(header, count, 8);
    put(header, end - start, 8);
    put(header, start, 8);
    put(header, ZIP_LOCATOR_MARK, 4);
    put(header, 0, 4);
    put(header, end, 8);
    put(header, 1, 4); /* disks in all */
}

bool writer_directory(output *output, const packed_file *files, size_t count, error *error) {
    uint64_t start = output->position;
    for (size_t i = 0; i < count; i++)
        if (!write_central(output, &files[i], error))
            return false;
    uint64_t end = output->position;
    header header = {0};
    if (count >= UINT16_MAX || end >= UINT32_MAX)
        put_end64(&header, count, start, end);
    put(&header, ZIP_END_MARK, 4);
    put(&header, 0, 4); /* this disk, and the directory's */
    put(&header, MIN(count, UINT16_MAX), 2);
    put(&header, MIN(count, UINT16_MAX), 2);
    put(&header, MIN(end - start, UINT32_MAX), 4);
    put(&header, MIN(start, UINT32_MAX), 4);
    put(&header, 0, 2); /* the comment's length */
    return output_write(output, header.bytes, header.size_bytes, error);
}

static bool is_own_header(const uint8_t *bytes) {
    return zip_32(bytes) == ZIP_CENTRAL_MARK && zip_16(bytes + 4) == MADE_BY &&
           zip_16(bytes + 8) == ZIP_FLAG_UTF8 &&
           (zip_16(bytes + 10) == ZIP_ZSTD || zip_16(bytes + 10) == ZIP_STORED) &&
           zip_32(bytes + 12) == FIRST_DATE << 16;
}

bool writer_wrote(const char *path) {
    error error;
    zip_directory directory;
    origin *zip = origin_open(path, NULL, 0, false, &error);
    if (!zip)
        return false;
    bool is_own = zip_find_directory(zip, &directory, &error) && directory.shift_bytes == 0 &&
                  (directory.size_bytes > 0 || directory.offset == 0);
    uint8_t bytes[ZIP_CENTRAL_BYTES] = {0};
    for (uint64_t at = 0; is_own && at < directory.size_bytes; at += zip_header_bytes(bytes))
        is_own = zip_read(zip, bytes, sizeof bytes, directory.offset + at, &error) &&
                 is_own_header(bytes);
    origin_release(zip);
    return is_own;
}
