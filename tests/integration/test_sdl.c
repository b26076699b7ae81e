/* assetd_sdl.h, under the real SDL 2, and as test_sdl3 under SDL 3. The walker's tests cover the
 * transparent colour. */
#define SDL_DISABLE_OLD_NAMES
#include "assetd_sdl.h"
#include "support/client_checks.h"
#include "support/images.h"
#include "support/mounts.h"
#include "support/zips.h"

#include <png.h>

#if SDL_MAJOR_VERSION >= 3
#define SDL_RWops SDL_IOStream
#define RW_SEEK_CUR SDL_IO_SEEK_CUR
#define RW_SEEK_END SDL_IO_SEEK_END
#define SDL_RWFromConstMem SDL_IOFromConstMem
#define SDL_RWsize SDL_GetIOSize
#define SDL_RWseek SDL_SeekIO
#define SDL_RWtell SDL_TellIO
#define SDL_RWread(from, out, size, count) (SDL_ReadIO(from, out, (size) * (count)) / (size))
#define SDL_RWwrite(to, bytes, size, count) SDL_WriteIO(to, bytes, (size) * (count))
#define SDL_RWclose !SDL_CloseIO
#define SDL_FillRect !SDL_FillSurfaceRect
#define SDL_RenderCopy !SDL_RenderTexture
#define SDL_FreeSurface SDL_DestroySurface
#define SDL_CreateRGBSurfaceWithFormat(flags, w, h, depth, format) SDL_CreateSurface(w, h, format)
#define FORMAT_OF(surface) ((surface)->format)
#else
#define FORMAT_OF(surface) ((surface)->format->format)
#endif

enum { WIDTH = 50, HEIGHT = 40, ROW_BYTES = WIDTH * 4 };

static picture write_image(void) {
    enter_scratch();
    png_plan plan = {.seed = 1, .width = WIDTH, .height = HEIGHT, .colour = PNG_COLOR_TYPE_RGBA};
    write_text("content/100%s.png", "no image");
    return save_image("content/a.png", make_png(plan));
}

