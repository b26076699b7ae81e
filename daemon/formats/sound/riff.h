/* Finds the samples of a WAV file, whose header often has the wrong sizes. */
#ifndef FORMATS_SOUND_RIFF_H
#define FORMATS_SOUND_RIFF_H

#include "formats/sound/codec.h"

enum { RIFF_FLOAT = 3, RIFF_MP3 = 0x55, RIFF_EXTENSIBLE = 0xfffe };

typedef struct riff_layout {
    bool big_endian;
    unsigned encoding;                  /* the format tag */
    uint32_t fact_frames, block_frames; /* of a compressed encoding, or 0 */
    uint64_t data_offset, data_bytes;
    uint64_t size_offset; /* where the header declares `data_bytes` */
    unsigned size_width;
} riff_layout;

/* `head` is at least 12 bytes. */
bool riff_is_wav(const uint8_t *head);

/* Reads the chunks before the samples. */
bool riff_read(sound_file *file, riff_layout *layout, error *error);

/* Looks for a loop behind the samples, if there was none before them and there is room for one. */
void riff_read_loop(sound_file *file, const riff_layout *layout);

/* Corrects the size of the samples, if it lies in these bytes, which were read at `offset`. */
void riff_mend(const riff_layout *layout, uint64_t offset, uint8_t *bytes, size_t size_bytes);

#endif
