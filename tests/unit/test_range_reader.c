/* Ranges of every kind of entry, with no daemon around them. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "files/range_reader.h"
#include "files/seek_table.h"
#include "support/faults.h"
#include "support/files.h"
#include "support/mounts.h"
#include "support/test.h"
#include "support/zips.h"

#include <stdlib.h>
#include <zstd.h>

enum { SMALL_BYTES = 300000, LARGE_BYTES = SEEK_UNSPLIT_BYTES + 300001, SEED = 5 };

static range_pool pool;
static uint8_t pattern[LARGE_BYTES];
static error failure;
static size_t work_bytes;
static range_check when;

/* Frames of 100,000 bytes, which is not the size of ours, and a table. */
static buffer make_frames(bool checksums) {
    enum { FRAME_BYTES = 100000 };
    static char frame[ZSTD_COMPRESSBOUND(FRAME_BYTES)];
    buffer packed = {0}, table = {0};
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, checksums);
    for (size_t at = 0; at < LARGE_BYTES; at += FRAME_BYTES) {
        size_t size_bytes = MIN(FRAME_BYTES, LARGE_BYTES - at);
        size_t stored_bytes = ZSTD_compress2(zstd, frame, sizeof frame, pattern + at, size_bytes);
        buffer_add(&packed, frame, stored_bytes);
        seek_table_add(&table, (uint32_t)stored_bytes, (uint32_t)size_bytes);
    }
    seek_table_finish(&table);
    REQUIRE(buffer_add(&packed, table.data, table.size_bytes));
    buffer_free(&table);
    ZSTD_freeCCtx(zstd);
    return packed;
}

static entry find(const char *mount) {
    entry found;
    REQUIRE(catalog_find(LOOKUP(mounted((catalog_options){0}, mount)), "a", &found, &failure));
    found.path = "a";
    return found;
}

static entry zipped(zip_item item) {
    item.name = "a";
    item.bytes = pattern;
    item.local_extra_bytes = 200;
    zip_write_one("a.zip", item);
    return find("a.zip");
}

/* `flipped` counts back from the end of the stored bytes, or is 0. */
static entry framed(size_t flipped, bool checksums) {
    buffer packed = make_frames(checksums);
    if (flipped)
        packed.data[packed.size_bytes - flipped] ^= 1;
    entry made = zipped((zip_item){.size_bytes = LARGE_BYTES,
                                   .method = AS_ZSTD,
                                   .packed = packed.data,
                                   .packed_bytes = packed.size_bytes});
    buffer_free(&packed);
    return made;
}

static void begin(void) {
    enter_scratch();
    fill_pattern(pattern, SEED, sizeof pattern);
}

enum { LOOSE, FRAMES, STORED, DEFLATED, ONE_FRAME, SMALL_STORED, SMALL_DEFLATED, KINDS };

static entry entry_of_kind(int kind) {
    static const unsigned methods[KINDS] = {
        [DEFLATED] = AS_DEFLATE, [ONE_FRAME] = AS_ZSTD, [SMALL_DEFLATED] = AS_DEFLATE};
    if (kind == LOOSE) {
        write_file("folder/a", pattern, LARGE_BYTES);
        return find("folder");
    }
    return kind == FRAMES
               ? framed(0, true)
               : zipped((zip_item){.size_bytes = kind < SMALL_STORED ? LARGE_BYTES : SMALL_BYTES,
                                   .method = methods[kind]});
}

/* A range that is read must be right, and with CHECK_FIRST so must the start of one that fails. */
static bool read_range(const entry *entry, size_t offset, size_t size_bytes, size_t room_bytes) {
    buffer bytes = {0};
    bool done = read_range_in_slices(&pool, entry, offset, size_bytes, when, room_bytes, &bytes,
                                     &work_bytes, &failure);
    if ((done || when == CHECK_FIRST) && bytes.size_bytes > 0)
        REQUIRE(memcmp(bytes.data, pattern + offset, bytes.size_bytes) == 0);
    buffer_free(&bytes);
    return done;
}

