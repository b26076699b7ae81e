/* Writes the fly-over's world into the working directory: a fjord that runs in a ring. */
#include "terrain.h"

#include <err.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum { SAMPLE_M = 2, CELL_SAMPLES = CELL_M / SAMPLE_M, GRAIN_SIDE = 1024 };

typedef struct sample {
    float height, steepness, forest, light;
    float tree; /* the height of a tree here, for its shadow */
} sample;

typedef struct colour {
    float r, g, b;
} colour;

static int cells, side;
static sample *samples;
static float grain[GRAIN_SIDE][GRAIN_SIDE]; /* the detail between the samples, from -1 to 1 */

static float mix(float a, float b, float share) {
    return a + (b - a) * share;
}

/* Rises smoothly from 0 at `from` to 1 at `to`. */
static float ramp(float from, float to, float value) {
    float t = (value - from) / (to - from);
    return t <= 0 ? 0 : t >= 1 ? 1 : t * t * (3 - 2 * t);
}

static colour blend(colour a, colour b, float share) {
    return (colour){mix(a.r, b.r, share), mix(a.g, b.g, share), mix(a.b, b.b, share)};
}

static float random_at(int x, int y) {
    uint32_t bits = (uint32_t)x * 374761393u + (uint32_t)y * 668265263u;
    bits = (bits ^ bits >> 13) * 1274126177u;
    return (float)((bits ^ bits >> 16) & 0xffff) / 65536;
}

/* Smooth, from -1 to 1. Neither argument may be negative. */
static float noise(float x, float y) {
    int i = (int)x, j = (int)y;
    float u = ramp(0, 1, x - (float)i), v = ramp(0, 1, y - (float)j);
    float below = mix(random_at(i, j), random_at(i + 1, j), u);
    return 2 * mix(below, mix(random_at(i, j + 1), random_at(i + 1, j + 1), u), v) - 1;
}

/* From 0 to about 1. Each octave is turned against the last, and is rougher on its ridges. */
static float ridges(float x, float y) {
    float sum = 0, weight = 0.55f;
    for (int octave = 0; octave < 8; octave++) {
        float ridge = 1 - fabsf(noise(x + 4000, y + 4000)), turned = 1.6f * x - 1.2f * y;
        sum += weight * ridge * ridge;
        weight *= 0.3f + 0.26f * ridge;
        y = 1.2f * x + 1.6f * y;
        x = turned;
    }
    return sum;
}

static float height_at(float x, float y) {
    float side_m = (float)(cells * CELL_M);
    float off_route = fabsf(hypotf(x - side_m / 2, y - side_m / 2) - ROUTE_SHARE * side_m);
    float inland = ramp(-10, 640, off_route + 120 * noise(x / 230, y / 230));
    return ridges(x / 520, y / 520) * mix(48, 400, inland) - mix(40, 4, inland);
}

static sample *at(int x, int y) {
    x = x < 0 ? 0 : x >= side ? side - 1 : x;
    y = y < 0 ? 0 : y >= side ? side - 1 : y;
    return &samples[y * side + x];
}

static void shape_land(void) {
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            at(x, y)->height = height_at((float)(x * SAMPLE_M), (float)(y * SAMPLE_M));
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            sample *here = at(x, y);
            float east = (at(x + 1, y)->height - at(x - 1, y)->height) / (2 * SAMPLE_M);
            float north = (at(x, y + 1)->height - at(x, y - 1)->height) / (2 * SAMPLE_M);
            here->steepness = hypotf(east, north);
            here->light = fmaxf(0, (SUN_SLOPE + east) / hypotf(1, here->steepness));
            here->forest = ramp(-0.4f, 0.2f, noise((float)x / 45, (float)y / 45)) *
                           ramp(2, 7, here->height) * ramp(150, 80, here->height) *
                           ramp(1.2f, 0.8f, here->steepness);
        }
}

/* The sun is in the west, so one pass along each row finds the shadows. */
static void cast_shadows(void) {
    for (int y = 0; y < side; y++) {
        float shadow_top = 0;
        for (int x = 0; x < side; x++) {
            sample *here = at(x, y);
            shadow_top = fmaxf(shadow_top - SUN_SLOPE * SAMPLE_M, here->height + here->tree);
            here->light *= ramp(7, 0, shadow_top - here->height);
        }
    }
}

