/* The soak's content, in the current directory. Each file says which one it is and which version,
 * and its size and bytes follow from that, so any whole version passes and a mix of two fails. */
#ifndef SOAK_CONTENT_H
#define SOAK_CONTENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LOOSE_FILES = 96,
    FILES = 160,     /* the rest are in a pack */
    BALLAST = FILES, /* one more, which fits only when all else has left memory */
    GROUPS = 16,
    GRID = 6,
    CELLS = GRID * GRID,
    CELL_WIDTH = 100,
    SET_FILES = 3, /* in a group or a cell */
    CELL_OBJECTS = 4,
    CAP_BYTES = 7 << 20,
};

typedef struct content_name {
    char text[24];
} content_name;

content_name content_path(uint32_t file);
size_t content_bytes(uint32_t file, uint32_t version);

/* The caller frees it. */
char *content_make(uint32_t file, uint32_t version);

/* The version, which counts from 1, or 0 unless these are all of one and a zero byte. */
uint32_t content_version(uint32_t file, const void *bytes, size_t size_bytes);

/* Groups and cells are named by their numbers. */
uint32_t content_member(uint32_t set, uint32_t index);

/* In place, it stops halfway for a moment. Otherwise it renames a finished file over the old. */
void content_write_file(uint32_t file, uint32_t version, bool in_place);
void content_write_pack(uint32_t version);

/* Each object's one value is `version * CELLS + cell`. */
void content_write_manifest(uint32_t version);

#endif