TEST_CASES(any_range_in_any_slices_has_the_files_bytes, 2 * KINDS) {
    begin();
    when = _i < KINDS ? CHECK_BY_END : CHECK_FIRST;
    entry entry = entry_of_kind(_i % KINDS);
    size_t whole = entry.size_bytes;
    uint64_t state = 1;
    for (int round = 0; round < 40; round++) {
        size_t edges[] = {0,
                          1,
                          99999,
                          100000,
                          131072,
                          200000,
                          whole - 1,
                          whole,
                          random_next(&state) % whole,
                          random_next(&state) % whole};
        size_t a = edges[random_next(&state) % COUNT_OF(edges)],
               b = edges[random_next(&state) % COUNT_OF(edges)];
        REQUIRE(read_range(&entry, MIN(a, b), MAX(a, b) - MIN(a, b),
                           1000 + random_next(&state) % 300000));
    }
    range_pool_clear(&pool);
}

TEST_CASES(a_short_range_reads_little_where_the_entry_allows_that, 3) {
    begin();
    entry entry = entry_of_kind(_i);
    ck_assert(read_range(&entry, 5, 5, 4096));
    ck_assert_uint_le(work_bytes, _i == STORED ? LARGE_BYTES + 100 : 101000);
    ck_assert(read_range(&entry, LARGE_BYTES - 140000, 4096, 4096));
    ck_assert_uint_le(work_bytes, _i == FRAMES ? 101000 : 4200);
    range_pool_clear(&pool);
}

TEST_CASES(two_streams_in_an_entry_that_only_goes_forward_each_read_it_once, 2) {
    begin();
    entry entry = entry_of_kind(DEFLATED + _i);
    REQUIRE(read_range(&entry, 0, 1, 1));
    size_t total_bytes = 0, chunk_bytes = 50000, lead_bytes = 10 * chunk_bytes;
    for (size_t at = 0; at + lead_bytes + chunk_bytes <= LARGE_BYTES; at += chunk_bytes) {
        for (size_t stream = 0; stream < 2; stream++, total_bytes += work_bytes)
            REQUIRE(read_range(&entry, at + (1 - stream) * lead_bytes, chunk_bytes, chunk_bytes));
    }
    ck_assert_uint_le(total_bytes, 2 * LARGE_BYTES);
    range_pool_clear(&pool);
}

/* Stream N starts at N * 500, the last first, so none finds a reader before it. */
static void start_streams(const entry *entry, size_t count) {
    for (size_t stream = count; stream-- > 0;)
        REQUIRE(read_range(entry, stream * 500, 50, 4096) &&
                read_range(entry, stream * 500 + 50, 50, 4096));
}

TEST(each_of_512_streams_goes_on_from_its_own_place) {
    begin();
    entry entry = entry_of_kind(DEFLATED);
    start_streams(&entry, 512);
    for (size_t at = 100; at < 400; at += 100)
        for (size_t stream = 0; stream < 512; stream++)
            REQUIRE(read_range(&entry, stream * 500 + at, 100, 4096) && work_bytes == 100);
    ck_assert_uint_eq(pool.count, 512);
    range_pool_trim(&pool, 0);
    ck_assert_uint_eq(pool.count, 512);
    range_pool_trim(&pool, NEVER_NS);
    ck_assert_uint_eq(pool.count, 32);
    range_pool_clear(&pool);
}

TEST_CASES(the_pool_keeps_to_its_bound_and_a_parked_reader_reads_on_to_the_crc, 2) {
    begin();
    entry entry = entry_of_kind(DEFLATED + _i);
    size_t count = _i ? 100 : 1000;
    start_streams(&entry, count);
    ck_assert(pool.heap_bytes <= RANGE_POOL_BYTES && pool.count < count);
    ck_assert_uint_gt(pool.count, _i ? 32 : 800);
    size_t at = 500 * pool.count;
    ck_assert(read_range(&entry, at, LARGE_BYTES - at, 100000));
    ck_assert_uint_lt(work_bytes, LARGE_BYTES - at + 1000);
    range_pool_clear(&pool);
}

TEST(a_damaged_frame_fails_its_own_ranges_and_no_others) {
    begin();
    entry entry = framed(1000, true);
    ck_assert(read_range(&entry, 600000, 10, 4096));
    ck_assert(!read_range(&entry, 1300000, 10, 4096) && failure.status == ASSETD_DAMAGED);
    REQUIRE_TEXT(failure.text, "a.zip: \"a\": is damaged");
    range_pool_clear(&pool);
}

