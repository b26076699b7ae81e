/* Files and programs for tests. Anything that goes wrong here fails the test. */
#ifndef SUPPORT_FILES_H
#define SUPPORT_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Formats a text that lasts until the process ends. */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

/* Moves the process into a new, empty directory, which is removed at exit, and gives its path. */
const char *enter_scratch(void);
void remove_tree(const char *path);

/* The absolute path of something in the build directory, such as "assetctl", or in the source. */
const char *built(const char *name);
const char *in_source(const char *name);

/* These make the folders that the path needs. */
void write_file(const char *path, const void *bytes, size_t size_bytes);
void write_text(const char *path, const char *text);
void write_pattern(const char *path, uint64_t seed, size_t size_bytes);

/* The bytes, followed by a zero byte, until the process ends. `size_bytes` may be NULL. */
char *read_file(const char *path, size_t *size_bytes);

/* Seeded numbers, and seeded bytes that compress about as game content does. */
uint64_t random_next(uint64_t *state);
void fill_pattern(void *bytes, uint64_t seed, size_t size_bytes);
bool is_pattern(const void *bytes, uint64_t seed, size_t size_bytes);

typedef struct shell_result {
    int status;
    char *out, *err; /* until the process ends */
    size_t out_bytes;
} shell_result;

/* Runs a command line, with the build directory first in PATH. */
shell_result shell(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

#endif
