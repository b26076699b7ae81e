/* Chains of mips from JPEGs, against a game that makes its own. */
#include "base/array.h"
#include "bench/contest.h"
#include "formats/image/image.h"
#include "protocol/texture.h"
#include "support/files.h"
#include "support/images.h"
#include "support/media.h"
#include "support/test.h"

#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum { SIDE = 1024, TILE_SIDE = SIDE / 2, JPEG_COUNT = 64, QUALITY = 90 };

static uint32_t first_side;
static bool peer_scales;

static size_t chain_bytes(size_t side) {
    return (4 * side * side - 1) / 3 * 4;
}

/* Each is four of the game's textures, side by side. */
static corpus *make_jpegs(void) {
    static uint8_t pixels[SIDE][SIDE][4];
    const corpus *game = corpus_open("openarena");
    REQUIRE(shell("mkdir jpegs").status == 0);
    for (size_t i = 0, tiles = 0; tiles < 4 * JPEG_COUNT; i++) {
        REQUIRE(i < game->count);
        const corpus_file *file = &game->files[i];
        if (strncmp(file->path, "textures/", strlen("textures/")) != 0)
            continue;
        picture tile = reference_picture(file->bytes, file->size_bytes);
        bool fits = tile.pixels && tile.width >= TILE_SIDE && tile.height >= TILE_SIDE;
        for (size_t y = 0; fits && y < TILE_SIDE; y++)
            memcpy(pixels[tiles / 2 % 2 * TILE_SIDE + y][tiles % 2 * TILE_SIDE],
                   tile.pixels + y * tile.width * 4, sizeof **pixels * TILE_SIDE);
        free(tile.pixels);
        if (fits && ++tiles % 4 == 0)
            REQUIRE(
                stbi_write_jpg(format("jpegs/%zu.jpg", tiles / 4), SIDE, SIDE, 4, pixels, QUALITY));
    }
    return corpus_of_tree("jpegs");
}

static void *make_in_game(const corpus_file *source, size_t *size_bytes) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct state = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&state);
    jpeg_mem_src(&state, source->bytes, source->size_bytes);
    jpeg_read_header(&state, TRUE);
    int side = peer_scales ? (int)first_side : SIDE;
    state.out_color_space = JCS_EXT_RGBA;
    state.scale_denom = SIDE / side;
    jpeg_start_decompress(&state);
    uint8_t *chain = malloc(chain_bytes(side)), *mip = chain;
    for (int y = 0; y < side; y++)
        jpeg_read_scanlines(&state, &(uint8_t *){chain + (size_t)y * side * 4}, 1);
    jpeg_destroy_decompress(&state);
    for (; side > 1; mip += (size_t)side * side * 4, side /= 2)
        REQUIRE(stbir_resize_uint8_generic(mip, side, side, 0, mip + (size_t)side * side * 4,
                                           side / 2, side / 2, 0, 4, 3, 0, STBIR_EDGE_CLAMP,
                                           STBIR_FILTER_BOX, STBIR_COLORSPACE_SRGB, NULL));
    *size_bytes = chain_bytes(first_side);
    return first_side == state.output_width ? chain
                                            : memmove(chain, mip + 4 - *size_bytes, *size_bytes);
}

typedef struct gathered {
    media_output output;
    buffer bytes;
} gathered;

static void gather(media_output *output) {
    REQUIRE(buffer_add(&((gathered *)output)->bytes, output->room, output->used_bytes));
}

/* The bytes that the daemon must give. The tests hold them against a reference. */
static void *make_as_daemon(const corpus_file *source, size_t *size_bytes) {
    static uint8_t room[MEDIA_OUTPUT_BYTES];
    gathered out = {.output = {.room = room, .flush = gather}};
    media_input input = media_input_of_memory(source->bytes, source->size_bytes);
    REQUIRE(image_decode_texture(&input, (recipe){.max_side = first_side}, &(asset_shape){0},
                                 &out.output, &(error){0}));
    gather(&out.output);
    *size_bytes = out.bytes.size_bytes;
    REQUIRE(*size_bytes == chain_bytes(first_side));
    return out.bytes.data;
}

static assetd_asset acquire(assetd_client *client, const char *path,
                            const assetd_request *request) {
    return assetd_acquire_texture(client, path, &(assetd_texture_options){.max_side = first_side},
                                  request);
}

static void measure(const char *name, uint32_t side, bool scales, double at_least) {
    static const corpus_decoder by_daemon = {acquire, make_as_daemon},
                                by_game = {NULL, make_in_game};
    static corpus *jpegs;
    if (!bench_wants(name))
        return;
    jpegs = jpegs ? jpegs : make_jpegs();
    first_side = side;
    peer_scales = scales;
    course course = {.form = FORM_TREE, .threads = 1, .cap_bytes = 64 * MIB};
    runner ours = {.contestant = &with_assetd, .course = course};
    runner theirs = {.contestant = &with_library, .course = course};
    ours.course.corpus = corpus_decode(jpegs, "*", &by_daemon);
    theirs.course.corpus = corpus_decode(jpegs, "*", &by_game);
    const char *text = format(
        "a chain from %u of a JPEG of %d, against libjpeg-turbo%s and stb_image_resize in the game",
        side, SIDE, scales ? " at that scale" : "");
    hold_contest(&(matchup){name, text, &ours, &theirs, at_least}, 1);
    double our_ms = series_median(&ours.cpu_ms), their_ms = series_median(&theirs.cpu_ms);
    figure(format("%s: the same by CPU time", name), their_ms / our_ms, "x",
           at_least > 0 ? AT_LEAST : NO_TARGET, at_least,
           "%.2f and %.2f ms for each JPEG, of %zu KiB", our_ms / JPEG_COUNT, their_ms / JPEG_COUNT,
           jpegs->size_bytes / JPEG_COUNT / 1024);
}

int main(void) {
    enter_scratch();
    measure("chain-whole", SIDE, false, 3);
    measure("chain-small", 128, false, 6);
    measure("chain-scaled", 128, true, 0);
    return 0;
}
