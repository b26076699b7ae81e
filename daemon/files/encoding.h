/* Turns text into UTF-8, through iconv. */
#ifndef FILES_ENCODING_H
#define FILES_ENCODING_H

#include "base/error.h"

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

#endif
