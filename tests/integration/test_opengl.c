/* Textures in OpenGL, on an X server of the test's own, where Mesa's llvmpipe draws. */
#include "base/array.h"
#include "base/buffer.h"
#include "protocol/texture.h"
#include "support/client_checks.h"
#include "support/launch.h"

#define GL_GLEXT_PROTOTYPES
#include <SDL.h>
#include <SDL_opengl.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { WIDTH = 960, HEIGHT = 540, PICTURES = 3, HAZE = 0xccd6eb };

/* From this row down, every ray meets the sea within 315 m. The haze is full only at 384 m. */
enum { FIRST_GROUND_ROW = 380 };

/* D-Bus, which SDL loads, leaks, and so does the GLX of Mesa 25. The leak sanitizer calls this. */
__attribute__((visibility("default"))) const char *
__lsan_default_suppressions(void) { // NOLINT(*reserved*identifier)
    return "leak:libdbus\nleak:libGLX_mesa\n";
}

static pid_t start_display(void) {
    int ready[2];
    char number[16] = "";
    REQUIRE(pipe2(ready, O_CLOEXEC) == 0);
    pid_t server =
        launch("exec Xvfb -displayfd 3 -nolisten tcp -noreset -screen 0 960x540x24", ready[1]);
    close(ready[1]);
    FILE *answer = fdopen(ready[0], "r");
    ck_assert_msg(fgets(number, sizeof number, answer), "Xvfb did not start");
    fclose(answer);
    setenv("DISPLAY", format(":%d", atoi(number)), 1);
    setenv("SDL_VIDEODRIVER", "x11", 1);
    /* TSan cannot see how Mesa's threads take turns, so it gets none. */
    setenv("LP_NUM_THREADS", "0", 1);
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    write_text("leaks", __lsan_default_suppressions());
    setenv("LSAN_OPTIONS", "suppressions=leaks", 1);
    return server;
}

static void stop_display(pid_t server) {
    kill(server, SIGTERM);
    launch_finish(server);
}

/* Flies a lap, and counts the pixels that have the sky's colour where ground must be. */
static int count_holes(const char *world, int pictures) {
    static uint8_t pixels[HEIGHT][WIDTH][3];
    pid_t server = start_display();
    shell_result run = shell("'%s' '%s' %d lap.ppm", built("examples/flyover"), world, pictures);
    ck_assert_msg(run.status == 0, "%.3000s", run.err);
    stop_display(server);
    FILE *file = fopen("lap.ppm", "r");
    int holes = 0;
    for (int i = 0; i < pictures; i++) {
        char header[32];
        REQUIRE(fgets(header, sizeof header, file) && fread(pixels, sizeof pixels, 1, file) == 1);
        ck_assert_str_eq(header, "P6 960 540 255\n");
        for (int y = FIRST_GROUND_ROW; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++)
                holes += (pixels[y][x][0] << 16 | pixels[y][x][1] << 8 | pixels[y][x][2]) == HAZE;
    }
    fclose(file);
    return holes;
}

TEST(the_flyover_shows_no_sky_where_ground_should_be) {
    enter_scratch();
    ck_assert_int_eq(count_holes(built("examples/flyover-10"), PICTURES), 0);
}

TEST(a_cell_that_the_flyover_lacks_shows_as_sky) {
    enter_scratch();
    const char *world = built("examples/flyover-10");
    REQUIRE(shell("cp -r '%s' world && sed -i /far_6_6/d world/world.json", world).status == 0);
    ck_assert_int_gt(count_holes("world", 1), 1000);
}

enum { SIDE_X = 13, SIDE_Y = 6, MIPS = 4, MOST_VK_FORMAT = 255 };

