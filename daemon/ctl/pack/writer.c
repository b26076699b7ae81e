#include "ctl/pack/writer.h"

#include "base/array.h"
#include "files/bounds.h"
#include "files/seek_table.h"
#include "files/zip_format.h"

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

typedef struct record {
    size_t size_bytes;
    uint8_t bytes[CONTENT_PATH_BYTES + 128];
} record;

static void put(record *record, uint64_t number, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        record->bytes[record->size_bytes++] = (uint8_t)(number >> 8 * i);
}

static void begin(record *record, uint32_t mark) {
    record->size_bytes = 0;
    put(record, mark, 4);
}

/* With room for what frames can add. */
static bool is_large(const packed_file *file) {
    return file->size_bytes >= UINT32_MAX - (2U << 20);
}

static size_t extra_bytes(const packed_file *file, bool far) {
    size_t numbers = (is_large(file) ? 2U : 0U) + far;
    return numbers ? 4 + 8 * numbers : 0;
}

/* The fields that a local header and a central record share. */
static void put_facts(record *record, const packed_file *file, bool far, size_t more_extra_bytes) {
    bool zip64 = is_large(file) || file->offset >= UINT32_MAX;
    put(record, file->compressed ? NEEDS_ZSTD : zip64 ? NEEDS_ZIP64 : NEEDS_PLAIN, 2);
    put(record, ZIP_FLAG_UTF8, 2);
    put(record, file->compressed ? ZIP_ZSTD : ZIP_STORED, 2);
    put(record, 0, 2);
    put(record, FIRST_DATE, 2);
    put(record, file->crc, 4);
    put(record, is_large(file) ? UINT32_MAX : file->stored_bytes, 4);
    put(record, is_large(file) ? UINT32_MAX : file->size_bytes, 4);
    put(record, strlen(file->path) + file->is_folder, 2);
    put(record, extra_bytes(file, far) + more_extra_bytes, 2);
}

static void put_name_and_extra(record *record, const packed_file *file, bool far) {
    size_t length = strlen(file->path);
    memcpy(record->bytes + record->size_bytes, file->path, length);
    record->size_bytes += length;
    if (file->is_folder)
        put(record, '/', 1);
    if (extra_bytes(file, far) == 0)
        return;
    put(record, ZIP_EXTRA_ZIP64, 2);
    put(record, extra_bytes(file, far) - 4, 2);
    if (is_large(file)) {
        put(record, file->size_bytes, 8);
        put(record, file->stored_bytes, 8);
    }
    if (far)
        put(record, file->offset, 8);
}

/* An entry in frames starts at an even offset: see emit_frame in compress.c. */
static bool needs_padding(const packed_file *file) {
    uint64_t data_at =
        file->offset + ZIP_LOCAL_BYTES + strlen(file->path) + extra_bytes(file, false);
    return file->size_bytes > SEEK_UNSPLIT_BYTES && data_at % 2 == 1;
}

bool writer_local_header(output *output, const packed_file *file, error *error) {
    record record;
    begin(&record, ZIP_LOCAL_MARK);
    bool padded = needs_padding(file);
    put_facts(&record, file, false, (padded ? PADDING_BYTES : 0) + file->checks_bytes);
    put_name_and_extra(&record, file, false);
    if (padded) {
        put(&record, EXTRA_ALIGNMENT, 2);
        put(&record, PADDING_BYTES - 4, 2);
        put(&record, 2, PADDING_BYTES - 4); /* the alignment, and a zero byte */
    }
    return output_write(output, record.bytes, record.size_bytes, error);
}

static bool write_central(output *output, const packed_file *file, error *error) {
    bool far = file->offset >= UINT32_MAX;
    record record;
    begin(&record, ZIP_CENTRAL_MARK);
    put(&record, MADE_BY, 2);
    put_facts(&record, file, far, 0);
    put(&record, 0, 6); /* the comment's length, the disk, and the internal attributes */
    put(&record, (uint64_t)(file->is_folder ? S_IFDIR | 0755 : S_IFREG | 0644) << 16, 4);
    put(&record, MIN(file->offset, UINT32_MAX), 4);
    put_name_and_extra(&record, file, far);
    return output_write(output, record.bytes, record.size_bytes, error);
}

static void put_end64(record *record, size_t count, uint64_t start, uint64_t end) {
    put(record, ZIP_END64_MARK, 4);
    put(record, ZIP_END64_BYTES - 12, 8);
    put(record, MADE_BY, 2);
    put(record, NEEDS_ZIP64, 2);
    put(record, 0, 8); /* this disk, and the directory's */
    put(record, count, 8);
    put(record, count, 8);
    put(record, end - start, 8);
    put(record, start, 8);
    put(record, ZIP_LOCATOR_MARK, 4);
    put(record, 0, 4);
    put(record, end, 8);
    put(record, 1, 4); /* disks in all */
}

bool writer_directory(output *output, const packed_file *files, size_t count, error *error) {
    uint64_t start = output->position;
    for (size_t i = 0; i < count; i++)
        if (!write_central(output, &files[i], error))
            return false;
    uint64_t end = output->position;
    record record = {0};
    if (count >= UINT16_MAX || end >= UINT32_MAX)
        put_end64(&record, count, start, end);
    put(&record, ZIP_END_MARK, 4);
    put(&record, 0, 4); /* this disk, and the directory's */
    put(&record, MIN(count, UINT16_MAX), 2);
    put(&record, MIN(count, UINT16_MAX), 2);
    put(&record, MIN(end - start, UINT32_MAX), 4);
    put(&record, MIN(start, UINT32_MAX), 4);
    put(&record, 0, 2); /* the comment's length */
    return output_write(output, record.bytes, record.size_bytes, error);
}