/* Writes the objects of a cell. Each tree leans, turns and grows in its own way. */
static void plant_trees(FILE *manifest, int column, int row) {
    for (int i = 0, planted = 0, cell = row * cells + column; i < MOST_TREES; i++) {
        int x = column * CELL_SAMPLES + (int)(random_at(cell, 5 * i) * CELL_SAMPLES);
        int y = row * CELL_SAMPLES + (int)(random_at(cell, 5 * i + 1) * CELL_SAMPLES);
        float turn = random_at(cell, 5 * i + 2), size = random_at(cell, 5 * i + 3);
        if (random_at(cell, 5 * i + 4) >= at(x, y)->forest)
            continue;
        float height = mix(9, 17, size), width = mix(6, 9, size * turn);
        at(x, y)->tree = height * 0.8f;
        at(x, y - 1)->tree = at(x, y + 1)->tree = height * 0.3f;
        fprintf(manifest,
                "%s\n  {\"id\": \"%d\", \"prefab\": \"%s\", \"at\": [%d, %d, %.1f], "
                "\"rotation\": [%.0f, 0, %.0f], \"scale\": [%.1f, %.1f, %.1f]}",
                planted++ ? "," : "", i, i % 5 ? "fir" : "larch", x * SAMPLE_M, y * SAMPLE_M,
                at(x, y)->height - 1, 6 * size, 360 * turn, width, width, height);
    }
}

static FILE *create(const char *name) {
    FILE *file = fopen(name, "w");
    if (!file)
        err(1, "%s", name);
    return file;
}

static void finish(FILE *file, const char *name) {
    if (ferror(file) || fclose(file) != 0)
        err(1, "%s", name);
}

/* Each square of land is two cells, which name the same picture. */
static void write_manifest(void) {
    FILE *file = create("world.json");
    fputs("{\"version\": 1, \"prefabs\": {\n"
          " \"fir\": {\"pool\": {\"warm\": 2000, \"max\": 8000},"
          " \"components\": {\"tree\": {\"colour\": [0.16, 0.33, 0.17]}}},\n"
          " \"larch\": {\"pool\": {\"warm\": 500, \"max\": 2000},"
          " \"components\": {\"tree\": {\"colour\": [0.66, 0.5, 0.13]}}}},\n\"cells\": {",
          file);
    for (int i = 0; i < cells * cells; i++) {
        int x = i % cells, y = i / cells;
        char bounds[64];
        snprintf(bounds, sizeof bounds, "\"min\": [%d, %d], \"max\": [%d, %d]", x * CELL_M,
                 y * CELL_M, (x + 1) * CELL_M, (y + 1) * CELL_M);
        fprintf(file,
                "%s\n \"far_%d_%d\": {\"layer\": \"far\", %s,"
                " \"needs\": [\"%d_%d.jpg\", \"%d_%d.heights\"]},",
                i ? "," : "", x, y, bounds, x, y, x, y);
        fprintf(file, "\n \"near_%d_%d\": {%s, \"needs\": [\"%d_%d.jpg\"], \"objects\": [", x, y,
                bounds, x, y);
        plant_trees(file, x, y);
        fputs("]}", file);
    }
    fputs("}}\n", file);
    finish(file, "world.json");
}

static sample sample_between(sample a, sample b, float share) {
    return (sample){mix(a.height, b.height, share), mix(a.steepness, b.steepness, share),
                    mix(a.forest, b.forest, share), mix(a.light, b.light, share), 0};
}

