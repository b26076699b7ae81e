/* Makes the extra entry that `pack --decode` writes after an image. Only a PNG gets one: the other
 * formats decode about as fast as their pixels would, from far fewer bytes. */
#ifndef PACK_PIXELS_H
#define PACK_PIXELS_H

#include "files/stored_pixels.h"

/* Is called on the thread that decodes. */
typedef void pixels_warner(const char *path, const char *cause);

/* Leaves `pixels` as it is if the file gets no extra entry, and calls `warn` if that is because
 * the image cannot be decoded. Otherwise the caller releases its origin. Its path is the name for
 * the extra entry. Fails only if the file cannot be read, or memory runs out. */
bool pixels_of_file(const entry *file, entry *pixels, pixels_warner *warn, error *error);

#endif
