#include "base/text.h"

#include "base/array.h"

#include <stdio.h>
#include <string.h>

size_t text_character_bytes(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x80)
        return at[0] ? 1 : 0;
    if (at[0] < 0xc2 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    unsigned code = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3fU);
    }
    bool overlong = code < (length == 2 ? 0x80U : length == 3 ? 0x800U : 0x10000U);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return overlong || surrogate || code > 0x10ffff ? 0 : length;
}

static bool is_control(const unsigned char *at) {
    return at[0] < 0x20 || at[0] == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0);
}

char *text_printable(char *out, size_t out_bytes, const char *text) {
    size_t used = 0;
    while (*text) {
        size_t length = text_character_bytes(text);
        bool plain = length > 0 && !is_control((const unsigned char *)text);
        size_t written = plain ? length : 4;
        if (used + written >= out_bytes)
            break;
        if (plain)
            memcpy(out + used, text, length);
        else
            snprintf(out + used, 5, "\\x%02x", (unsigned char)*text);
        used += written;
        text += plain ? length : 1;
    }
    out[used] = '\0';
    return out;
}

enum { NEAR_EDITS = 2 };

static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Whether `edits` insertions, removals, changes and swaps turn one into the other, case apart. */
static bool within(const char *a, const char *b, size_t edits) {
    for (; *a && lower(*a) == lower(*b); b++)
        a++;
    if (!*a || !*b)
        return strnlen(*a ? a : b, edits + 1) <= edits;
    if (edits-- == 0)
        return false;
    bool swapped = lower(a[0]) == lower(b[1]) && lower(a[1]) == lower(b[0]);
    return within(a + 1, b + 1, edits) || within(a + 1, b, edits) || within(a, b + 1, edits) ||
           (swapped && within(a + 2, b + 2, edits));
}

void near_match_offer(near_match *match, const char *name) {
    size_t most = MIN((strlen(match->wanted) + 1) / 3, (size_t)NEAR_EDITS);
    for (size_t edits = 0; edits <= most && (!match->best || edits < match->distance); edits++) {
        if (within(match->wanted, name, edits)) {
            match->best = name;
            match->distance = edits;
        }
    }
}

bool text_next_line(text_line *line) {
    if (!line->rest || !*line->rest)
        return false;
    const char *end = strchrnul(line->rest, '\n');
    *line = (text_line){end + (*end != '\0'), line->rest, (int)(end - line->rest)};
    return true;
}
