/* A 60 Hz game flies a circle over 32 by 32 cells, each with a texture of 1024 by 1024. One world
 * has the near cells in full, and one the far cells in small. The game drops what it has read. */
#include "assetd_world.h"
#include "base/array.h"
#include "base/stopwatch.h"
#include "bench/frames.h"
#include "bench/inputs.h"
#include "support/files.h"
#include "support/images.h"
#include "support/test.h"

#include <fnmatch.h>
#include <math.h>
#include <stb/stb_dxt.h>
#include <stb/stb_image_resize.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum { CELLS = 32, CELL_M = 64, SIDE = 1024, MIPS = 11, SOURCE_SIDE = 512, DDS_HEADER_WORDS = 32 };
enum { SPEED_M_S = 60, FRAME_HZ = 60, ROUTE_M = 400, PUMP_US = 200, UPLOAD_BYTES = 4 << 20 };
enum { FIRST_FLIGHT_S = 5, LOADING_ROUNDS = 3 };
#define LAP_S (2 * M_PI * ROUTE_M / SPEED_M_S)
#define SMALL_CAP_BYTES (64 * MIB)

typedef struct detail {
    const char *layer;
    uint32_t side;
    double radius_m, needed_m;
    assetd_world *world;
    bool has[CELLS][CELLS];
} detail;

static detail details[] = {{.layer = "far", .side = 128, .radius_m = 700, .needed_m = 600},
                           {.layer = "near", .side = SIDE, .radius_m = 200, .needed_m = 128}};
static detail *const far = &details[0], *const near = &details[1];

/* The cells of a diagonal have one picture, each moved down by another number of rows. */
static bool is_dds(int x, int y) {
    return (x + y) % 4 == 0;
}

static const char *path_of(int x, int y) {
    return format("%d_%d.%s", x, y, is_dds(x, y) ? "dds" : "jpg");
}

/* Fills a picture's quarters with the game's next four JPEGs of that size. */
static void make_mosaic(const corpus *game, uint32_t pixels[SIDE][SIDE]) {
    static size_t next;
    for (int quarter = 0; quarter < 4; next++) {
        const corpus_file *file = &game->files[next % game->count];
        if (fnmatch("textures/*.jpg", file->path, 0) != 0)
            continue;
        picture source = reference_picture(file->bytes, file->size_bytes);
        bool fits = source.width == SOURCE_SIDE && source.height == SOURCE_SIDE;
        for (int y = 0; fits && y < SOURCE_SIDE; y++)
            memcpy(&pixels[quarter / 2 * SOURCE_SIDE + y][quarter % 2 * SOURCE_SIDE],
                   source.pixels + y * SOURCE_SIDE * 4, SOURCE_SIDE * 4);
        quarter += fits;
        free(source.pixels);
    }
}

static void compress_chain(uint32_t pixels[SIDE][SIDE], uint64_t *blocks) {
    static uint32_t mips[2][SIDE * SIDE / 4];
    const uint32_t *mip = pixels[0];
    for (int level = 0, side = SIDE; level < MIPS; level++, side /= 2) {
        for (int at = 0, across = MAX(side / 4, 1); at < across * across; at++) {
            uint32_t texels[16];
            for (int i = 0; i < 16; i++)
                texels[i] =
                    mip[(at / across * 4 + i / 4) % side * side + (at % across * 4 + i % 4) % side];
            stb_compress_dxt_block((uint8_t *)blocks++, (uint8_t *)texels, 0, STB_DXT_NORMAL);
        }
        REQUIRE(side == 1 ||
                stbir_resize_uint8((uint8_t *)mip, side, side, 0, (uint8_t *)mips[level % 2],
                                   side / 2, side / 2, 0, 4));
        mip = mips[level % 2];
    }
}

/* Appends `rows` rows, from `turn` / CELLS of the way on and round to there again. */
static void append_rolled(buffer *out, const void *bytes, size_t rows, size_t row_bytes, int turn) {
    size_t first_bytes = rows * turn / CELLS * row_bytes;
    REQUIRE(buffer_add(out, (const char *)bytes + first_bytes, rows * row_bytes - first_bytes) &&
            buffer_add(out, bytes, first_bytes));
}

