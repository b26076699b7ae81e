#include "content/zip/record.h"

#include "base/array.h"
#include "content/text_file.h"
#include "content/zip/format.h"

#include <isa-l/crc.h>
#include <string.h>

typedef struct field {
    const uint8_t *at;
    size_t size_bytes;
} field;

/* The upper half of code page 437, in Unicode. */
static const uint16_t cp437[128] = {
    0x00c7, 0x00fc, 0x00e9, 0x00e2, 0x00e4, 0x00e0, 0x00e5, 0x00e7, 0x00ea, 0x00eb, 0x00e8, 0x00ef,
    0x00ee, 0x00ec, 0x00c4, 0x00c5, 0x00c9, 0x00e6, 0x00c6, 0x00f4, 0x00f6, 0x00f2, 0x00fb, 0x00f9,
    0x00ff, 0x00d6, 0x00dc, 0x00a2, 0x00a3, 0x00a5, 0x20a7, 0x0192, 0x00e1, 0x00ed, 0x00f3, 0x00fa,
    0x00f1, 0x00d1, 0x00aa, 0x00ba, 0x00bf, 0x2310, 0x00ac, 0x00bd, 0x00bc, 0x00a1, 0x00ab, 0x00bb,
    0x2591, 0x2592, 0x2593, 0x2502, 0x2524, 0x2561, 0x2562, 0x2556, 0x2555, 0x2563, 0x2551, 0x2557,
    0x255d, 0x255c, 0x255b, 0x2510, 0x2514, 0x2534, 0x252c, 0x251c, 0x2500, 0x253c, 0x255e, 0x255f,
    0x255a, 0x2554, 0x2569, 0x2566, 0x2560, 0x2550, 0x256c, 0x2567, 0x2568, 0x2564, 0x2565, 0x2559,
    0x2558, 0x2552, 0x2553, 0x256b, 0x256a, 0x2518, 0x250c, 0x2588, 0x2584, 0x258c, 0x2590, 0x2580,
    0x03b1, 0x00df, 0x0393, 0x03c0, 0x03a3, 0x03c3, 0x00b5, 0x03c4, 0x03a6, 0x0398, 0x03a9, 0x03b4,
    0x221e, 0x03c6, 0x03b5, 0x2229, 0x2261, 0x00b1, 0x2265, 0x2264, 0x2320, 0x2321, 0x00f7, 0x2248,
    0x00b0, 0x2219, 0x00b7, 0x221a, 0x207f, 0x00b2, 0x25a0, 0x00a0};

size_t zip_record_bytes(const uint8_t *bytes) {
    return (size_t)ZIP_CENTRAL_BYTES + zip_16(bytes + 28) + zip_16(bytes + 30) + zip_16(bytes + 32);
}

static field find_extra(const uint8_t *bytes, uint16_t id) {
    const uint8_t *at = bytes + ZIP_CENTRAL_BYTES + zip_16(bytes + 28);
    for (size_t left = zip_16(bytes + 30); left >= 4;) {
        size_t size_bytes = MIN(zip_16(at + 2), left - 4);
        if (zip_16(at) == id)
            return (field){at + 4, size_bytes};
        at += 4 + size_bytes;
        left -= 4 + size_bytes;
    }
    return (field){0};
}

static void convert_cp437(char *out, field name) {
    for (size_t i = 0; i < name.size_bytes; i++)
        out = put_utf8(out, name.at[i] < 0x80 ? name.at[i] : cp437[name.at[i] - 0x80]);
    *out = '\0';
}

