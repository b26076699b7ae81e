/* How much a manifest or a map may hold. docs/manifest.md and docs/tiled.md state these. */
#ifndef MANIFEST_LIMITS_H
#define MANIFEST_LIMITS_H

enum {
    MANIFEST_MAX_FILE_MIB = 64,
    MANIFEST_MAX_FILE_VALUES = 8000000,
    MANIFEST_MAX_NESTING = 64,
    MANIFEST_MAX_NAME_BYTES = 255,
    MANIFEST_MAX_TEXT_BYTES = 65535,
    MANIFEST_MAX_PREFAB_DEPTH = 32,
    MANIFEST_MAX_NODES = 1000000, /* in one prefab or cell, with all descendants */
    MANIFEST_MAX_FLAT_MIB = 2048, /* all blueprints, counted as if they shared nothing */
    MANIFEST_MAX_POOL = 16000000,
    MANIFEST_MAX_PROBLEMS = 50 /* the rest are only counted */
};

#endif
