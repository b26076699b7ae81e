/* Finds a zip's central directory from the headers at its end. */
#ifndef FILES_ZIP_END_H
#define FILES_ZIP_END_H

#include "files/origin.h"

typedef struct zip_directory {
    uint64_t offset, size_bytes; /* it lies inside the file */
    uint64_t count;              /* some writers let this wrap at 65,536 */
    uint64_t shift_bytes;        /* what comes before the zip, which its offsets do not count */
} zip_directory;

bool zip_find_directory(const origin *origin, zip_directory *directory, error *error);

/* Reads just so many bytes of the archive. */
bool zip_read(const origin *origin, void *out, size_t size_bytes, uint64_t offset, error *error);

#endif
