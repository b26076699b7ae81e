#include "files/encoding.h"

#include "base/array.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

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
