/* Old zip programs wrote names in the code page of their machine, and did not say which. */
#ifndef FILES_CODE_PAGE_H
#define FILES_CODE_PAGE_H

#include "base/error.h"

#include <iconv.h>

/* Zeroed, it is code page 437, which the format prescribes. One thread uses it. */
typedef struct code_page {
    bool is_chosen;
    iconv_t converter;
} code_page;

/* `name` is "" for 437, or as iconv names it. On failure there is nothing to close. */
bool code_page_open(code_page *page, const char *name, error *error);
void code_page_close(code_page *page);

/* These write UTF-8 and a zero byte, for which `out` has room for 3 * size_bytes + 1. The first is
 * false if no page was chosen, or the bytes are not text in it. Any bytes are text in 437. */
bool code_page_convert(const code_page *page, char *out, const uint8_t *bytes, size_t size_bytes);
void code_page_convert_437(char *out, const uint8_t *bytes, size_t size_bytes);

#endif