TEST(a_stream_keeps_its_version_when_the_pack_is_replaced) {
    enter_scratch();
    zip_write_one("game.zip", (zip_item){"film", .seed = 1, .size_bytes = 2 << 20});
    zip_write_one("new.zip", (zip_item){"film", .seed = 2, .size_bytes = 2 << 20});
    test_daemon daemon = daemon_start("--mount game.zip");
    assetd_client *client = daemon_connect(&daemon);
    SDL_RWops *files[2] = {assetd_sdl_open(client, "film")};
    must_run("mv new.zip game.zip");
    daemon_reload(&daemon);
    files[1] = assetd_sdl_open(client, "film");
    for (size_t i = 0; i < 2; i++) {
        static char bytes[2 << 20];
        REQUIRE(files[i] && SDL_RWread(files[i], bytes, sizeof bytes, 1) == 1);
        REQUIRE(is_pattern(bytes, i + 1, sizeof bytes) && SDL_RWclose(files[i]) == 0);
    }
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(a_stream_acts_as_one_of_sdls_own_on_the_same_bytes) {
    enum { SIZE_BYTES = 1000 };
    enter_scratch();
    write_pattern("content/file", 1, SIZE_BYTES);
    write_text("content/empty", "");
    test_daemon daemon = daemon_start("--mount content");
    assetd_client *client = daemon_connect(&daemon);
    SDL_RWops *ours = assetd_sdl_open(client, "file");
    SDL_RWops *own = SDL_RWFromConstMem(read_file("content/file", NULL), SIZE_BYTES);
    REQUIRE(ours && SDL_RWsize(ours) == SIZE_BYTES && SDL_RWwrite(ours, "x", 1, 1) == 0);
    for (uint64_t i = 0, seed = 1; i < 300; i++) {
        char bytes[2][2 * SIZE_BYTES] = {{0}};
        Sint64 offset = (Sint64)(random_next(&seed) % 2400) - 1200;
        int whence = (int)(random_next(&seed) % 4);
        REQUIRE(SDL_RWseek(ours, offset, whence) == SDL_RWseek(own, offset, whence));
        size_t item_bytes = 1 + random_next(&seed) % (i % 2 ? 4 : sizeof *bytes);
        size_t wanted = random_next(&seed) % (sizeof *bytes / item_bytes + 1);
        REQUIRE(SDL_RWread(ours, bytes[1], item_bytes, wanted) ==
                SDL_RWread(own, bytes[0], item_bytes, wanted));
        REQUIRE(memcmp(bytes[0], bytes[1], sizeof *bytes) == 0);
        REQUIRE(SDL_RWtell(ours) == SDL_RWtell(own));
    }
    REQUIRE(SDL_RWseek(ours, INT64_MAX, RW_SEEK_END) == SIZE_BYTES);
    REQUIRE(SDL_RWseek(ours, -7, RW_SEEK_CUR) > 0 && SDL_RWread(ours, (char[9]){0}, 3, 3) == 2);
    REQUIRE(SDL_RWclose(ours) == 0 && SDL_RWclose(own) == 0);
    PUMP_UNTIL(client, daemon_number(&daemon, "memory.leased_bytes") == 0);

    REQUIRE((ours = assetd_sdl_open(client, "empty")) && SDL_RWsize(ours) == 0);
    REQUIRE(SDL_RWread(ours, (char[1]){0}, 1, 1) == 0 && SDL_RWclose(ours) == 0);
    REQUIRE(!assetd_sdl_open(client, "File"));
    REQUIRE_TEXT(SDL_GetError(), "did you mean \"file\"");
    REQUIRE(!assetd_sdl_open(client, NULL));
    REQUIRE_TEXT(SDL_GetError(), "the path");
    assetd_disconnect(client);
    daemon_stop(&daemon);
}

TEST(a_surface_borrows_the_pixels_or_has_a_copy_that_the_game_may_change) {
    picture expected = write_image();
    assetd_client *client = connect_private();
    assetd_asset asset = assetd_acquire_image(client, "a.png", NULL);
    SDL_Surface *view = assetd_sdl_view_surface(client, asset);
    SDL_Surface *copy = assetd_sdl_load_surface(client, "a.png");
    assetd_image image;
    REQUIRE(assetd_view_image(client, asset, &image) == ASSETD_OK && view->pixels == image.pixels);
    REQUIRE(copy->w == WIDTH && copy->h == HEIGHT && FORMAT_OF(copy) == SDL_PIXELFORMAT_RGBA32);
    REQUIRE(memcmp(copy->pixels, expected.pixels, picture_bytes(expected)) == 0);
    REQUIRE(SDL_FillRect(copy, NULL, 0) == 0);
    REQUIRE(memcmp(view->pixels, expected.pixels, picture_bytes(expected)) == 0);
    REQUIRE(!assetd_sdl_load_surface(client, "100%s.png"));
    REQUIRE_TEXT(SDL_GetError(), "\"100%s.png\"");
    REQUIRE(!assetd_sdl_view_surface(client, load_asset(client, "a.png")));
    SDL_FreeSurface(view);
    SDL_FreeSurface(copy);
    free(expected.pixels);
    assetd_disconnect(client);
}

TEST_CASES(two_textures_share_each_frames_budget_and_arrive_whole, 3) {
    static const size_t limits_bytes[] = {0, 7 * ROW_BYTES + 9, SIZE_MAX};
    static const int frames_needed[] = {2 * HEIGHT, 2 * HEIGHT / 7 + 1, 1};
    picture expected = write_image();
    assetd_client *client = connect_private();
    SDL_Surface *screen =
        SDL_CreateRGBSurfaceWithFormat(0, WIDTH, HEIGHT, 32, SDL_PIXELFORMAT_RGBA32);
    SDL_Renderer *renderer = SDL_CreateSoftwareRenderer(screen);
    assetd_asset asset = assetd_acquire_image(client, "a.png", NULL);
    assetd_sdl_texture textures[2] = {0}, failed = {0};
    assetd_sdl_budget budget = {limits_bytes[_i], 0};
    REQUIRE(assetd_sdl_upload(client, asset, renderer, textures, &budget) == ASSETD_PENDING);
    REQUIRE(assetd_wait(client, asset, -1) == ASSETD_OK);
    REQUIRE(assetd_sdl_upload(client, asset, NULL, &failed, &budget) == ASSETD_IO);
    int frames = 0;
    for (; !textures[1].ready; frames++) {
        budget.used_bytes = 0;
        for (assetd_sdl_texture *each = textures; each < textures + 2; each++) {
            assetd_status status = assetd_sdl_upload(client, asset, renderer, each, &budget);
            REQUIRE(status == (each->ready ? ASSETD_OK : ASSETD_PENDING));
        }
        REQUIRE(budget.used_bytes <= SDL_max(budget.limit_bytes, ROW_BYTES));
    }
    ck_assert_int_eq(frames, frames_needed[_i]);
    assetd_release(client, asset);
    for (assetd_sdl_texture *each = textures; each < textures + 2; each++) {
        REQUIRE(assetd_sdl_upload(client, asset, renderer, each, &budget) == ASSETD_OK);
        SDL_SetTextureBlendMode(each->texture, SDL_BLENDMODE_NONE);
        SDL_RenderClear(renderer);
        REQUIRE(SDL_RenderCopy(renderer, each->texture, NULL, NULL) == 0);
        SDL_RenderPresent(renderer);
        REQUIRE(memcmp(screen->pixels, expected.pixels, picture_bytes(expected)) == 0);
    }
    REQUIRE(assetd_sdl_upload(client, asset, renderer, &failed, &budget) == ASSETD_STALE);
    SDL_DestroyRenderer(renderer);
    SDL_FreeSurface(screen);
    SDL_Quit();
    free(expected.pixels);
    assetd_disconnect(client);
}
