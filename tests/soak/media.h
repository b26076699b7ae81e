/* The soak's images and sounds, and what each format's own library makes of them. The folder mod
 * has its own images. None is ever rewritten, since the daemon remembers each version's header, up
 * to a limit that would take days to reach. */
#ifndef SOAK_MEDIA_H
#define SOAK_MEDIA_H

#include "assetd.h"
#include "soak/content.h"

enum { IMAGES = 5, SOUNDS = 5 };

/* Call these before any game starts. */
void media_write_images(const char *folder, mod mod);
void media_write_sounds(const char *folder);

const char *media_image_path(uint32_t image);
const char *media_sound_path(uint32_t sound);
bool media_is_image(uint32_t image, mod mod, assetd_image decoded);
bool media_is_sound(uint32_t sound, assetd_sound decoded);

#endif
