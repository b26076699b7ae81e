#include "content.h"

#include <stdint.h>
#include <string.h>

static uint64_t mix_in(uint64_t hash, const char *bytes, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3U;
    return hash;
}

static uint64_t seed_of(const char *path, const char *tiles) {
    return mix_in(mix_in(1, path, strlen(path)), tiles, CELL_TILES) | 1;
}

/* Three bits a byte, so that it packs about as well as a game's content does. */
static uint64_t next_word(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state & 0x0707070707070707U;
}

size_t content_size_bytes(const char *path) {
    return strncmp(path, "land/", strlen("land/")) == 0 ? LAND_BYTES : MODEL_BYTES;
}

void content_fill(const char *path, char *bytes) {
    uint64_t state = seed_of(path, bytes);
    for (size_t at = CELL_TILES, end = content_size_bytes(path); at < end; at += sizeof state) {
        uint64_t word = next_word(&state);
        memcpy(bytes + at, &word, sizeof word);
    }
}

bool content_is_right(const char *path, const char *bytes, size_t size_bytes) {
    if (size_bytes != content_size_bytes(path))
        return false;
    uint64_t state = seed_of(path, bytes), differences = 0, word;
    for (size_t at = CELL_TILES; at < size_bytes; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        differences |= word ^ next_word(&state);
    }
    return differences == 0;
}
