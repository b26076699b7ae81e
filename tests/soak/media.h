/* The soak's images and sounds, and what each format's own library makes of them. An image is a
 * source, and the folder mod has its own. Its versions take turns between two pictures in files of
 * one size, and each file ends with its version. */
#ifndef SOAK_MEDIA_H
#define SOAK_MEDIA_H

#include "assetd.h"
#include "soak/content.h"

enum { SOUNDS = 5 };

/* Call these before any game starts. */
void media_make_images(mod mod);
void media_write_sounds(const char *folder);

/* As content_write with a rename, and content_version. */
void media_write_image(const char *folder, uint32_t source, uint32_t version);
uint32_t media_image_version(uint32_t source, const void *bytes, size_t size_bytes);

bool media_is_image(uint32_t source, uint32_t version, assetd_image decoded);
assetd_texture_options media_texture_options(uint32_t source);
bool media_is_texture(uint32_t source, uint32_t version, const assetd_texture *texture);

const char *media_sound_path(uint32_t sound);
bool media_is_sound(uint32_t sound, assetd_sound decoded);

#endif
