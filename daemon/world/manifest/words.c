#include "world/manifest/words.h"

#include "system/json.h"

const char *const SHAPE_WORDS[] = {"rectangle", "ellipse", "point",   "polygon", "polyline",
                                   "tile",      "text",    "capsule", NULL};
const char *const TILE_FLAG_WORDS[] = {"flip_x", "flip_y", "flip_diagonal", "rotate_120", NULL};

json_t *tile_flag_words(uint32_t flags) {
    json_t *words = json_array();
    for (unsigned i = 0; TILE_FLAG_WORDS[i]; i++)
        if (flags & TILE_FLAG(i))
            append_item(&words, json_string(TILE_FLAG_WORDS[i]));
    return words;
}
