/* walker WORLD [X Y SCREENSHOT]
 *
 * An SDL2 game that walks a Tiled world, or one map, with the arrow keys. The hero starts at 0,0,
 * and is `hero.png` in the world's folder, if there is one. Given a place, the hero runs there,
 * waits for all that is in sight, and saves the screen as a PNG. */
#include "land.h"

#include <err.h>
#include <libgen.h>
#include <limits.h>
#include <png.h>

enum { SCREEN_WIDTH = 640, SCREEN_HEIGHT = 360, SIGHT_PIXELS = 420, CHART_SCALE = 20 };
enum { FRAME_MS = 16, PUMP_US = 200, UPLOAD_BYTES_A_FRAME = 32 << 10 };
enum { WALK_PIXELS_A_FRAME = 3, RUN_PIXELS_A_FRAME = 32 };

typedef struct walker {
    textures textures;
    land land;
    texture *hero_image; /* or NULL */
    SDL_Point hero, goal;
    const char *screenshot; /* or NULL, to play with the keys */
} walker;

static void require_sdl(bool succeeded) {
    if (!succeeded)
        errx(1, "SDL: %s", SDL_GetError());
}

/* Drawing */

static void draw_hero(const walker *walker) {
    SDL_Renderer *renderer = walker->textures.renderer;
    SDL_Texture *image = walker->hero_image ? texture_ready(walker->hero_image) : NULL;
    int width = 8, height = 8;
    if (image)
        SDL_QueryTexture(image, NULL, NULL, &width, &height);
    SDL_Rect to = {(SCREEN_WIDTH - width) / 2, SCREEN_HEIGHT / 2 - height, width, height};
    SDL_SetRenderDrawColor(renderer, 255, 255, 255, 255);
    if (image)
        SDL_RenderCopy(renderer, image, NULL, &to);
    else
        SDL_RenderFillRect(renderer, &to);
}

static SDL_Rect on_chart(const walker *walker, SDL_Rect area) {
    return (SDL_Rect){area.x / CHART_SCALE - walker->hero.x / CHART_SCALE + 44,
                      area.y / CHART_SCALE - walker->hero.y / CHART_SCALE + 40,
                      area.w / CHART_SCALE - 1, area.h / CHART_SCALE - 1};
}

/* In a corner: the maps that are in memory, and the camera over them. */
static void draw_chart(const walker *walker, SDL_Rect camera) {
    SDL_Renderer *renderer = walker->textures.renderer;
    SDL_Rect panel = {6, 6, 76, 68};
    SDL_RenderSetClipRect(renderer, &panel);
    SDL_SetRenderDrawColor(renderer, 16, 22, 36, 215);
    SDL_RenderFillRect(renderer, &panel);
    SDL_SetRenderDrawColor(renderer, 120, 200, 130, 170);
    for (const map *map = walker->land.maps; map; map = map->next)
        SDL_RenderFillRect(renderer, (SDL_Rect[]){on_chart(walker, map->bounds)});
    SDL_SetRenderDrawColor(renderer, 255, 255, 255, 255);
    SDL_RenderDrawRect(renderer, (SDL_Rect[]){on_chart(walker, camera)});
    SDL_RenderSetClipRect(renderer, NULL);
}

static void draw(const walker *walker) {
    SDL_Rect camera = {walker->hero.x - SCREEN_WIDTH / 2, walker->hero.y - SCREEN_HEIGHT / 2,
                       SCREEN_WIDTH, SCREEN_HEIGHT};
    SDL_SetRenderDrawColor(walker->textures.renderer, 0, 0, 0, 255);
    SDL_RenderClear(walker->textures.renderer);
    land_draw_layers(&walker->land, false, camera);
    land_draw_props(&walker->land, camera, INT_MIN, walker->hero.y);
    draw_hero(walker);
    land_draw_props(&walker->land, camera, walker->hero.y, INT_MAX);
    land_draw_layers(&walker->land, true, camera);
    draw_chart(walker, camera);
}

static void save_screenshot(const walker *walker) {
    static char pixels[SCREEN_HEIGHT][SCREEN_WIDTH * 3];
    require_sdl(SDL_RenderReadPixels(walker->textures.renderer,
                                     &(SDL_Rect){0, 0, SCREEN_WIDTH, SCREEN_HEIGHT},
                                     SDL_PIXELFORMAT_RGB24, pixels, sizeof *pixels) == 0);
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = SCREEN_WIDTH,
                       .height = SCREEN_HEIGHT,
                       .format = PNG_FORMAT_RGB};
    if (!png_image_write_to_file(&image, walker->screenshot, 0, pixels, 0, NULL))
        errx(1, "%s: %s", walker->screenshot, image.message);
}

/* The frame */

static SDL_Point next_step(const walker *walker) {
    if (walker->screenshot)
        return (SDL_Point){
            SDL_clamp(walker->goal.x - walker->hero.x, -RUN_PIXELS_A_FRAME, RUN_PIXELS_A_FRAME),
            SDL_clamp(walker->goal.y - walker->hero.y, -RUN_PIXELS_A_FRAME, RUN_PIXELS_A_FRAME)};
    const Uint8 *held = SDL_GetKeyboardState(NULL);
    return (SDL_Point){WALK_PIXELS_A_FRAME * (held[SDL_SCANCODE_RIGHT] - held[SDL_SCANCODE_LEFT]),
                       WALK_PIXELS_A_FRAME * (held[SDL_SCANCODE_DOWN] - held[SDL_SCANCODE_UP])};
}