/* Its bytes are seeded, and below 64, so that no float is infinite or not a number. */
static void write_ktx2(const char *path, uint32_t vk_format) {
    asset_shape shape = {.texture = {.width = SIDE_X,
                                     .height = SIDE_Y,
                                     .vk_format = vk_format,
                                     .mip_count = MIPS,
                                     .faces = 1,
                                     .layers = 1}};
    struct {
        uint8_t magic[12];
        uint32_t vk_format, type_size, width, height, depth, layers, faces, mips, scheme, index[8];
        uint64_t levels[MIPS][3];
        uint8_t data[2048];
    } file = {"\xabKTX 20\xbb\r\n\x1a\n", vk_format, 1, SIDE_X, SIDE_Y, .faces = 1, .mips = MIPS};
    uint64_t seed = vk_format, end = file.data - file.magic;
    for (size_t i = 0; i < sizeof file.data; i++)
        file.data[i] = random_next(&seed) % 64;
    for (int mip = MIPS - 1; mip >= 0; mip--) {
        file.levels[mip][0] = end;
        end += file.levels[mip][1] = file.levels[mip][2] = texture_mip_bytes(shape, mip);
    }
    write_file(path, &file, end);
}

/* OpenGL must take each mip, and give the same bytes back. */
static void upload(const assetd_texture *texture, const char *name) {
    assetd_gl_format gl = assetd_gl_format_of(texture->vk_format);
    for (GLint level = 0; level < MIPS; level++) {
        const assetd_mip *mip = &texture->mips[level];
        GLsizei width = (GLsizei)mip->width, height = (GLsizei)mip->height;
        uint8_t back[2048] = {0};
        if (gl.is_compressed) {
            glCompressedTexImage2D(GL_TEXTURE_2D, level, gl.internal_format, width, height, 0,
                                   (GLsizei)mip->size_bytes, mip->data);
            glGetCompressedTexImage(GL_TEXTURE_2D, level, back);
        } else {
            glTexImage2D(GL_TEXTURE_2D, level, (GLint)gl.internal_format, width, height, 0,
                         gl.format, gl.type, mip->data);
            glGetTexImage(GL_TEXTURE_2D, level, gl.format, gl.type, back);
        }
        GLenum error = glGetError();
        ck_assert_msg(error == GL_NO_ERROR, "%s, mip %d: error %#x", name, level, error);
        ck_assert_msg(memcmp(back, mip->data, mip->size_bytes) == 0 && !back[mip->size_bytes],
                      "%s, mip %d: other bytes came back", name, level);
    }
    GLint encoding;
    glGetInternalformativ(GL_TEXTURE_2D, gl.internal_format, GL_COLOR_ENCODING, 1, &encoding);
    ck_assert_msg((encoding == GL_SRGB) == !!strstr(name, "SRGB"), "%s: %#x", name, encoding);
}

TEST(opengl_accepts_every_format) {
    enter_scratch();
    for (uint32_t number = 0; number <= MOST_VK_FORMAT; number++)
        if (texture_format_of(number))
            write_ktx2(format("content/%u.ktx2", number), number);
    assetd_client *client = connect_private();
    pid_t server = start_display();
    SDL_Window *window = SDL_CreateWindow("", 0, 0, 16, 16, SDL_WINDOW_OPENGL);
    ck_assert_msg(window && SDL_GL_CreateContext(window), "%s", SDL_GetError());
    glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    int count = 0;
    for (uint32_t number = 0; number <= MOST_VK_FORMAT; number++) {
        if (!texture_format_of(number))
            continue;
        assetd_asset asset = assetd_acquire_texture(client, format("%u.ktx2", number), NULL, NULL);
        assetd_texture texture;
        ck_assert_msg(assetd_wait(client, asset, -1) == ASSETD_OK, "%s", assetd_last_error(client));
        REQUIRE(assetd_view_texture(client, asset, &texture) == ASSETD_OK);
        REQUIRE(texture.vk_format == number && texture.mip_count == MIPS);
        glBindTexture(GL_TEXTURE_2D, ++count);
        upload(&texture, texture_format_of(number)->name);
    }
    ck_assert_int_ge(count, 40);
    assetd_disconnect(client);
    stop_display(server);
}
