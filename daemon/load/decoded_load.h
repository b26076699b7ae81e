/* The part of a load that decodes an image or a sound into the arena. */
#ifndef LOAD_DECODED_LOAD_H
#define LOAD_DECODED_LOAD_H

#include "load/load.h"

/* As load_slice. */
reader_result decoded_load_slice(const slice *slice, arena *arena, size_t *made_bytes,
                                 error *error);
void decoded_load_fetch(load *load);

/* Frees the decoder, if the load has one. A large one is freed in the background. */
void decoded_load_end(load *load);

/* For the loop. Frees the decoders of streams that have stopped, and returns when to call again. */
uint64_t decoded_loads_step(background *background, uint64_t now_ns);

#endif
