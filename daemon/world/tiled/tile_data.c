#include "world/tiled/tilemap.h"

#include <endian.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#define SPACES " \t\r\n"

/* It has room for one more than `count`, to tell when there are too many. */
typedef struct tiles {
    uint32_t *ids;
    size_t count;
} tiles;

static bool check_count(const tiles *tiles, size_t found, error *error) {
    if (found > tiles->count)
        return FAIL(error, ASSETD_DAMAGED, "it has more than the %zu tiles of its size",
                    tiles->count);
    return found == tiles->count ||
           FAIL(error, ASSETD_DAMAGED, "it has %zu tiles, and its size needs %zu", found,
                tiles->count);
}

static bool not_an_id(size_t index, error *error) {
    return FAIL(error, ASSETD_DAMAGED, "tile %zu is not a whole number from 0 to %u", index + 1,
                UINT32_MAX);
}

static bool read_list(tiles *tiles, const json_t *list, error *error) {
    if (!check_count(tiles, json_array_size(list), error))
        return false;
    for (size_t i = 0; i < tiles->count; i++) {
        const json_t *item = json_array_get(list, i);
        double id = json_is_number(item) ? json_number_value(item) : -1;
        if (id < 0 || id > UINT32_MAX || id != (uint32_t)id)
            return not_an_id(i, error);
        tiles->ids[i] = (uint32_t)id;
    }
    return true;
}

static const char *skip_spaces(const char *text) {
    return *text > ' ' ? text : text + strspn(text, SPACES);
}

static bool read_csv(tiles *tiles, const char *text, error *error) {
    size_t found = 0;
    while (*(text = skip_spaces(text)) && found <= tiles->count) {
        uint64_t id = 0;
        while (*text >= '0' && *text <= '9' && id <= UINT32_MAX)
            id = 10 * id + (uint64_t)(*text++ - '0');
        text = skip_spaces(text);
        if (id > UINT32_MAX || (*text && *text++ != ','))
            return not_an_id(found, error);
        tiles->ids[found++] = (uint32_t)id;
    }
    return check_count(tiles, found, error);
}

static int base64_digit(char c) {
    return c >= 'A' && c <= 'Z'   ? c - 'A'
           : c >= 'a' && c <= 'z' ? c - 'a' + 26
           : c >= '0' && c <= '9' ? c - '0' + 52
           : c == '+'             ? 62
           : c == '/'             ? 63
                                  : -1;
}

static bool read_base64(const char *text, uint8_t *out, size_t *size_bytes, error *error) {
    uint32_t bits = 0, bit_count = 0;
    *size_bytes = 0;
    for (; *text; text++) {
        int digit = base64_digit(*text);
        if (digit < 0 && !strchr("=" SPACES, *text))
            return FAIL(error, ASSETD_DAMAGED, "it is not base64 from \"%.12s\" on", text);
        if (digit < 0)
            continue;
        bits = bits << 6 | (uint32_t)digit;
        bit_count += 6;
        if (bit_count >= 8)
            out[(*size_bytes)++] = (uint8_t)(bits >> (bit_count -= 8));
    }
    return true;
}

static size_t room_bytes(const tiles *tiles) {
    return (tiles->count + 1) * sizeof(uint32_t);
}

/* As in Tiled, the bytes say which of the two wrappers they have. */
static bool inflate_tiles(tiles *tiles, uint8_t *in, size_t *size_bytes, error *error) {
    struct inflate_state *state = malloc(sizeof *state);
    if (!state)
        return fail_no_memory(error);
    isal_inflate_init(state);
    state->crc_flag = *size_bytes > 0 && *in == 0x1f ? ISAL_GZIP : ISAL_ZLIB;
    state->next_in = in;
    state->avail_in = (uint32_t)*size_bytes;
    state->next_out = (uint8_t *)tiles->ids;
    state->avail_out = (uint32_t)room_bytes(tiles);
    bool ok = isal_inflate(state) == ISAL_DECOMP_OK &&
              (state->block_state == ISAL_BLOCK_FINISH || state->avail_out == 0);
    *size_bytes = room_bytes(tiles) - state->avail_out;
    free(state);
    return ok || FAIL(error, ASSETD_DAMAGED, "its compressed tiles are damaged");
}

static bool unzstd_tiles(tiles *tiles, const uint8_t *in, size_t *size_bytes, error *error) {
    *size_bytes = ZSTD_decompress(tiles->ids, room_bytes(tiles), in, *size_bytes);
    ZSTD_ErrorCode code = ZSTD_getErrorCode(*size_bytes);
    if (code == ZSTD_error_memory_allocation)
        return fail_no_memory(error);
    if (code == ZSTD_error_dstSize_tooSmall)
        return check_count(tiles, SIZE_MAX, error);
    return code == ZSTD_error_no_error ||
           FAIL(error, ASSETD_DAMAGED, "its compressed tiles are damaged");
}

/* Leaves in `size_bytes` how much it has made. */
static bool unpack(tiles *tiles, const char *compression, uint8_t *in, size_t *size_bytes,
                   error *error) {
    if (strcmp(compression, "zlib") == 0 || strcmp(compression, "gzip") == 0)
        return inflate_tiles(tiles, in, size_bytes, error);
    if (strcmp(compression, "zstd") == 0)
        return unzstd_tiles(tiles, in, size_bytes, error);
    if (*compression)
        return FAIL(error, ASSETD_UNSUPPORTED,
                    "the compression \"%.40s\" is not known in " TILED_VERSION, compression);
    memcpy(tiles->ids, in, *size_bytes < room_bytes(tiles) ? *size_bytes : room_bytes(tiles));
    return true;
}

static bool read_binary(tiles *tiles, const json_t *text, const char *compression, error *error) {
    uint8_t *bytes = malloc(json_string_length(text) + 1);
    if (!bytes)
        return fail_no_memory(error);
    size_t size_bytes;
    bool ok = read_base64(json_string_value(text), bytes, &size_bytes, error) &&
              unpack(tiles, compression, bytes, &size_bytes, error) &&
              check_count(tiles, size_bytes / 4 + (size_bytes > 4 * tiles->count), error);
    free(bytes);
    for (size_t i = 0; ok && i < tiles->count; i++)
        tiles->ids[i] = le32toh(tiles->ids[i]);
    return ok;
}

static bool decode(tiles *tiles, const json_t *data, const char *encoding, const char *compression,
                   error *error) {
    if (json_is_array(data))
        return read_list(tiles, data, error);
    if (!json_is_string(data))
        return FAIL(error, ASSETD_DAMAGED, "its data is neither a list nor a text");
    if (strcmp(encoding, "csv") == 0)
        return read_csv(tiles, json_string_value(data), error);
    if (strcmp(encoding, "base64") == 0)
        return read_binary(tiles, data, compression, error);
    return FAIL(error, ASSETD_UNSUPPORTED, "the encoding \"%.40s\" is not known in " TILED_VERSION,
                encoding);
}

uint32_t *tile_data_decode(const json_t *data, const char *encoding, const char *compression,
                           size_t count, error *error) {
    tiles tiles = {.count = count};
    tiles.ids = malloc(room_bytes(&tiles));
    if (tiles.ids ? decode(&tiles, data, encoding, compression, error) : fail_no_memory(error))
        return tiles.ids;
    free(tiles.ids);
    return NULL;
}
