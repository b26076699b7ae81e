#include "index/path.h"

#include "base/stopwatch.h"
#include "base/table.h"
#include "base/text.h"

#include <endian.h>
#include <locale.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/random.h>
#include <wctype.h>

enum { RAW_BYTES_FROM = 0x110000 };

static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static locale_t unicode;
static uint64_t process_seed;

static void prepare(void) {
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (getrandom(&process_seed, sizeof process_seed, GRND_NONBLOCK) != sizeof process_seed)
        process_seed = hash_number(stopwatch_now_ns());
}

static const char *refuse(assetd_status *status, assetd_status value, const char *cause) {
    if (status)
        *status = value;
    return cause;
}

_Static_assert(CONTENT_PATH_BYTES == 4096 && CONTENT_DEPTH == 128, "the messages state these");

const char *asset_path_append(asset_path path, const char *name, assetd_status *status) {
    if (*name == '/')
        return refuse(status, ASSETD_INVALID,
                      "is absolute, which leaves its mount; paths are relative to a mount");
    size_t used = 0;
    size_t depth = *path ? 1 : 0;
    for (; path[used]; used++)
        depth += path[used] == '/';
    for (size_t length; *name; name += length + (name[length] == '/')) {
        length = strcspn(name, "/\\");
        if (name[length] == '\\')
            return refuse(status, ASSETD_INVALID, "has a backslash; paths use \"/\"");
        if (length == 0 || (length == 1 && name[0] == '.'))
            continue;
        if (length == 2 && name[0] == '.' && name[1] == '.')
            return refuse(status, ASSETD_INVALID,
                          "has \"..\" in it, and a path cannot leave its mount");
        if (used + (used > 0) + length > CONTENT_PATH_BYTES)
            return refuse(status, ASSETD_LIMIT, "is longer than the limit of 4096 bytes");
        if (++depth > CONTENT_DEPTH)
            return refuse(status, ASSETD_LIMIT, "is deeper than the limit of 128 names");
        if (used > 0)
            path[used++] = '/';
        memcpy(path + used, name, length);
        used += length;
        path[used] = '\0';
    }
    return NULL;
}

bool asset_path_clean(asset_path out, const char *path, error *error) {
    assetd_status status;
    out[0] = '\0';
    const char *cause = asset_path_append(out, path, &status);
    return !cause || FAIL(error, status, "the path \"%.300s\" %s", path, cause);
}

static uint32_t decode(const char **at) {
    const unsigned char *bytes = (const unsigned char *)*at;
    size_t length = text_character_bytes(*at);
    *at += length ? length : 1;
    if (length <= 1)
        return length ? bytes[0] : (uint32_t)RAW_BYTES_FROM + bytes[0];
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3fU);
    return code;
}

static inline bool may_be_mark(const char *at) {
    return (unsigned char)*at >= COMPOSE_LEAST_BYTE;
}

/* An ASCII character with no mark after it. */
static inline bool is_plain(const char *at) {
    return (signed char)*at > 0 && !may_be_mark(at + 1);
}

static uint32_t next_wide(const char **at, bool fold) {
    uint32_t code = decode(at);
    for (const char *after = *at; may_be_mark(after); *at = after) {
        uint32_t composed = compose(code, decode(&after));
        if (!composed)
            break;
        code = composed;
    }
    pthread_once(&prepared, prepare);
    if (code < 0x80)
        return fold && code - 'A' < 26 ? code + ('a' - 'A') : code;
    return fold && unicode && code < RAW_BYTES_FROM ? towlower_l(code, unicode) : code;
}

static inline uint32_t next(const char **at, bool fold) {
    if (!is_plain(*at))
        return **at ? next_wide(at, fold) : 0;
    uint32_t code = (unsigned char)*(*at)++;
    return fold && code - 'A' < 26 ? code + ('a' - 'A') : code;
}

bool asset_path_is_ascii(const char *path) {
    while ((signed char)*path > 0)
        path++;
    return !*path;
}

uint32_t asset_path_next(const char **at, bool fold) {
    return next(at, fold);
}

int asset_path_compare(const char *a, const char *b, bool fold) {
    size_t same = 0;
    while (a[same] == b[same] && a[same])
        same++;
    /* A character, with its marks, is sure to begin at an ASCII byte. */
    while (same > 0 && (a[same] | b[same]) & 0x80)
        same--;
    a += same;
    b += same;
    for (;;) {
        uint32_t left = next(&a, fold);
        uint32_t right = next(&b, fold);
        if (left != right || left == 0)
            return (left > right) - (left < right);
    }
}

bool asset_path_folds_accents(void) {
    return asset_path_compare("\u00c9", "\u00e9", true) == 0;
}

bool asset_path_overlaps(const char *a, const char *b) {
    if (!*a || !*b)
        return true;
    while (*a && *b)
        if (next(&a, true) != next(&b, true))
            return false;
    return *a == *b || *a == '/' || *b == '/';
}

uint64_t asset_path_seed(void) {
    pthread_once(&prepared, prepare);
    return process_seed;
}

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Takes the next eight characters at once, if all are plain. */
static inline bool next_word(const char **at, const char *end, bool fold, uint64_t *word) {
    uint64_t bytes;
    if (end - *at < (ptrdiff_t)sizeof bytes)
        return false;
    memcpy(&bytes, *at, sizeof bytes);
    if (bytes & EACH_BYTE(0x80) || may_be_mark(*at + sizeof bytes))
        return false;
    uint64_t upper = (bytes + EACH_BYTE(0x80 - 'A')) & ~(bytes + EACH_BYTE(0x7f - 'Z'));
    *word = le64toh(bytes | (fold ? (upper & EACH_BYTE(0x80)) >> 2 : 0));
    *at += sizeof bytes;
    return true;
}

uint64_t asset_path_hash_with(uint64_t seed, const char *path, bool fold) {
    uint64_t hash = seed + fold;
    for (const char *end = path + strlen(path); path < end;) {
        uint64_t word = 0;
        for (unsigned shift = next_word(&path, end, fold, &word) ? 64 : 0; shift < 64 && *path;
             shift += 8) {
            uint32_t code = fold ? next(&path, true) : (unsigned char)*path++;
            word |= (uint64_t)(code & 0xff) << shift;
            if (code > 0xff)
                hash = hash_number(hash ^ code) + shift;
        }
        hash = hash_number(hash ^ word);
    }
    return hash_number(hash);
}