static void parse_name(zip_record *record, const uint8_t *bytes) {
    field name = {bytes + ZIP_CENTRAL_BYTES, zip_16(bytes + 28)};
    field unicode = find_extra(bytes, ZIP_EXTRA_UNICODE_PATH);
    if (unicode.size_bytes > 5 && unicode.at[0] == 1 &&
        zip_32(unicode.at + 1) == crc32_gzip_refl(0, name.at, name.size_bytes))
        name = (field){unicode.at + 5, unicode.size_bytes - 5};
    bool is_cut = name.size_bytes > CONTENT_PATH_BYTES + 2;
    name.size_bytes = MIN(name.size_bytes, CONTENT_PATH_BYTES + 2);
    char *text = record->name;
    memcpy(text, name.at, name.size_bytes);
    text[name.size_bytes] = '\0';
    record->bad_name = is_cut ? "is longer than the limit for a path" : NULL;
    if (strlen(text) != name.size_bytes)
        record->bad_name = "has a zero byte in it";
    /* Many writers use UTF-8 without setting its flag, and CP437 is all but never valid UTF-8. */
    if (!asset_path_is_utf8(text))
        convert_cp437(text, name);
    for (char *at = text; (at = strchr(at, '\\'));)
        *at = '/';
    if (!record->bad_name)
        record->bad_name = asset_path_drive_error(text);
    record->is_folder = *text && text[strlen(text) - 1] == '/';
}

/* The extra field holds, in this order, just the numbers that did not fit. */
static void widen(zip_record *record, field extra) {
    uint64_t *numbers[] = {&record->size_bytes, &record->stored_bytes, &record->offset};
    for (size_t i = 0, used = 0; i < COUNT_OF(numbers); i++) {
        if (*numbers[i] == UINT32_MAX && used + 8 <= extra.size_bytes) {
            *numbers[i] = zip_64(extra.at + used);
            used += 8;
        }
    }
}

static bool lies_inside(const zip_record *record, const zip_directory *directory) {
    uint64_t end = directory->offset - directory->shift_bytes;
    return record->offset <= end && end - record->offset >= ZIP_LOCAL_BYTES &&
           record->stored_bytes <= end - record->offset - ZIP_LOCAL_BYTES;
}

static bool size_is_possible(const zip_record *record) {
    if (record->method == ZIP_STORED)
        return record->size_bytes == record->stored_bytes;
    uint64_t most =
        record->method == ZIP_DEFLATE ? CONTENT_DEFLATE_EXPANSION : CONTENT_ZSTD_EXPANSION;
    return record->size_bytes == 0 || (record->size_bytes - 1) / most < record->stored_bytes;
}

static entry_flaw find_flaw(const zip_record *record, const uint8_t *bytes, mode_t mode,
                            const zip_directory *directory) {
    if (!lies_inside(record, directory))
        return FLAW_PLACE;
    if (zip_16(bytes + 8) & ZIP_FLAG_ENCRYPTED)
        return FLAW_ENCRYPTED;
    if (record->method != ZIP_STORED && zip_codec(record->method) == CODEC_STORED)
        return FLAW_METHOD;
    if (S_ISLNK(mode))
        return FLAW_LINK;
    return size_is_possible(record) ? FLAW_NONE : FLAW_EXPANSION;
}

void zip_record_parse(zip_record *record, const uint8_t *bytes, const zip_directory *directory) {
    record->method = zip_16(bytes + 10);
    record->dos_time = zip_32(bytes + 12);
    record->crc = zip_32(bytes + 16);
    record->stored_bytes = zip_32(bytes + 20);
    record->size_bytes = zip_32(bytes + 24);
    record->offset = zip_32(bytes + 42);
    widen(record, find_extra(bytes, ZIP_EXTRA_ZIP64));
    parse_name(record, bytes);
    mode_t mode = bytes[5] == ZIP_HOST_UNIX ? zip_16(bytes + 40) : 0;
    record->is_folder |= S_ISDIR(mode) && record->size_bytes == 0;
    if (record->size_bytes == 0 && record->stored_bytes == 0)
        record->method = ZIP_STORED;
    record->flaw = find_flaw(record, bytes, mode, directory);
    record->offset += directory->shift_bytes;
    /* Nobody should set memory aside for a size that is not believed. */
    if (record->flaw == FLAW_PLACE || (record->flaw && !size_is_possible(record)))
        record->size_bytes = record->stored_bytes = 0;
}
