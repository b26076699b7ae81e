#include "files/zip_header.h"

#include "base/array.h"
#include "files/encoding.h"
#include "files/zip_format.h"

#include <ctype.h>
#include <isa-l/crc.h>
#include <string.h>

typedef struct field {
    const uint8_t *at;
    size_t size_bytes;
} field;

size_t zip_header_bytes(const uint8_t *bytes) {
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
static void keep_last_byte(zip_header *header, field name) {
    static const char wide_backslash[] = "\uff3c";
    if (name.size_bytes >= 2 && name.at[name.size_bytes - 1] == '\\' &&
        name.at[name.size_bytes - 2] > 0x80 &&
        (header->size_bytes > 0 || memchr(name.at, '/', name.size_bytes)))
        memcpy(strrchr(header->name, '\\'), wide_backslash, sizeof wide_backslash);
}

/* Many writers use UTF-8 without setting its flag, and code page 437 is all but never valid UTF-8.
 * Other pages can be, so for a name from Windows a page that was chosen comes first. */
static bool convert_name(zip_header *header, field name, bool is_surely_utf8, const char *encoding,
                         error *error) {
    bool is_utf8 = encoding_is_utf8(header->name);
    if ((is_utf8 && (is_surely_utf8 || !*encoding)) || asset_path_is_ascii(header->name))
        return true;
    if (*encoding) {
        if (encoding_convert(encoding, name.at, name.size_bytes, &(char *){header->name}, error))
            return true;
        if (error->status != ASSETD_DAMAGED)
            return false;
    }
    if (is_utf8) {
        *(char *)mempcpy(header->name, name.at, name.size_bytes) = '\0';
        return true;
    }
    if (!encoding_convert("CP437", name.at, name.size_bytes, &(char *){header->name}, error))
        return false;
    if (!header->bad_name)
        keep_last_byte(header, name);
    return true;
}

const char *zip_name_drive_error(const char *name) {
    bool is_drive = isalpha((unsigned char)name[0]) && name[1] == ':' && name[2] == '/';
    return is_drive ? "begins with a drive, which leaves its mount" : NULL;
}

static bool parse_name(zip_header *header, const uint8_t *bytes, const char *encoding,
                       error *error) {
    field name = {bytes + ZIP_CENTRAL_BYTES, zip_16(bytes + 28)};
    field unicode = find_extra(bytes, ZIP_EXTRA_UNICODE_PATH);
    bool has_unicode = unicode.size_bytes > 5 && unicode.at[0] == 1 &&
                       zip_32(unicode.at + 1) == crc32_gzip_refl(0, name.at, name.size_bytes);
    if (has_unicode)
        name = (field){unicode.at + 5, unicode.size_bytes - 5};
    bool is_cut = name.size_bytes > CONTENT_PATH_BYTES + 2;
    name.size_bytes = MIN(name.size_bytes, CONTENT_PATH_BYTES + 2);
    char *text = header->name;
    memcpy(text, name.at, name.size_bytes);
    text[name.size_bytes] = '\0';
    header->bad_name = is_cut ? "is longer than the limit for a path" : NULL;
    if (strlen(text) != name.size_bytes)
        header->bad_name = "has a zero byte in it";
    bool is_surely_utf8 = has_unicode || zip_16(bytes + 8) & ZIP_FLAG_UTF8 || is_from_unix(bytes);
    if (!convert_name(header, name, is_surely_utf8, encoding, error))
        return false;
    for (char *at = text; (at = strchr(at, '\\'));)
        *at = '/';
    header->is_folder = *text && text[strlen(text) - 1] == '/';
    /* As unzip does, take an absolute name to begin at the top of the zip. */
    if (*text == '/')
        memmove(text, text + strspn(text, "/"), strlen(text + strspn(text, "/")) + 1);
    if (!header->bad_name)
        header->bad_name = zip_name_drive_error(text);
    return true;
}

/* The extra field holds, in this order, just the numbers that did not fit. */
static void widen(zip_header *header, field extra) {
    uint64_t *numbers[] = {&header->size_bytes, &header->stored_bytes, &header->offset};
    for (size_t i = 0, used = 0; i < COUNT_OF(numbers); i++) {
        if (*numbers[i] == UINT32_MAX && used + 8 <= extra.size_bytes) {
            *numbers[i] = zip_64(extra.at + used);
            used += 8;
        }
    }
}

static bool lies_inside(const zip_header *header, const zip_directory *directory) {
    uint64_t end = directory->offset - directory->shift_bytes;
    return header->offset <= end && end - header->offset >= ZIP_LOCAL_BYTES &&
           header->stored_bytes <= end - header->offset - ZIP_LOCAL_BYTES;
}

static bool size_is_possible(const zip_header *header) {
    if (header->method == ZIP_STORED)
        return header->size_bytes == header->stored_bytes;
    uint64_t most =
        header->method == ZIP_DEFLATE ? CONTENT_DEFLATE_EXPANSION : CONTENT_ZSTD_EXPANSION;
    return header->size_bytes == 0 || (header->size_bytes - 1) / most < header->stored_bytes;
}

static entry_flaw find_flaw(const zip_header *header, const uint8_t *bytes, mode_t mode,
                            const zip_directory *directory) {
    if (!lies_inside(header, directory))
        return FLAW_PLACE;
    if (zip_16(bytes + 8) & ZIP_FLAG_ENCRYPTED)
        return FLAW_ENCRYPTED;
    if (header->method != ZIP_STORED && zip_codec(header->method) == CODEC_STORED)
        return FLAW_METHOD;
    if (!size_is_possible(header))
        return FLAW_EXPANSION;
    return S_ISLNK(mode) ? FLAW_LINK : FLAW_NONE;
}

bool zip_header_parse(zip_header *header, const uint8_t *bytes, const zip_directory *directory,
                      const char *encoding, error *error) {
    header->method = zip_16(bytes + 10);
    header->dos_time = zip_32(bytes + 12);
    header->crc = zip_32(bytes + 16);
    header->stored_bytes = zip_32(bytes + 20);
    header->size_bytes = zip_32(bytes + 24);
    header->offset = zip_32(bytes + 42);
    widen(header, find_extra(bytes, ZIP_EXTRA_ZIP64));
    if (!parse_name(header, bytes, encoding, error))
        return false;
    mode_t mode = is_from_unix(bytes) ? zip_16(bytes + 40) : 0;
    header->is_folder |= S_ISDIR(mode) && header->size_bytes == 0;
    if (header->size_bytes == 0 && header->stored_bytes == 0)
        header->method = ZIP_STORED;
    header->flaw = find_flaw(header, bytes, mode, directory);
    header->offset += directory->shift_bytes;
    /* Nobody should set memory aside for a size that is not believed. */
    if (header->flaw == FLAW_PLACE || (header->flaw && !size_is_possible(header)))
        header->size_bytes = header->stored_bytes = 0;
    return true;
}
