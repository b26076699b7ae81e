#include "files/encoding.h"

#include "base/array.h"
#include "base/text.h"
#include "files/origin.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool encoding_is_utf8(const char *text) {
    for (size_t bytes; *text; text += bytes)
        if (!(bytes = (unsigned char)*text < 0x80 ? 1 : text_character_bytes(text)))
            return false;
    return true;
}

bool encoding_convert(const char *encoding, const void *bytes, size_t size_bytes, char **out,
                      error *error) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return errno == ENOMEM
                   ? fail_no_memory(error)
                   : FAIL(error, ASSETD_UNSUPPORTED,
                          "iconv cannot read %s; install the C library's gconv modules", encoding);
    char *in = (char *)bytes;
    size_t room_bytes = 3 * size_bytes;
    /* Some encodings hold a letter back until the second call, in case an accent follows. */
    bool done = iconv(converter, &in, &size_bytes, out, &room_bytes) != (size_t)-1 &&
                iconv(converter, NULL, NULL, out, &room_bytes) != (size_t)-1;
    **out = '\0';
    iconv_close(converter);
    return done || FAIL(error, ASSETD_DAMAGED, "its %s is damaged; save it as UTF-8", encoding);
}

const char *encoding_of_code_page(const char *name, error *error) {
    /* iconv's own Shift-JIS has a yen sign where Windows has its backslash. */
    static const char *const japanese[] = {"shift-jis", "shift_jis", "shiftjis", "sjis"};
    static const char ascii[] = "aZ0./\\";
    if (!*name || strcasecmp(name, "cp437") == 0)
        return "";
    const char *encoding = name;
    for (size_t i = 0; i < COUNT_OF(japanese); i++)
        if (strcasecmp(name, japanese[i]) == 0)
            encoding = "CP932";
    char text[3 * sizeof ascii];
    bool converted = encoding_convert(encoding, ascii, strlen(ascii), &(char *){text}, error);
    if (converted && strcmp(text, ascii) == 0)
        return encoding;
    if (converted || error->status != ASSETD_NO_MEMORY)
        error_set(
            error, ASSETD_INVALID,
            "\"%s\" is not a code page for names; use one such as cp437, shift-jis, gbk or cp866",
            name);
    return NULL;
}

/* Every text that assetd reads starts with a byte-order mark or with ASCII, so its first two bytes
 * name its encoding. Returns NULL for UTF-8. */
static const char *encoding_of(const text_file *file) {
    const char *at = file->bytes;
    if (file->size_bytes < 2)
        return NULL;
    if (!at[0] || memcmp(at, "\xfe\xff", 2) == 0)
        return "UTF-16BE";
    return !at[1] || memcmp(at, "\xff\xfe", 2) == 0 ? "UTF-16LE" : NULL;
}

static bool convert(text_file *file, const char *encoding, error *error) {
    char *text = malloc(3 * file->size_bytes + 1), *end = text;
    if (!text)
        return fail_no_memory(error);
    bool is_odd = file->size_bytes % 2;
    bool done = encoding_convert(encoding, file->bytes, file->size_bytes - is_odd, &end, error);
    free(file->bytes);
    *file = (text_file){text, text, (size_t)(end - text), .is_unicode = true, .is_cut = is_odd};
    if (done || error->status != ASSETD_DAMAGED)
        return done;
    size_t line = 1;
    for (const char *at = text; at < end; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return FAIL(error, ASSETD_INVALID, "line %zu: %s", line, error->text);
}

static bool decode(text_file *file, error *error) {
    const char *encoding = encoding_of(file);
    if (encoding && !convert(file, encoding, error))
        return false;
    while (strncmp(file->text, "\xef\xbb\xbf", 3) == 0) {
        file->text += 3;
        file->size_bytes -= 3;
        file->is_unicode = true;
    }
    return true;
}

bool text_file_take(text_file *file, char *bytes, size_t size_bytes, error *error) {
    *file = (text_file){.bytes = bytes, .text = bytes, .size_bytes = size_bytes};
    if (decode(file, error))
        return true;
    free(file->bytes);
    *file = (text_file){0};
    return false;
}

static bool fail_errno(error *error) {
    if (errno == EXDEV)
        return roots_deny(NULL, error);
    return FAIL(error, status_of_errno(errno), "%s", strerror(errno));
}

static bool read_all(text_file *file, int descriptor, int most_mib, error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return fail_errno(error);
    if (status.st_size > (off_t)most_mib << 20)
        return FAIL(error, ASSETD_LIMIT, "it is larger than the limit of %d MiB", most_mib);
    char *bytes = malloc((size_t)status.st_size + 1);
    if (!bytes)
        return fail_no_memory(error);
    ssize_t got = read_fully_at(descriptor, bytes, (size_t)status.st_size, 0);
    if (got < 0) {
        fail_errno(error);
        free(bytes);
        return false;
    }
    bytes[got] = '\0';
    return text_file_take(file, bytes, (size_t)got, error);
}

bool text_file_read_within(text_file *file, const roots *roots, const char *path, int most_mib,
                           error *error) {
    *file = (text_file){0};
    /* A map can name any path, and merely opening a device may do something. */
    struct stat status;
    if (stat_within(roots, path, &status) && !S_ISREG(status.st_mode))
        return FAIL(error, ASSETD_IO, "it is not a regular file%s",
                    S_ISDIR(status.st_mode) ? ", but a directory" : "");
    int descriptor = open_waiting(roots, path);
    if (descriptor < 0)
        return fail_errno(error);
    bool done = read_all(file, descriptor, most_mib, error);
    close(descriptor);
    return done;
}
