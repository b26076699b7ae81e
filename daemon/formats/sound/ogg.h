/* The Ogg container, as Vorbis and Opus share it. A file is a chain of links, and each link has
 * headers of its own. */
#ifndef FORMATS_SOUND_OGG_H
#define FORMATS_SOUND_OGG_H

#include "formats/sound/codec.h"

/* Finds the codec, and refuses what the libraries would pass over or choke on: a file that is cut
 * short, and headers that take too much memory. Adds that memory to `heap_bytes`. */
bool ogg_check(sound_file *file, const sound_codec **codec, uint64_t *heap_bytes, error *error);

/* A file for a library's callbacks. The libraries collect a packet of any size, and search any
 * amount of rubbish for a page. So each call to them may read only so much in a row. */
typedef struct ogg_source {
    sound_file *file;
    size_t allowed_bytes;
} ogg_source;

/* Before each call to the library. */
void ogg_source_allow(ogg_source *source);

size_t ogg_source_read(ogg_source *source, void *out, size_t size_bytes);
int ogg_source_seek(void *source, int64_t offset, int whence);

static inline bool fail_lost_page(const sound_file *file, error *error) {
    return sound_file_fail(file, "a page is missing, or its checksum is wrong", error);
}

#endif
