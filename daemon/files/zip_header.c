#include "files/zip_header.h"

#include "base/array.h"
#include "files/text_file.h"
#include "files/zip_format.h"

#include <isa-l/crc.h>
#include <string.h>

typedef struct field {
    const uint8_t *at;
    size_t size_bytes;
} field;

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

static bool is_from_unix(const uint8_t *bytes) {
    return bytes[5] == ZIP_HOST_UNIX || bytes[5] == ZIP_HOST_MACOS;
}

/* In Shift-JIS, GBK and Big5 the second byte of a character can be that of a backslash. Where that
 * would turn a file into a folder, it stays in the name, as a wide backslash. */
static void keep_last_byte(zip_record *record, field name) {
    if (name.size_bytes >= 2 && name.at[name.size_bytes - 1] == '\\' &&
        name.at[name.size_bytes - 2] > 0x80 &&
        (record->size_bytes > 0 || memchr(name.at, '/', name.size_bytes)))
        *put_utf8(strrchr(record->name, '\\'), 0xff3c) = '\0';
}

/* Many writers use UTF-8 without setting its flag, and code page 437 is all but never valid UTF-8.
 * Other pages can be, so for a name from Windows a page that was chosen comes first. */
static void convert_name(zip_record *record, field name, bool is_surely_utf8,
                         const code_page *page) {
    bool is_utf8 = asset_path_is_utf8(record->name);
    if ((is_utf8 && (is_surely_utf8 || !page->is_chosen)) || asset_path_is_ascii(record->name) ||
        code_page_convert(page, record->name, name.at, name.size_bytes))
        return;
    if (is_utf8) {
        *(char *)mempcpy(record->name, name.at, name.size_bytes) = '\0';
        return;
    }
    code_page_convert_437(record->name, name.at, name.size_bytes);
    if (!record->bad_name)
        keep_last_byte(record, name);
}

static void parse_name(zip_record *record, const uint8_t *bytes, const code_page *page) {
    field name = {bytes + ZIP_CENTRAL_BYTES, zip_16(bytes + 28)};
    field unicode = find_extra(bytes, ZIP_EXTRA_UNICODE_PATH);
    bool has_unicode = unicode.size_bytes > 5 && unicode.at[0] == 1 &&
                       zip_32(unicode.at + 1) == crc32_gzip_refl(0, name.at, name.size_bytes);
    if (has_unicode)
        name = (field){unicode.at + 5, unicode.size_bytes - 5};
    bool is_cut = name.size_bytes > CONTENT_PATH_BYTES + 2;
    name.size_bytes = MIN(name.size_bytes, CONTENT_PATH_BYTES + 2);
    char *text = record->name;
    memcpy(text, name.at, name.size_bytes);
    text[name.size_bytes] = '\0';
    record->bad_name = is_cut ? "is longer than the limit for a path" : NULL;
    if (strlen(text) != name.size_bytes)
        record->bad_name = "has a zero byte in it";
    convert_name(record, name,
                 has_unicode || zip_16(bytes + 8) & ZIP_FLAG_UTF8 || is_from_unix(bytes), page);
    for (char *at = text; (at = strchr(at, '\\'));)
        *at = '/';
    record->is_folder = *text && text[strlen(text) - 1] == '/';
    /* As unzip does, take an absolute name to begin at the top of the zip. */
    if (*text == '/')
        memmove(text, text + strspn(text, "/"), strlen(text + strspn(text, "/")) + 1);
    if (!record->bad_name)
        record->bad_name = asset_path_drive_error(text);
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
    if (!size_is_possible(record))
        return FLAW_EXPANSION;
    return S_ISLNK(mode) ? FLAW_LINK : FLAW_NONE;
}

void zip_record_parse(zip_record *record, const uint8_t *bytes, const zip_directory *directory,
                      const code_page *page) {
    record->method = zip_16(bytes + 10);
    record->dos_time = zip_32(bytes + 12);
    record->crc = zip_32(bytes + 16);
    record->stored_bytes = zip_32(bytes + 20);
    record->size_bytes = zip_32(bytes + 24);
    record->offset = zip_32(bytes + 42);
    widen(record, find_extra(bytes, ZIP_EXTRA_ZIP64));
    parse_name(record, bytes, page);
    mode_t mode = is_from_unix(bytes) ? zip_16(bytes + 40) : 0;
    record->is_folder |= S_ISDIR(mode) && record->size_bytes == 0;
    if (record->size_bytes == 0 && record->stored_bytes == 0)
        record->method = ZIP_STORED;
    record->flaw = find_flaw(record, bytes, mode, directory);
    record->offset += directory->shift_bytes;
    /* Nobody should set memory aside for a size that is not believed. */
    if (record->flaw == FLAW_PLACE || (record->flaw && !size_is_possible(record)))
        record->size_bytes = record->stored_bytes = 0;
}
