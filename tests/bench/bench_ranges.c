/* The wait for 4 KiB from the middle of a 1 GiB file, against the wait for a 4 KiB asset. In an
 * ordinary zip the first range checks the entry, so it is timed against one pass over that. */
#include "base/stopwatch.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <fcntl.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <unistd.h>

enum { FILE_MIB = 1024, MIDDLE_MIB = 64, ASKED_BYTES = 4096, WAITS = 500, FIRST_WAITS = 5 };

/* Each MiB of the long file is the pattern whose seed is its number. */
static void write_folder(const char *folder) {
    static char block[MIB];
    for (size_t i = 0; i < WAITS; i++)
        write_pattern(format("%s/small/%zu", folder, i), FILE_MIB + i, ASKED_BYTES);
    FILE *file = fopen(format("%s/long", folder), "w");
    for (size_t i = 0; i < FILE_MIB; i++) {
        fill_pattern(block, i, sizeof block);
        REQUIRE(file && fwrite(block, sizeof block, 1, file) == 1);
    }
    REQUIRE(fclose(file) == 0);
}

static const char *make_inputs(void) {
    const char *inputs = built("bench-inputs/ranges");
    if (access(format("%s/pack.zip", inputs), F_OK) != 0) {
        write_folder(format("%s/folder", inputs));
        REQUIRE(shell("cd '%s/folder' && zip -qr0 ../stored.zip . && assetctl pack ../pack.zip . "
                      "&& sync -f .",
                      inputs)
                    .status == 0);
    }
    return inputs;
}

static double time_wait_us(assetd_client *client, assetd_asset asset, uint64_t start_ns,
                           const void *expected) {
    require_ok(client, assetd_wait(client, asset, -1));
    double waited_us = 1000 * ms_since(start_ns);
    const void *bytes;
    size_t size_bytes;
    require_ok(client, assetd_view(client, asset, &bytes, &size_bytes));
    REQUIRE(size_bytes == ASKED_BYTES && memcmp(bytes, expected, ASKED_BYTES) == 0);
    assetd_release(client, asset);
    return waited_us;
}

/* Steps of over 128 KiB, so that no two ranges are in one frame of the pack. */
static size_t offset_of(size_t wait) {
    return (FILE_MIB - MIDDLE_MIB) / 2 * MIB + wait * 33 * ASKED_BYTES;
}

/* Made beforehand: a pause between waits would let the daemon's threads sleep deeply, and the cost
 * of waking them would hide the difference. */
static char expected_ranges[WAITS][ASKED_BYTES], expected_assets[WAITS][ASKED_BYTES];

static void make_expected(void) {
    static char block[MIB];
    for (size_t i = 0; i < WAITS; i++) {
        fill_pattern(block, offset_of(i) / MIB, MIB);
        memcpy(expected_ranges[i], block + offset_of(i) % MIB, ASKED_BYTES);
        fill_pattern(expected_assets[i], FILE_MIB + i, ASKED_BYTES);
    }
}

/* The least that a check can do: read the bytes, and take their CRC. */
static double time_pass_ms(const char *zip) {
    static uint8_t block[128 << 10];
    uint64_t start_ns = stopwatch_now_ns();
    int file = open(zip, O_RDONLY);
    for (size_t at = 0, crc = 0; at < (size_t)FILE_MIB * MIB; at += sizeof block) {
        REQUIRE(read(file, block, sizeof block) == sizeof block);
        crc = crc32_gzip_refl((uint32_t)crc, block, sizeof block);
    }
    close(file);
    return ms_since(start_ns);
}

/* Only the first range of each daemon is checked. */
static void measure_first(const char *name, const char *zip) {
    if (!bench_wants(name))
        return;
    time_pass_ms(zip);
    series range_ms = {0}, pass_ms = {0};
    for (size_t i = 0; i < FIRST_WAITS; i++) {
        assetd_client *client =
            launch(&(daemon_plan){.mounts = (const char *[]){zip, NULL}, .cap_bytes = 32 * MIB});
        uint64_t start_ns = stopwatch_now_ns();
        assetd_asset asked = assetd_acquire_range(client, "long", offset_of(i), ASKED_BYTES, NULL);
        series_add(&range_ms, time_wait_us(client, asked, start_ns, expected_ranges[i]) / 1000);
        assetd_disconnect(client);
        series_add(&pass_ms, time_pass_ms(zip));
    }
    figure(format("%s: the first 4 KiB of a 1 GiB entry, against one pass over it", name),
           series_median(&range_ms) / series_median(&pass_ms), "x", AT_MOST, 1.25,
           "%s ms against %s ms", series_text(&range_ms), series_text(&pass_ms));
}

static void measure(const char *name, const char *mount) {
    if (!bench_wants(name))
        return;
    REQUIRE(shell("find '%s' -type f -exec cat {} + >/dev/null", mount).status == 0);
    assetd_client *client =
        launch(&(daemon_plan){.mounts = (const char *[]){mount, NULL}, .cap_bytes = 32 * MIB});
    series range_us = {0}, asset_us = {0};
    for (size_t i = 0; i < WAITS; i++) {
        const char *path = format("small/%zu", i);
        uint64_t start_ns = stopwatch_now_ns();
        assetd_asset asked = assetd_acquire_range(client, "long", offset_of(i), ASKED_BYTES, NULL);
        series_add(&range_us, time_wait_us(client, asked, start_ns, expected_ranges[i]));
        start_ns = stopwatch_now_ns();
        asked = assetd_acquire(client, path, NULL);
        series_add(&asset_us, time_wait_us(client, asked, start_ns, expected_assets[i]));
    }
    REQUIRE(status_number(client, "loads") == 2 * WAITS);
    figure(format("%s: 4 KiB of a 1 GiB file, against a 4 KiB asset", name),
           series_median(&range_us) / series_median(&asset_us), "x", AT_MOST, 5,
           "%s us against %s us", series_text(&range_us), series_text(&asset_us));
    assetd_disconnect(client);
}

int main(void) {
    const char *inputs = make_inputs();
    make_expected();
    measure("range-folder", format("%s/folder", inputs));
    measure_first("range-first", format("%s/stored.zip", inputs));
    measure("range-stored", format("%s/stored.zip", inputs));
    measure("range-pack", format("%s/pack.zip", inputs));
    return 0;
}
