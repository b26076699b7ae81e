#include "files/text_file.h"

#include "files/encoding.h"
#include "files/origin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
