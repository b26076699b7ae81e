/* Names from content and clients are any bytes. These keep them as text wherever we print them. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* The length of the valid UTF-8 character that starts a zero-ended text, or 0. */
size_t text_character_bytes(const char *text);

/* Copies `text`, with control characters and invalid UTF-8 written as \xNN, and cuts it at a whole
 * character if it does not fit. Gives `out`. */
char *text_printable(char *out, size_t out_bytes, const char *text);

/* Walks the lines of a text. Set `rest` to the text, which may be NULL. */
typedef struct text_line {
    const char *rest, *start;
    int size_bytes; /* without the newline */
} text_line;

/* Returns false after the last line. */
bool text_next_line(text_line *line);

/* Picks the name that a mistyped one most likely meant. Fill in `wanted`, offer each known name,
 * and read `best`, which stays NULL if none is close. */
typedef struct near_match {
    const char *wanted, *best;
    size_t distance;
} near_match;

void near_match_offer(near_match *match, const char *name);

#endif
