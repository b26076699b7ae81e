/* What a mount may hold. docs/limits.md states these. */
#ifndef FILES_BOUNDS_H
#define FILES_BOUNDS_H

#include "index/path.h"

enum {
    CONTENT_ENTRIES = 4000000,      /* files and folders in a mount */
    CONTENT_LINKED_FOLDERS = 16384, /* links to folders in a directory */
    CONTENT_WINDOW_LOG = 27,        /* a zstd frame's window: 128 MiB */
    CONTENT_OVERLAP = 16,           /* times that a zip's entries may use its bytes over */

    /* The most that each format can make of one byte. */
    CONTENT_DEFLATE_EXPANSION = 1032,
    CONTENT_ZSTD_EXPANSION = 32768
};

#endif
