#include "files/text_file.h"

#include "files/origin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    file->text = file->bytes = malloc((size_t)status.st_size + 1);
    if (!file->bytes)
        return fail_no_memory(error);
    ssize_t got = read_fully_at(descriptor, file->bytes, (size_t)status.st_size, 0);
    if (got < 0)
        return fail_errno(error);
    file->size_bytes = (size_t)got;
    file->bytes[got] = '\0';
    return true;
}

char *put_utf8(char *out, unsigned code) {
    static const unsigned leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

static bool convert_utf16(text_file *file, bool big_endian, error *error) {
    char *converted = malloc(file->size_bytes / 2 * 3 + 1);
    if (!converted)
        return fail_no_memory(error);
    const unsigned char *at = (const unsigned char *)file->bytes;
    char *out = converted;
    unsigned before = 0;
    size_t halves = 0;
    for (size_t i = 0; i + 1 < file->size_bytes; i += 2) {
        unsigned unit = (unsigned)at[i + !big_endian] << 8 | at[i + big_endian];
        if (before >> 10 == 0x36 && unit >> 10 == 0x37) {
            out = put_utf8(out - 3, 0x10000 + ((before & 0x3ff) << 10) + (unit & 0x3ff));
            halves--;
        } else {
            out = put_utf8(out, unit);
            halves += unit >> 11 == 0x1b;
        }
        before = unit;
    }
    *out = '\0';
    free(file->bytes);
    *file = (text_file){.bytes = converted,
                        .text = converted,
                        .size_bytes = (size_t)(out - converted),
                        .is_unicode = true,
                        .is_damaged = halves > 0 || file->size_bytes % 2 != 0};
    return true;
}

static bool decode(text_file *file, error *error) {
    if (file->size_bytes < 2)
        return true;
    const char *at = file->text;
    bool even = file->size_bytes % 2 == 0;
    bool big_endian = memcmp(at, "\xfe\xff", 2) == 0 || (even && !at[0] && at[1]);
    bool little_endian = memcmp(at, "\xff\xfe", 2) == 0 || (even && at[0] && !at[1]);
    if ((big_endian || little_endian) && !convert_utf16(file, big_endian, error))
        return false;
    while (file->size_bytes >= 3 && memcmp(file->text, "\xef\xbb\xbf", 3) == 0) {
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
    free(bytes);
    *file = (text_file){0};
    return false;
}

bool text_file_read(text_file *file, const char *path, int most_mib, error *error) {
    return text_file_read_within(file, NULL, path, most_mib, error);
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
    bool done = read_all(file, descriptor, most_mib, error) && decode(file, error);
    close(descriptor);
    if (!done) {
        free(file->bytes);
        *file = (text_file){0};
    }
    return done;
}
