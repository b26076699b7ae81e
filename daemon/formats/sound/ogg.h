/* The Ogg container, as Vorbis and Opus share it. A file is a chain of links, and each link has
 * headers of its own. */
#ifndef FORMATS_SOUND_OGG_H
#define FORMATS_SOUND_OGG_H

#include "formats/sound/codec.h"

#include <ogg/ogg.h>

typedef struct ogg_reader ogg_reader;

/* Lends the next page of the link's sound, until the next call. Returns false at the link's end,
 * and on damage, which the reader reports itself. */
bool ogg_next_page(ogg_reader *reader, ogg_page *page);

/* As a sound_codec, for one link. It gives the channels in Vorbis's order. */
typedef struct link_codec {
    const char *mark; /* that the link's first page begins with */
    int header_count;
    size_t state_bytes;
    /* `lead_frames` is how far the pages' positions are ahead of the sound's. */
    bool (*open)(void *state, ogg_reader *reader, sound_file *file, uint32_t *lead_frames,
                 error *error);
    bool (*read)(void *state, bool skims, int16_t *samples, size_t *frames, error *error);
    void (*close)(void *state);
} link_codec;

enum { LINK_BLOCK_FRAMES = 5760 }; /* the room that `read` has: Opus's longest packet */

extern const link_codec vorbis_codec, opus_codec;

#endif