/* Gives true once everything in sight is ready to draw. */
static bool stream(walker *walker, SDL_Point step) {
    assetd_client *client = walker->textures.client;
    assetd_focus focus = {.at = {walker->hero.x, walker->hero.y},
                          .velocity = {step.x * 1000.0 / FRAME_MS, step.y * 1000.0 / FRAME_MS},
                          .radius = SIGHT_PIXELS};
    if (assetd_focus_set(walker->land.world, 0, &focus) != ASSETD_OK ||
        assetd_pump(client, PUMP_US) > ASSETD_PENDING)
        errx(1, "%s", assetd_last_error(client));
    land_take_events(&walker->land);
    return textures_upload(&walker->textures, UPLOAD_BYTES_A_FRAME) &&
           assetd_world_status(walker->land.world) == ASSETD_OK;
}

/* Before play begins there is no frame to protect, so the first cells load outside the budget. */
static void await_first_cells(walker *walker) {
    stream(walker, (SDL_Point){0});
    while (assetd_world_wait(walker->land.world, -1) == ASSETD_PENDING)
        land_take_events(&walker->land);
}

static bool wants_to_quit(void) {
    for (SDL_Event event; SDL_PollEvent(&event);)
        if (event.type == SDL_QUIT ||
            (event.type == SDL_KEYDOWN && event.key.keysym.sym == SDLK_ESCAPE))
            return true;
    return false;
}

static void play(walker *walker) {
    for (bool begun = false; !wants_to_quit();) {
        Uint64 due_ms = SDL_GetTicks64() + FRAME_MS;
        SDL_Point step = begun ? next_step(walker) : (SDL_Point){0};
        walker->hero.x += step.x;
        walker->hero.y += step.y;
        bool settled = stream(walker, step);
        draw(walker);
        if (walker->screenshot && begun && settled && step.x == 0 && step.y == 0) {
            save_screenshot(walker);
            return;
        }
        begun = begun || settled;
        SDL_RenderPresent(walker->textures.renderer);
        Uint64 now_ms = SDL_GetTicks64();
        SDL_Delay(now_ms < due_ms ? (Uint32)(due_ms - now_ms) : 0);
    }
}

/* Starting */

static void open_world(walker *walker, const char *file) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", file);
    const char *mounts[] = {dirname(folder), NULL}, *manifests[] = {file, NULL};
    const char *settings[] = {"memory.cap=256M", NULL};
    assetd_options options = {.mounts = mounts, .manifests = manifests, .settings = settings};
    assetd_client *client;
    if (assetd_connect(&options, &client) != ASSETD_OK ||
        assetd_set_delivery(client, ASSETD_DELIVER_DECODED, ASSETD_DELIVER_NOTHING) != ASSETD_OK ||
        assetd_set_tilemaps(client, true) != ASSETD_OK ||
        assetd_world_create(client, &(assetd_world_options){.grace_ms = 200},
                            &walker->land.world) != ASSETD_OK)
        errx(1, "%s", assetd_last_error(client));
    walker->textures.client = client;
    walker->land.textures = &walker->textures;
    if (assetd_stat(client, "hero.png", &(assetd_entry){0}) == ASSETD_OK)
        walker->hero_image = texture_take(&walker->textures, "hero.png", 0);
}

static SDL_Window *open_window(walker *walker) {
    int scale = walker->screenshot ? 1 : 2;
    require_sdl(SDL_Init(SDL_INIT_VIDEO) == 0);
    SDL_Window *window =
        SDL_CreateWindow("assetd walker", SDL_WINDOWPOS_CENTERED, SDL_WINDOWPOS_CENTERED,
                         SCREEN_WIDTH * scale, SCREEN_HEIGHT * scale, SDL_WINDOW_RESIZABLE);
    require_sdl(window);
    SDL_Renderer *renderer = walker->textures.renderer = SDL_CreateRenderer(window, -1, 0);
    require_sdl(renderer && SDL_RenderSetLogicalSize(renderer, SCREEN_WIDTH, SCREEN_HEIGHT) == 0);
    SDL_SetRenderDrawBlendMode(renderer, SDL_BLENDMODE_BLEND);
    return window;
}

static int coordinate(const char *text) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < -INT_MAX / 4 || value > INT_MAX / 4)
        errx(2, "\"%s\" is not a whole number of pixels", text);
    return (int)value;
}

int main(int argc, char **argv) {
    walker walker = {0};
    if (argc != 2 && argc != 5)
        errx(2, "usage: walker WORLD [X Y SCREENSHOT]");
    if (argc == 5) {
        walker.goal = (SDL_Point){coordinate(argv[2]), coordinate(argv[3])};
        walker.screenshot = argv[4];
    }
    open_world(&walker, argv[1]);
    SDL_Window *window = open_window(&walker);
    await_first_cells(&walker);
    play(&walker);
    printf("%d maps came and %d left; uploaded %zu bytes, at most %zu in a frame\n",
           walker.land.maps_entered, walker.land.maps_left, walker.textures.uploaded_bytes,
           walker.textures.most_bytes_in_a_frame);

    if (walker.hero_image)
        texture_drop(&walker.textures, walker.hero_image);
    land_close(&walker.land);
    assetd_disconnect(walker.textures.client);
    SDL_DestroyRenderer(walker.textures.renderer);
    SDL_DestroyWindow(window);
    SDL_Quit();
    return 0;
}
