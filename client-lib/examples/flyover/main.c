/* Flies over a land that is more than fifty times the daemon's memory cap.
 *
 *     flyover WORLD                  the arrow keys climb, sink and look around
 *     flyover WORLD COUNT FILE       writes COUNT pictures of one lap to a PPM file
 *
 * streaming.c has all the calls that load the land. */
#include "draw.h"
#include "streaming.h"

#include <SDL.h>
#include <SDL_opengl.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 960, HEIGHT = 540, SPEED_M_S = 60, LOWEST_M = 90, HIGHEST_M = 400 };

static SDL_Window *window;
static assetd_scene *scene;
static float side_m, altitude_m = LOWEST_M, glance_degrees;

static int count_columns(assetd_client *client) {
    for (int count = 0;; count++) {
        char name[32];
        snprintf(name, sizeof name, "far_%d_0", count);
        if (assetd_find_cell(client, name) != ASSETD_OK)
            return count;
    }
}

/* Moves the camera and the focus to where the flight is at that time. */
static camera fly_to(float seconds) {
    float radius = ROUTE_SHARE * side_m, angle = seconds * SPEED_M_S / radius;
    camera camera = {
        .at = {side_m / 2 + radius * cosf(angle), side_m / 2 + radius * sinf(angle), altitude_m},
        .heading_degrees = angle * 180 / (float)M_PI + 110 + glance_degrees,
        .seconds = seconds,
        .near_m = 0.13f * side_m,
        .far_m = side_m / 2 - radius};
    assetd_focus focus = {.at = {camera.at[0], camera.at[1]},
                          .velocity = {-SPEED_M_S * sinf(angle), SPEED_M_S * cosf(angle)}};
    /* A second of flight to spare, so that nothing arrives in plain sight. */
    streaming_follow(focus, camera.near_m + SPEED_M_S, camera.far_m + SPEED_M_S);
    return camera;
}

static void play(void) {
    const Uint8 *keys = SDL_GetKeyboardState(NULL);
    fly_to(0);
    while (!streaming_wait() && !SDL_QuitRequested())
        continue;
    Uint64 last_ms = SDL_GetTicks64();
    for (float seconds = 0; !SDL_QuitRequested() && !keys[SDL_SCANCODE_ESCAPE];) {
        SDL_FlushEvents(SDL_QUIT + 1, SDL_LASTEVENT);
        Uint64 now_ms = SDL_GetTicks64();
        float step = fminf((float)(now_ms - last_ms) / 1000, 0.1f);
        last_ms = now_ms;
        seconds += step;
        altitude_m += 100 * step * (float)(keys[SDL_SCANCODE_UP] - keys[SDL_SCANCODE_DOWN]);
        altitude_m = SDL_clamp(altitude_m, LOWEST_M, HIGHEST_M);
        glance_degrees += 60 * step * (float)(keys[SDL_SCANCODE_LEFT] - keys[SDL_SCANCODE_RIGHT]);
        camera camera = fly_to(seconds);
        streaming_frame();
        assetd_frame(scene, (uint64_t)(step * 1e9));
        int width, height;
        SDL_GL_GetDrawableSize(window, &width, &height);
        draw(&camera, width, height);
        SDL_GL_SwapWindow(window);
    }
}

/* Each picture waits for its land, so it is the same on any machine. */
static void photograph(int count, const char *path) {
    static uint8_t pixels[HEIGHT][WIDTH][3];
    float lap_seconds = 2 * (float)M_PI * ROUTE_SHARE * side_m / SPEED_M_S;
    FILE *file = fopen(path, "w");
    for (int i = 0; file && i < count; i++) {
        camera camera = fly_to(lap_seconds * (float)i / (float)count);
        while (!streaming_wait())
            continue;
        draw(&camera, WIDTH, HEIGHT);
        glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGB, GL_UNSIGNED_BYTE, pixels);
        fprintf(file, "P6 %d %d 255\n", WIDTH, HEIGHT);
        for (int y = HEIGHT - 1; y >= 0; y--)
            fwrite(pixels[y], sizeof pixels[y], 1, file);
    }
    if (!file || ferror(file) || fclose(file) != 0)
        err(1, "%s", path);
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 4)
        errx(2, "usage: flyover WORLD [COUNT FILE.ppm]");
    assetd_options options = {.mounts = (const char *[]){argv[1], NULL},
                              .manifests = (const char *[]){"world.json", NULL},
                              .settings = (const char *[]){"memory.cap=6M", NULL}};
    assetd_client *client;
    if (assetd_connect(&options, &client) || assetd_scene_create(client, NULL, &scene))
        errx(1, "%s", assetd_last_error(client));
    side_m = (float)(count_columns(client) * CELL_M);

    if (SDL_Init(SDL_INIT_VIDEO) != 0)
        errx(1, "no display: %s", SDL_GetError());
    SDL_GL_SetAttribute(SDL_GL_DEPTH_SIZE, 24);
    window = SDL_CreateWindow("assetd fly-over", SDL_WINDOWPOS_CENTERED, SDL_WINDOWPOS_CENTERED,
                              WIDTH, HEIGHT, SDL_WINDOW_OPENGL | SDL_WINDOW_RESIZABLE);
    if (!window || !SDL_GL_CreateContext(window))
        errx(1, "no window with OpenGL: %s", SDL_GetError());
    SDL_GL_SetSwapInterval(1);
    if (draw_start(scene) != ASSETD_OK)
        errx(1, "%s", assetd_last_error(client));

    streaming_start(client);
    if (argc == 4)
        photograph(atoi(argv[2]), argv[3]);
    else
        play();
    streaming_stop();
    assetd_scene_destroy(scene);
    assetd_disconnect(client);
    return 0;
}
