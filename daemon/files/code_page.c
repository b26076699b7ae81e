#include "files/code_page.h"

#include "base/array.h"
#include "files/text_file.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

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

/* iconv's own Shift-JIS has a yen sign where Windows has its backslash. */
static const char *iconv_name(const char *name) {
    static const char *const japanese[] = {"shift-jis", "shift_jis", "shiftjis", "sjis"};
    for (size_t i = 0; i < COUNT_OF(japanese); i++)
        if (strcasecmp(name, japanese[i]) == 0)
            return "CP932";
    return name;
}

static bool keeps_ascii(const code_page *page) {
    static const uint8_t sample[] = "aZ0./\\";
    char out[3 * sizeof sample];
    return code_page_convert(page, out, sample, sizeof sample - 1) &&
           strcmp(out, (const char *)sample) == 0;
}

bool code_page_open(code_page *page, const char *name, error *error) {
    *page = (code_page){0};
    if (!*name || strcasecmp(name, "cp437") == 0)
        return true;
    page->converter = iconv_open("UTF-8", iconv_name(name));
    page->is_chosen = (intptr_t)page->converter != -1;
    if (!page->is_chosen && errno == ENOMEM)
        return fail_no_memory(error);
    if (keeps_ascii(page))
        return true;
    code_page_close(page);
    return FAIL(
        error, ASSETD_INVALID,
        "\"%s\" is not a code page for names; use one such as cp437, shift-jis, gbk or cp866",
        name);
}

void code_page_close(code_page *page) {
    if (page->is_chosen)
        iconv_close(page->converter);
    page->is_chosen = false;
}

bool code_page_convert(const code_page *page, char *out, const uint8_t *bytes, size_t size_bytes) {
    if (!page->is_chosen)
        return false;
    char *in = (char *)bytes;
    size_t room_bytes = 3 * size_bytes;
    bool done = iconv(page->converter, &in, &size_bytes, &out, &room_bytes) != (size_t)-1;
    /* Some pages hold a letter back, in case an accent follows. */
    done &= iconv(page->converter, NULL, NULL, &out, &room_bytes) != (size_t)-1;
    *out = '\0';
    return done;
}

void code_page_convert_437(char *out, const uint8_t *bytes, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        out = put_utf8(out, bytes[i] < 0x80 ? bytes[i] : cp437[bytes[i] - 0x80]);
    *out = '\0';
}
