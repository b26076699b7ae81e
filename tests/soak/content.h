/* The soak's content, in the current directory. A *source* is a file of the daemon's mounts, or a
 * mod's file with the same path. Each says which source it is and which version, and its size and
 * bytes follow from that. So any whole version passes, and a mix of two or another mod's file
 * fails. */
#ifndef SOAK_CONTENT_H
#define SOAK_CONTENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LOOSE_FILES = 96,
    FILES = 160,     /* the rest are in a pack */
    BALLAST = FILES, /* one more, which fits only when all else has left memory */
    MANIFEST,
    FIRST_IMAGE, /* see media.h */
    IMAGES = 5,
    GROUPS = 16,
    GRID = 6,
    CELLS = GRID * GRID,
    CELL_WIDTH = 100,
    SET_FILES = 3, /* in a group or a cell */
    CELL_OBJECTS = 4,
    CAP_BYTES = 16 << 20,
    QUOTA_BYTES = 10 << 20, /* much more than any game but the greedy one holds */
};

typedef enum mod { NO_MOD, FOLDER_MOD, ZIP_MOD, MODS } mod;

enum { SOURCES_PER_MOD = FIRST_IMAGE + IMAGES, SOURCES = MODS * SOURCES_PER_MOD };

/* What games derive from a source is content too, with the version of that source. */
static inline uint32_t content_derived(uint32_t source) {
    return SOURCES + source;
}

/* The source that a game with this mod must get. Where the mod has no such file, it is `file`. */
uint32_t content_source(uint32_t file, mod mod);

typedef struct content_name {
    char text[24];
} content_name;

content_name content_path(uint32_t source);
size_t content_bytes(uint32_t source, uint32_t version);

/* The caller frees it. */
char *content_make(uint32_t source, uint32_t version);

/* The version, which counts from 1, or 0 unless these are all of one and a zero byte. */
uint32_t content_version(uint32_t source, const void *bytes, size_t size_bytes);

/* For a failure: what these bytes say that they are, and where they stop being that. */
const char *content_describe(const char *bytes, size_t size_bytes);

/* Groups and cells are named by their numbers. */
uint32_t content_member(uint32_t set, uint32_t index);

/* In place, it stops halfway for a moment. Otherwise it renames a finished file over the old. */
void content_write(const char *folder, uint32_t source, uint32_t version, bool in_place);

/* Call the first before any game starts. */
void content_write_ballast(void);
bool content_is_ballast(const void *bytes, size_t offset_bytes, size_t size_bytes);

/* Each object's one value is `version * CELLS + cell`. */
void content_write_manifest(uint32_t version);

#endif
