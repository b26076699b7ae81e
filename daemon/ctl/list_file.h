/* Puts a load list into a manifest's text, and leaves the rest of the text as it is. */
#ifndef CTL_LIST_FILE_H
#define CTL_LIST_FILE_H

#include "base/buffer.h"
#include "base/error.h"

/* Adds the manifest at `path` to `out`, with `list`, which is JSON, as its load list `name`. A file
 * that is missing or empty counts as an empty manifest. The file is not changed. */
bool list_file_merge(const char *path, const char *name, const char *list, buffer *out,
                     error *error);

#endif