static void write_dds(const char *path, const uint64_t *blocks, int turn) {
    uint32_t header[DDS_HEADER_WORDS] = {
        0x20534444, 124,  0xa1007,   SIDE, SIDE,       SIDE * SIDE / 2,
        0,          MIPS, [19] = 32, 4,    0x31545844, [27] = 0x401008};
    buffer file = {0};
    REQUIRE(buffer_add(&file, header, sizeof header));
    for (int level = 0; level < MIPS; level++) {
        size_t across = MAX(SIDE / 4 >> level, 1);
        append_rolled(&file, blocks, across, across * sizeof *blocks, turn);
        blocks += across * across;
    }
    write_file(path, file.data, file.size_bytes);
    buffer_free(&file);
}

static void write_jpeg(const char *path, uint32_t pixels[SIDE][SIDE], int turn) {
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = jpeg.image_height = SIDE;
    jpeg.input_components = 4;
    jpeg.in_color_space = JCS_EXT_RGBX;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 85, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < SIDE; y++)
        jpeg_write_scanlines(&jpeg,
                             (JSAMPROW[]){(JSAMPROW)pixels[(y + turn * SIDE / CELLS) % SIDE]}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    REQUIRE(fclose(file) == 0);
}

static void write_textures(void) {
    static uint32_t pixels[SIDE][SIDE];
    static uint64_t blocks[SIDE * SIDE / 8];
    const corpus *game = corpus_open("openarena");
    for (int diagonal = 0; diagonal < CELLS; diagonal++) {
        make_mosaic(game, pixels);
        if (is_dds(diagonal, 0))
            compress_chain(pixels, blocks);
        for (int y = 0; y < CELLS; y++) {
            int x = (diagonal + CELLS - y) % CELLS;
            if (is_dds(x, y))
                write_dds(path_of(x, y), blocks, y);
            else
                write_jpeg(path_of(x, y), pixels, y);
        }
    }
}

static void write_manifest(const char *path) {
    json_t *cells = json_object();
    for (detail *detail = far; detail <= near; detail++)
        for (int y = 0; y < CELLS; y++)
            for (int x = 0; x < CELLS; x++)
                json_object_set_new(cells, format("%s_%d_%d", detail->layer, x, y),
                                    json_pack("{ss s[ii] s[ii] s[s]}", "layer", detail->layer,
                                              "min", x * CELL_M, y * CELL_M, "max",
                                              (x + 1) * CELL_M, (y + 1) * CELL_M, "needs",
                                              path_of(x, y)));
    json_t *manifest = json_pack("{si so}", "version", 1, "cells", cells);
    REQUIRE(json_dump_file(manifest, path, 0) == 0);
    json_decref(manifest);
}

typedef struct flight {
    assetd_client *client;
    timer calls, touching; /* in this frame */
    size_t textures, bytes, refusals, cache_reads;
    size_t lacking;                       /* frames */
    double nearest_any_m, nearest_full_m; /* that a cell without such a texture came */
    series loading_ms;
    frames frames;
} flight;

static size_t take_texture(flight *flight, const detail *detail, assetd_asset cell) {
    assetd_asset member;
    assetd_texture texture;
    require_ok(flight->client, assetd_member(flight->client, cell, 0, &(const char *){0}, &member));
    require_ok(flight->client, assetd_view_texture(flight->client, member, &texture));
    REQUIRE(texture.mips[0].width == detail->side && detail->side >> texture.mip_count == 0);
    size_t bytes = 0;
    timer_pause(&flight->calls);
    timer_run(&flight->touching);
    for (const assetd_mip *mip = texture.mips; mip < texture.mips + texture.mip_count; mip++) {
        touch_pages(mip->data, mip->size_bytes);
        bytes += mip->size_bytes;
    }
    timer_pause(&flight->touching);
    timer_run(&flight->calls);
    require_ok(flight->client, assetd_member_drop(flight->client, member));
    flight->textures++;
    flight->bytes += bytes;
    return bytes;
}

