/* Images of any format, as R, G, B, A at 8 bits, top row first. The format comes from the bytes.
 *
 * Errors give the cause without the place, as in "is damaged: its header ends too soon". */
#ifndef FORMATS_IMAGE_IMAGE_H
#define FORMATS_IMAGE_IMAGE_H

#include "formats/common/media.h"
#include "protocol/protocol.h"

/* Reads only the header. Refuses a size that the file cannot hold. */
bool image_measure(media_input *input, asset_shape *shape, error *error);

/* Sets the shape before it writes a pixel. */
bool image_decode(media_input *input, asset_shape *shape, media_output *output, error *error);

/* The same for the image as a texture, with the mips that the recipe asks for. With no output, it
 * only measures. */
bool image_decode_texture(media_input *input, recipe recipe, asset_shape *shape,
                          media_output *output, error *error);

#endif
