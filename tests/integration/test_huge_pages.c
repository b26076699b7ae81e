/* Huge pages, where the system has them, and the cap either way. */
#include "base/sparse_map.h"
#include "support/client_checks.h"
#include "support/loading.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COLLAPSE = 25, LARGE_BYTES = 15 * MIB };

static test_daemon served;
static assetd_client *client;

static void serve(const char *settings) {
    served = daemon_start("--mount content --set budget.workers=2 %s", settings);
    client = daemon_connect(&served);
}

static int64_t memory(const char *name) {
    return daemon_number(&served, format("memory.%s", name));
}

static void finish(void) {
    assetd_disconnect(client);
    daemon_stop(&served);
}

/* A system that is short of huge pages can refuse any one of them, so this asks for many. */
static bool system_has_huge_pages(void) {
    size_t size_bytes = 8 * (size_t)HUGE_PAGE_BYTES;
    int file = memfd_create("probe", 0);
    REQUIRE(ftruncate(file, (off_t)size_bytes) == 0);
    char *base = map_sparse(size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    for (size_t at = 0; at < size_bytes; at += HUGE_PAGE_BYTES)
        base[at] = 1;
    bool has = getpagesize() == 4096 && madvise(base, size_bytes, COLLAPSE) == 0;
    munmap(base, size_bytes);
    close(file);
    return has;
}

static long mapped_huge_kib(assetd_asset asset) {
    const void *bytes;
    size_t size_bytes;
    REQUIRE(assetd_view(client, asset, &bytes, &size_bytes) == ASSETD_OK);
    return strtol(strchr(mapping_line(bytes, "ShmemPmdMapped"), ':') + 1, NULL, 10);
}

TEST_CASES(a_game_maps_a_large_asset_by_huge_pages_with_a_budget_or_without, 2) {
    enter_scratch();
    write_numbered(0, 1, LARGE_BYTES);
    serve(_i ? "" : "--set budget.load_ms=off");
    assetd_asset asset = acquire_numbered(client, 0, NULL);
    require_pattern(client, asset, 0, LARGE_BYTES);
    REQUIRE(memory("committed_bytes") == LARGE_BYTES + getpagesize());
    REQUIRE(memory("huge_bytes") > 0 || !system_has_huge_pages());
    REQUIRE(memory("huge_bytes") == mapped_huge_kib(asset) * KIB);
    finish();
}

TEST(the_setting_turns_huge_pages_off) {
    enter_scratch();
    write_numbered(0, 1, LARGE_BYTES);
    serve("--set memory.huge_pages=off");
    assetd_asset asset = acquire_numbered(client, 0, NULL);
    require_pattern(client, asset, 0, LARGE_BYTES);
    REQUIRE(memory("huge_bytes") == 0 && mapped_huge_kib(asset) == 0);
    finish();
}

TEST(a_block_that_a_game_already_reads_is_not_collapsed) {
    enter_scratch();
    write_numbered(0, 1, MIB);
    write_numbered(1, 1, MIB + MIB / 2);
    serve("");
    require_pattern(client, acquire_numbered(client, 0, NULL), 0, MIB);
    REQUIRE(memory("committed_bytes") == MIB + getpagesize());
    require_pattern(client, acquire_numbered(client, 1, NULL), 1, MIB + MIB / 2);
    REQUIRE(memory("huge_bytes") == 0 && memory("collapse_ns") == 0);
    finish();
}

TEST_CASES(loads_that_are_cancelled_and_evicted_leave_no_page_over_the_cap, 2) {
    enum { FILES = 8, CAP_BYTES = 12 * MIB };
    enter_scratch();
    size_t sizes[FILES];
    uint64_t seed = 1 + (uint64_t)_i;
    for (int i = 0; i < FILES; i++)
        write_numbered(i, 1, sizes[i] = 2 * (size_t)MIB + random_next(&seed) % (3 * (size_t)MIB));
    serve(format("--set memory.cap=%d --set memory.spare_ms=0 --set budget.load_ms=%s", CAP_BYTES,
                 _i ? "8" : "off"));
    for (int round = 0; round < 2 * FILES; round++) {
        int kept = round % FILES, dropped = (round * 3 + 1) % FILES;
        assetd_asset cancelled = acquire_numbered(client, dropped, NULL);
        catch_up(client);
        assetd_release(client, cancelled);
        assetd_asset asset = acquire_numbered(client, kept, NULL);
        require_pattern(client, asset, (uint64_t)kept, sizes[kept]);
        REQUIRE(memory("committed_bytes") <= CAP_BYTES);
        assetd_release(client, asset);
    }
    PUMP_UNTIL(client, memory("leased_bytes") == 0 && memory("spare_bytes") == 0 &&
                           memory("committed_bytes") <=
                               memory("cached_bytes") + 2 * memory("assets") * getpagesize());
    finish();
}

/* A pipe keeps a grip on the pages that are spliced into it, and the kernel then cannot free a part
 * of their huge page. */
TEST(a_game_that_pins_a_huge_page_does_not_stop_loads) {
    enum { CAP_BYTES = 8 * MIB };
    enter_scratch();
    write_numbered(0, 1, 6 * (size_t)MIB);
    write_numbered(1, 1, 7 * (size_t)MIB);
    write_numbered(2, 1, 1);
    serve(format("--set memory.cap=%d --set budget.load_ms=off", CAP_BYTES));
    assetd_asset pinned = load_asset(client, "0");
    load_asset(client, "2");
    struct iovec page = {.iov_len = 1};
    size_t size_bytes;
    REQUIRE(assetd_view(client, pinned, (const void **)&page.iov_base, &size_bytes) == ASSETD_OK);
    int ends[2];
    REQUIRE(pipe(ends) == 0 && vmsplice(ends[1], &page, 1, 0) == 1);
    assetd_release(client, pinned);
    require_pattern(client, acquire_numbered(client, 1, NULL), 1, 7 * (size_t)MIB);
    close(ends[0]);
    close(ends[1]);
    PUMP_UNTIL(client, memory("committed_bytes") <= CAP_BYTES);
    finish();
}
