/* Large generated inputs. They are made once, and kept in build/bench-inputs. Each function returns
 * an absolute path.
 *
 * A folder or a zip holds PING_PATH and `count` numbered files, a hundred to a folder. No two files
 * of one input have the same bytes, except empty ones. */
#ifndef BENCH_INPUTS_H
#define BENCH_INPUTS_H

#include <stddef.h>

#define PING_PATH "ping"
#define NUMBERED_PATTERN "files/**"

/* The result lasts until the next call. */
const char *numbered_path(size_t number);

/* Inputs of two editions differ in their last file alone. */
const char *input_zip(size_t count, unsigned edition);
const char *input_folder(size_t count, unsigned edition);
const char *input_empty_files(size_t count);

/* A pack of the files that `write_files` makes in the working directory. */
const char *input_pack(const char *name, void (*write_files)(void));

/* The copy with that number, of any file. */
const char *input_copy(const char *path, size_t number);

/* Writes a manifest of cells that are one unit wide, and that each need the asset `needs`. */
void write_grid(const char *path, int columns, int rows, const char *needs);

#endif
