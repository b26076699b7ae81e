/* A whole text file as people save it: UTF-8 or UTF-16, with or without a byte-order mark. */
#ifndef FILES_TEXT_FILE_H
#define FILES_TEXT_FILE_H

#include "files/roots.h"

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
