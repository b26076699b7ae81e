/* A file that appears whole or not at all, whatever ends the process. Only one is open at a time.
 */
#ifndef PACK_OUTPUT_H
#define PACK_OUTPUT_H

#include "base/error.h"

#include <limits.h>
#include <stdio.h>

typedef struct output {
    const char *name; /* as the user gave it */
    char path[PATH_MAX];
    FILE *file;
    uint64_t position;
} output;

/* Call output_close after a failure too. */
bool output_open(output *output, const char *name, error *error);
bool output_write(output *output, const void *bytes, size_t size_bytes, error *error);
bool output_seek(output *output, uint64_t position, error *error);

/* Ends the file at the position, and gives it its name. */
bool output_commit(output *output, error *error);

/* Discards the file, unless it was committed. */
void output_close(output *output);

#endif
