/* How much a manifest or a map may hold. docs/limits.md states these. */
#ifndef WORLD_MANIFEST_LIMITS_H
#define WORLD_MANIFEST_LIMITS_H

enum {
    MANIFEST_MAX_FILE_MIB = 64,
    MANIFEST_MAX_FILE_VALUES = 8000000,
    MANIFEST_MAX_NESTING = 64,
    MANIFEST_MAX_NAME_BYTES = 255,
    MANIFEST_MAX_TEXT_BYTES = 65535,
    MANIFEST_MAX_PREFAB_DEPTH = 32,
    MANIFEST_MAX_NODES = 1000000,   /* in one prefab or cell, with all descendants */
    MANIFEST_MAX_FLAT_MIB = 2048,   /* all blueprints, counted as if they shared nothing */
    MANIFEST_MAX_LOAD_LIST = 32768, /* assets in one list */
    MANIFEST_MAX_POOL = 16000000,
    MANIFEST_MAX_PROBLEMS = 50, /* the rest are only counted */
    MANIFEST_MAX_CHECKED_PROBLEMS = 100000
};

enum {
    TILED_MAX_TILESETS = 4096,
    TILED_MAX_VALUES = 4000000,      /* properties and points of a map's objects, inherited too */
    TILED_TEXT_BYTES_PER_VALUE = 64, /* a long text counts as several */
    TILED_MAX_TILES = 32 << 20,      /* in all layers of a map */
    TILED_MAX_CLASS_DEPTH = 16,      /* lists count too */
    TILED_MAX_PATTERNS = 64,
    TILED_MAX_PATTERN_STEPS = 100000 /* to match one name */
};

#endif
