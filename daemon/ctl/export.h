/* Writes decoded assets as files that other programs open. A failed write shows in ferror. */
#ifndef CTL_EXPORT_H
#define CTL_EXPORT_H

#include "base/error.h"

#include <stdio.h>

bool export_png(FILE *to, const assetd_image *image, error *error);
void export_wav(FILE *to, const assetd_sound *sound);

#endif