static colour paint(sample here, float rough) {
    if (here.height < 0)
        return blend((colour){0.36f, 0.68f, 0.64f}, (colour){0.03f, 0.23f, 0.37f},
                     ramp(4, -11, here.height));
    colour land = blend((colour){0.36f, 0.52f, 0.18f}, (colour){0.6f, 0.56f, 0.27f},
                        ramp(10, 190, here.height + 60 * rough));
    land = blend(land, (colour){0.17f, 0.32f, 0.14f}, here.forest * 0.8f);
    land = blend(land, (colour){0.82f, 0.75f, 0.56f}, ramp(2.5f, 1, here.height + 2 * rough));
    land = blend(land, (colour){0.44f, 0.44f, 0.44f},
                 ramp(0.95f, 1.2f, here.steepness + 0.4f * rough + here.height / 600));
    float snow = ramp(125, 140, here.height + 40 * rough - 45 * here.steepness);
    land = blend(land, (colour){0.95f, 0.95f, 0.97f}, snow);
    float shade = 1 + 0.25f * rough * (1 - snow), sun = here.light * shade;
    return (colour){land.r * (0.48f * shade + 0.9f * sun), land.g * (0.57f * shade + 0.68f * sun),
                    land.b * (0.74f * shade + 0.36f * sun)};
}

static uint8_t byte_of(float value) {
    return value >= 1 ? 255 : (uint8_t)(value * 255);
}

/* The first and the last texel lie on the cell's edges, so that neighbours agree there. */
static void paint_row(uint8_t *out, int column, int row, int texel_y) {
    const float step = (float)CELL_SAMPLES / (TEXTURE_SIDE - 1);
    sample line[CELL_SAMPLES + 2];
    float v = (float)texel_y * step;
    for (int i = 0, y = row * CELL_SAMPLES + (int)v; i < CELL_SAMPLES + 2; i++)
        line[i] = sample_between(*at(column * CELL_SAMPLES + i, y),
                                 *at(column * CELL_SAMPLES + i, y + 1), v - floorf(v));
    const float *rough = grain[(row * (TEXTURE_SIDE - 1) + texel_y) % GRAIN_SIDE];
    for (int x = 0; x < TEXTURE_SIDE; x++) {
        int i = (int)((float)x * step);
        colour texel = paint(sample_between(line[i], line[i + 1], (float)x * step - (float)i),
                             rough[(column * (TEXTURE_SIDE - 1) + x) % GRAIN_SIDE]);
        *out++ = byte_of(texel.r);
        *out++ = byte_of(texel.g);
        *out++ = byte_of(texel.b);
    }
}

static void write_picture(int column, int row) {
    char name[32];
    snprintf(name, sizeof name, "%d_%d.jpg", column, row);
    FILE *file = create(name);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = jpeg.image_height = TEXTURE_SIDE;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 90, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < TEXTURE_SIDE; y++) {
        uint8_t texels[3 * TEXTURE_SIDE];
        paint_row(texels, column, row, y);
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){texels}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    finish(file, name);
}

static void write_heights(int column, int row) {
    enum { STRIDE = CELL_SAMPLES / (GRID - 1) };
    char name[32];
    snprintf(name, sizeof name, "%d_%d.heights", column, row);
    FILE *file = create(name);
    for (int y = 0; y <= CELL_SAMPLES; y += STRIDE)
        for (int x = 0; x <= CELL_SAMPLES; x += STRIDE)
            fwrite(&at(column * CELL_SAMPLES + x, row * CELL_SAMPLES + y)->height, sizeof(float), 1,
                   file);
    finish(file, name);
}

int main(int argc, char **argv) {
    cells = argc == 2 ? atoi(argv[1]) : 0;
    if (cells < 1 || cells > MOST_CELLS)
        errx(2, "usage: make-flyover-world CELLS, from 1 to %d along a side", MOST_CELLS);
    side = cells * CELL_SAMPLES + 1;
    if (!(samples = calloc((size_t)side * (size_t)side, sizeof *samples)))
        err(1, "the land");
    for (int y = 0; y < GRAIN_SIDE; y++)
        for (int x = 0; x < GRAIN_SIDE; x++)
            grain[y][x] = 0.4f * noise((float)x / 23, (float)y / 23) +
                          0.35f * noise((float)x / 5, (float)y / 5) + 0.5f * random_at(x, y) -
                          0.25f;
    shape_land();
    write_manifest();
    cast_shadows();
    for (int i = 0; i < cells * cells; i++) {
        write_heights(i % cells, i / cells);
        write_picture(i % cells, i / cells);
    }
    free(samples);
    return 0;
}
