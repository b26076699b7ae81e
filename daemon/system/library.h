/* A library that is loaded when it is first needed, as a decoder's is. Linking them all would slow
 * the start of every daemon, also of one that never decodes.
 *
 *     #define FUNCTIONS(F) F(ov_open_callbacks) F(ov_read)
 *     LIBRARY(vorbis, "libvorbisfile.so.3", FUNCTIONS);
 *
 *     if (library_load(&vorbis_library, error))
 *         vorbis.ov_read(...);
 *
 * Load it in the probe too, so that no slice has to. The Debian package finds what it depends on by
 * looking for these file names in the daemon. */
#ifndef SYSTEM_LIBRARY_H
#define SYSTEM_LIBRARY_H

#include "base/error.h"

typedef struct library {
    const char *file;
    const char *names; /* each ends with a zero byte, and an empty name ends them all */
    void *functions;
    _Atomic bool loaded;
} library;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIBRARY_POINTER(function) __typeof__(function) *function;
#define LIBRARY_NAME(function) #function "\0"
#define LIBRARY(name, file, FUNCTIONS)                                                             \
    static struct { FUNCTIONS(LIBRARY_POINTER) } name;                                             \
    static library name##_library = {file, FUNCTIONS(LIBRARY_NAME), &name, false}
/* NOLINTEND(bugprone-macro-parentheses) */

/* For any thread. A library that is missing is tried again at the next call. */
bool library_load(library *library, error *error);

#endif