TEST_CASES(no_byte_of_a_damaged_frame_comes_out_with_or_without_checksums, 2) {
    begin();
    when = CHECK_FIRST;
    for (size_t flipped = 200000; flipped < 200008; flipped++) {
        entry entry = framed(flipped, _i);
        read_range(&entry, 1, LARGE_BYTES - 1, 4096);
        range_pool_clear(&pool);
    }
    REQUIRE_TEXT(failure.text, "is damaged");
}

TEST(readers_share_one_pass_in_slices_and_any_of_them_may_leave) {
    begin();
    entry entry = entry_of_kind(STORED);
    range_reader *readers[3];
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = range_reader_open(&pool, &entry, i, 1, when);
    size_t total_bytes = 0, made_bytes = 0;
    uint8_t byte;
    for (size_t turn = 0; made_bytes == 0; turn++, total_bytes += work_bytes) {
        if (turn == 4)
            range_reader_close(readers[0]);
        size_t i = turn < 4 ? turn % 3 : 1 + turn % 2;
        REQUIRE(range_reader_slice(readers[i], &byte, 1, true, &made_bytes, &work_bytes,
                                   &failure) != READER_FAILED);
        REQUIRE(work_bytes < SEEK_FRAME_BYTES + 100 && (made_bytes == 0 || byte == pattern[i]));
    }
    ck_assert(total_bytes >= LARGE_BYTES && total_bytes < LARGE_BYTES + 1000);
    range_reader_close(readers[1]);
    range_reader_close(readers[2]);
    range_pool_clear(&pool);
}

TEST(a_trim_frees_only_the_readers_that_remember_no_position) {
    begin();
    entry entry = zipped((zip_item){.size_bytes = LARGE_BYTES, .method = AS_DEFLATE});
    REQUIRE(read_range(&entry, 600000, 5, 4096));
    range_reader_close(range_reader_open(&pool, &entry, 0, 0, when));
    ck_assert_uint_eq(pool.count, 2);
    range_pool_trim(&pool, NEVER_NS);
    ck_assert_uint_eq(pool.count, 1);
    REQUIRE(read_range(&entry, LARGE_BYTES - 5, 5, 4096));
    range_pool_trim(&pool, NEVER_NS);
    ck_assert_uint_eq(pool.count + pool.heap_bytes, 0);
}

TEST(a_damaged_table_never_gives_other_bytes) {
    begin();
    static const size_t places[] = {1, 5, 9, 12, 13, 17, 61, 65};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        entry entry = framed(places[i], true);
        REQUIRE(read_range(&entry, 1250000, 70000, 65536));
    }
    range_pool_clear(&pool);
}

TEST(a_wrong_crc_shows_in_any_range) {
    begin();
    entry entry = zipped((zip_item){.size_bytes = SMALL_BYTES, .crc_error = 1});
    ck_assert(!read_range(&entry, 5, 5, 4096) && strstr(failure.text, "CRC"));
    entry = zipped((zip_item){.size_bytes = LARGE_BYTES, .method = AS_DEFLATE, .crc_error = 1});
    ck_assert(!read_range(&entry, 5, 5, 4096) && strstr(failure.text, "CRC"));
    ck_assert(!read_range(&entry, 9, 5, 4096) && strstr(failure.text, "CRC") && work_bytes == 0);
    entry = zipped((zip_item){.size_bytes = LARGE_BYTES, .encrypted = true});
    ck_assert(!read_range(&entry, 5, 0, 4096) && failure.status == ASSETD_UNSUPPORTED);
    range_pool_clear(&pool);
}

TEST_CASES(any_allocation_or_read_may_fail, 2 * FAULT_KINDS) {
    begin();
    entry entry = framed(0, _i < FAULT_KINDS);
    for (uint64_t nth = 1;; nth++) {
        faults_arm(_i % FAULT_KINDS, nth);
        bool done = read_range(&entry, 199000, 2000, 4096);
        bool came = faults_disarm(_i % FAULT_KINDS);
        REQUIRE(done ||
                (came && (failure.status == ASSETD_NO_MEMORY || failure.status == ASSETD_IO)));
        range_pool_clear(&pool);
        if (!came)
            break;
    }
}