/* As in a game, the textures beyond a frame's uploads wait for the next frame. */
static void take_events(flight *flight) {
    size_t bytes = 0;
    assetd_world_event event;
    for (detail *detail = far; detail <= near; detail++)
        while (bytes < UPLOAD_BYTES && assetd_world_next_event(detail->world, &event)) {
            bool is_ready = event.kind == ASSETD_WORLD_CELL_READY;
            if (event.kind == ASSETD_WORLD_CELL_FAILED && event.status != ASSETD_NO_ROOM)
                test_fail(__FILE__, __LINE__, "%s", event.message);
            flight->refusals += event.kind == ASSETD_WORLD_CELL_FAILED;
            if (!is_ready && event.kind != ASSETD_WORLD_CELL_LEAVING)
                continue;
            assetd_blueprint cell;
            require_ok(flight->client, assetd_blueprint_read(flight->client, event.cell, &cell));
            detail->has[(int)cell.min[1] / CELL_M][(int)cell.min[0] / CELL_M] = is_ready;
            if (is_ready)
                bytes += take_texture(flight, detail, event.cell);
            else
                require_ok(flight->client, assetd_cell_confirm(detail->world, event.cell));
        }
}

static assetd_focus move_to(flight *flight, size_t frame, double speed) {
    double angle = (double)frame * SPEED_M_S / FRAME_HZ / ROUTE_M, middle = CELLS * CELL_M / 2.0;
    assetd_focus focus = {.at = {middle + ROUTE_M * cos(angle), middle + ROUTE_M * sin(angle)},
                          .velocity = {-speed * sin(angle), speed * cos(angle)}};
    for (detail *detail = far; detail <= near; detail++) {
        focus.radius = detail->radius_m;
        require_ok(flight->client, assetd_focus_set(detail->world, 0, &focus));
    }
    return focus;
}

/* How far the nearest cell is that has neither this detail nor the full one. */
static double nearest_missing_m(const detail *detail, const double at[3]) {
    double nearest_m = INFINITY;
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++)
            if (!detail->has[y][x] && !near->has[y][x])
                nearest_m =
                    MIN(nearest_m, hypot(MAX(fabs(at[0] - (x + 0.5) * CELL_M) - CELL_M / 2.0, 0),
                                         MAX(fabs(at[1] - (y + 0.5) * CELL_M) - CELL_M / 2.0, 0)));
    return nearest_m;
}

static void show_loading_screen(flight *flight) {
    move_to(flight, 0, 0);
    for (bool whole = false; !whole;) {
        whole = true;
        for (detail *detail = far; detail <= near; detail++) {
            assetd_world_info info;
            whole &= assetd_world_wait(detail->world, 8) == ASSETD_OK;
            whole &= assetd_world_read(detail->world, &info) == ASSETD_OK && !info.left_out_count;
            take_events(flight);
        }
    }
}

static void fly(flight *flight, double seconds) {
    uint64_t frame_ns = stopwatch_now_ns();
    for (size_t frame = 0; (double)frame < seconds * FRAME_HZ; frame++) {
        flight->calls = flight->touching = (timer){0};
        timer_run(&flight->calls);
        assetd_focus focus = move_to(flight, frame, SPEED_M_S);
        require_ok(flight->client, assetd_pump(flight->client, PUMP_US));
        take_events(flight);
        timer_pause(&flight->calls);
        add_frame(&flight->frames, flight->calls, flight->touching);
        double any_m = nearest_missing_m(far, focus.at), full_m = nearest_missing_m(near, focus.at);
        flight->lacking += any_m <= far->needed_m || full_m <= near->needed_m;
        flight->nearest_any_m = MIN(flight->nearest_any_m, any_m);
        flight->nearest_full_m = MIN(flight->nearest_full_m, full_m);
        await_frame(&frame_ns);
    }
}

static const char *pack;

/* Starts a daemon, and returns when the loading screen ends. */
static void take_off(flight *flight, daemon_plan plan) {
    plan.mounts = (const char *[]){pack, NULL};
    plan.manifest = "world.json";
    assetd_client *client = flight->client = launch(&plan);
    require_ok(client, assetd_set_delivery(client, ASSETD_DELIVER_TEXTURES, ASSETD_DELIVER_BYTES));
    for (detail *detail = far; detail <= near; detail++) {
        assetd_world_options options = {.layer = detail->layer, .max_side = detail->side};
        require_ok(client, assetd_world_create(client, &options, &detail->world));
        memset(detail->has, 0, sizeof detail->has);
    }
    uint64_t start_ns = stopwatch_now_ns();
    show_loading_screen(flight);
    series_add(&flight->loading_ms, ms_since(start_ns));
}

static void land(flight *flight) {
    flight->cache_reads += status_number(flight->client, "cache.reads");
    assetd_world_destroy(far->world);
    assetd_world_destroy(near->world);
    assetd_disconnect(flight->client);
}

