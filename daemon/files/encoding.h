/* Text as people save it, in names and in files, turned into UTF-8 through iconv. */
#ifndef FILES_ENCODING_H
#define FILES_ENCODING_H

#include "base/error.h"
#include "files/roots.h"

bool encoding_is_utf8(const char *text);

/* Writes UTF-8 and a zero byte to `*out`, which has room for 3 * size_bytes + 1, and moves `*out`
 * to that zero. If the bytes are not text in the encoding, the error is ASSETD_DAMAGED, and what
 * came before the damage is written. */
bool encoding_convert(const char *encoding, const void *bytes, size_t size_bytes, char **out,
                      error *error);

/* Old zip programs wrote names in the code page of their machine, and did not say which. This
 * gives iconv's name for the page that a user named, or "" for 437, which the format prescribes.
 * It gives NULL if there is no such page. */
const char *encoding_of_code_page(const char *name, error *error);

/* A whole text file: UTF-8 or UTF-16, with or without a byte-order mark. */
typedef struct text_file {
    char *bytes; /* the caller frees these */
    char *text;  /* within them, after any byte-order mark, and followed by a zero byte */
    size_t size_bytes;
    bool is_unicode; /* it had a mark, or was UTF-16: it is UTF-8 now, whatever it declares */
    bool is_cut;     /* UTF-16 with a last byte left over, which is not in the text */
} text_file;

/* The error holds the cause alone, and is ASSETD_LIMIT for a file that is too large. Only a regular
 * file is opened. On failure there is nothing to free. `roots` may be NULL. */
bool text_file_read_within(text_file *file, const roots *roots, const char *path, int most_mib,
                           error *error);

/* The same for bytes from malloc, followed by a zero byte. It takes them, even on failure. */
bool text_file_take(text_file *file, char *bytes, size_t size_bytes, error *error);

#endif
