/* For a corpus of decoded images. */
#ifndef BENCH_IMAGE_CORPUS_H
#define BENCH_IMAGE_CORPUS_H

#include "bench/corpus.h"

#define ANY_IMAGE "*.@(png|jpg|jpeg|webp|tga|bmp)"

extern const corpus_decoder images;

#endif
