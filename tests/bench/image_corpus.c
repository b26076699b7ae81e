#include "bench/image_corpus.h"

#include "support/images.h"

static void *decode_image(const corpus_file *source, size_t *size_bytes) {
    picture picture = reference_picture(source->bytes, source->size_bytes);
    *size_bytes = picture_bytes(picture);
    return picture.pixels;
}

const corpus_decoder images = {assetd_acquire_image, decode_image};