/* The loading screens of one kind of start. */
typedef struct starts {
    flight flight;
    series cpu_ms, cache_reads;
} starts;

static void time_start(starts *starts, daemon_plan plan, double flight_s) {
    flight *flight = &starts->flight;
    take_off(flight, plan);
    series_add(&starts->cpu_ms, in_ms(daemon_cpu_ns(daemon_pid(flight->client))));
    series_add(&starts->cache_reads, (double)status_number(flight->client, "cache.reads"));
    fly(flight, flight_s);
    land(flight);
}

/* Under the default cap, nothing is evicted before it is written. */
static void fill_cache(const char *kept) {
    flight filling = {0};
    take_off(&filling, (daemon_plan){.kept_cache = kept});
    await_cache_written(filling.client);
    land(&filling);
}

static const char *starts_text(starts *starts) {
    return format("CPU %s ms in %.4g ms, %.0f from the disk cache", series_text(&starts->cpu_ms),
                  series_median(&starts->flight.loading_ms), series_median(&starts->cache_reads));
}

static void measure_loading(const char *name, size_t cap_bytes) {
    if (!bench_wants(name))
        return;
    starts off = {0}, first = {0}, second = {0}, full = {0};
    daemon_plan plan = {.cap_bytes = cap_bytes, .kept_cache = "loading"};
    for (size_t round = 0; round < bench_rounds(LOADING_ROUNDS); round++) {
        time_start(&off, (daemon_plan){.cap_bytes = cap_bytes, .no_disk_cache = true}, 0);
        time_start(&first, plan, FIRST_FLIGHT_S);
        time_start(&second, plan, 0);
        fill_cache(plan.kept_cache);
        time_start(&full, plan, 0);
        remove_tree(use_disk_cache(plan.kept_cache));
    }
    double first_ms = series_median(&first.cpu_ms);
    figure(format("%s: the second start against the first, by CPU time", name),
           first_ms / series_median(&second.cpu_ms), "x", AT_LEAST, 5, "second: %s; first: %s",
           starts_text(&second), starts_text(&first));
    figure(format("%s: a start with a full disk cache against the first, by CPU time", name),
           first_ms / series_median(&full.cpu_ms), "x", AT_LEAST, 5, "full: %s; with no cache: %s",
           starts_text(&full), starts_text(&off));
}

static void measure_flight(void) {
    flight flight = {.nearest_any_m = INFINITY, .nearest_full_m = INFINITY};
    for (size_t round = 0; round < bench_rounds(1); round++) {
        take_off(&flight, (daemon_plan){.cap_bytes = SMALL_CAP_BYTES});
        fly(&flight, LAP_S);
        land(&flight);
        remove_lap_caches();
    }
    frames *frames = &flight.frames;
    figure("flight: frames that lack full detail within 128 m, or any texture within 600 m",
           (double)flight.lacking, "frames", AT_MOST, 0,
           "of %zu; at worst, full detail reached %.0f m and any texture %.0f m; %zu textures of "
           "%zu MiB, %zu from the disk cache; %zu refusals of a cell; a loading screen of %s ms",
           frames->whole_ms.count, flight.nearest_full_m, flight.nearest_any_m, flight.textures,
           flight.bytes / MIB, flight.cache_reads, flight.refusals,
           series_text(&flight.loading_ms));
    figure("flight: our calls and the first touch per frame, p99.9 by CPU time",
           series_at(&frames->whole_cpu_ms, 0.999), "ms", AT_MOST, 0.5,
           "%s ms; at p99.9, the calls' CPU time %.3g ms, the touch's wall time %.3g ms, and "
           "both by wall time %.3g ms",
           series_text(&frames->whole_cpu_ms), series_at(&frames->calls_cpu_ms, 0.999),
           series_at(&frames->touch_ms, 0.999), series_at(&frames->whole_ms, 0.999));
}

int main(void) {
    if (!bench_wants("flight") && !bench_wants("loading-default") && !bench_wants("loading-64m"))
        return 0;
    enter_scratch();
    pack = input_pack("flight.zip", write_textures);
    map_file(pack, &(size_t){0});
    write_manifest("world.json");
    if (bench_wants("flight"))
        measure_flight();
    measure_loading("loading-default", 0);
    measure_loading("loading-64m", SMALL_CAP_BYTES);
    return 0;
}
