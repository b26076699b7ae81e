/* DDS and KTX2 files, from nvcompress and from their specifications, in every kind of mount. */
#include "base/array.h"
#include "support/client_checks.h"
#include "support/loading.h"
#include "support/mounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

typedef enum file_kind { OLD_DDS, NEW_DDS, KTX2, KTX2_ZSTD } file_kind;

typedef struct plan {
    file_kind kind;
    uint32_t vk_format, block_side, block_bytes;
    uint32_t width, height, mip_count, faces, layers;
    uint32_t dds_format; /* four letters, or DXGI's number */
} plan;

#define CODE(text) ((text)[0] | (text)[1] << 8 | (text)[2] << 16 | (uint32_t)(text)[3] << 24)

static plan bc1_file(file_kind kind, uint32_t side, uint32_t mip_count, uint32_t faces) {
    return (plan){kind, 134,       4,     8, side,
                  side, mip_count, faces, 1, kind == OLD_DDS ? CODE("DXT1") : 72};
}

static test_daemon server;
static assetd_client *client;

static void serve(const char *arguments) {
    server = daemon_start("%s", arguments);
    client = daemon_connect(&server);
}

static void stop(void) {
    assetd_disconnect(client);
    daemon_stop(&server);
}

static uint32_t side_at(uint32_t side, uint32_t mip) {
    return MAX(side >> mip, 1);
}

static size_t face_bytes(plan plan, uint32_t mip) {
    return (size_t)howmany(side_at(plan.width, mip), plan.block_side) *
           howmany(side_at(plan.height, mip), plan.block_side) * plan.block_bytes;
}

/* Where a mip starts in the whole texture. */
static size_t mip_offset(plan plan, uint32_t mip) {
    size_t offset = 0;
    for (uint32_t i = 0; i < mip; i++)
        offset += face_bytes(plan, i) * plan.faces * plan.layers;
    return offset;
}

static void put_32(buffer *file, size_t at, uint32_t number) {
    memcpy(file->data + at, &number, sizeof number);
}

static buffer make_dds(plan plan, const char *texture) {
    bool is_new = plan.kind == NEW_DDS, is_cube = plan.faces == 6;
    uint32_t header[37] = {CODE("DDS "),
                           124,
                           0x21007,
                           plan.height,
                           plan.width,
                           [7] = plan.mip_count,
                           [19] = 32,
                           4,
                           is_new ? CODE("DX10") : plan.dds_format,
                           [27] = 0x401008,
                           is_cube ? 0xfe00 : 0,
                           [32] = plan.dds_format,
                           3,
                           is_cube ? 4 : 0,
                           plan.layers};
    buffer file = {0};
    buffer_add(&file, header, is_new ? 148 : 128);
    for (size_t face = 0; face < (size_t)plan.faces * plan.layers; face++)
        for (uint32_t mip = 0; mip < plan.mip_count; mip++)
            buffer_add(&file, texture + mip_offset(plan, mip) + face * face_bytes(plan, mip),
                       face_bytes(plan, mip));
    return file;
}

/* Its data format descriptor is empty, since assetd does not read that. */
static buffer make_ktx2(plan plan, const char *texture) {
    static const char zeros[512];
    uint32_t header[17] = {plan.vk_format,
                           1,
                           plan.width,
                           plan.height,
                           0,
                           plan.layers > 1 ? plan.layers : 0,
                           plan.faces,
                           plan.mip_count,
                           plan.kind == KTX2_ZSTD ? 2 : 0,
                           80 + 24 * plan.mip_count,
                           44};
    buffer file = {0};
    buffer_add(&file, "\xabKTX 20\xbb\r\n\x1a\n", 12);
    buffer_add(&file, header, sizeof header);
    buffer_add(&file, zeros, 24 * plan.mip_count + 44);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    for (uint32_t mip = plan.mip_count; mip-- > 0;) {
        const char *bytes = texture + mip_offset(plan, mip);
        size_t size_bytes = mip_offset(plan, mip + 1) - mip_offset(plan, mip);
        size_t stored_bytes = size_bytes;
        char *packed = malloc(ZSTD_compressBound(size_bytes));
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, mip % 2 == 0);
        if (plan.kind == KTX2_ZSTD)
            stored_bytes =
                ZSTD_compress2(zstd, packed, ZSTD_compressBound(size_bytes), bytes, size_bytes);
        else
            buffer_add(&file, zeros,
                       roundup(file.size_bytes, 4 * plan.block_bytes) - file.size_bytes);
        uint64_t row[] = {file.size_bytes, stored_bytes, size_bytes};
        memcpy(file.data + 80 + sizeof row * mip, row, sizeof row);
        buffer_add(&file, plan.kind == KTX2_ZSTD ? packed : bytes, stored_bytes);
        free(packed);
    }
    ZSTD_freeCCtx(zstd);
    return file;
}

/* The whole texture, until the next call. */
static const char *pattern_of(plan plan) {
    static char texture[3 * MIB];
    REQUIRE(mip_offset(plan, plan.mip_count) <= sizeof texture);
    fill_pattern(texture, plan.width, mip_offset(plan, plan.mip_count));
    return texture;
}

static buffer make_file(plan plan) {
    return (plan.kind < KTX2 ? make_dds : make_ktx2)(plan, pattern_of(plan));
}

static void save(const char *path, buffer file) {
    write_file(path, file.data, file.size_bytes);
    buffer_free(&file);
}

static assetd_asset acquire(const char *path, uint32_t max_side, bool linear) {
    return assetd_acquire_texture(
        client, path, &(assetd_texture_options){.max_side = max_side, .linear = linear}, NULL);
}

static assetd_texture view(assetd_asset asset) {
    assetd_texture texture;
    ck_assert_msg(arrive(client, asset) == ASSETD_OK, "%s",
                  (assetd_wait(client, asset, 0), assetd_last_error(client)));
    REQUIRE(assetd_view_texture(client, asset, &texture) == ASSETD_OK);
    return texture;
}

static void require_from(const char *path, uint32_t max_side, uint32_t first, plan plan,
                         const char *bytes) {
    assetd_asset asset = acquire(path, max_side, false);
    assetd_wait(client, asset, -1);
    assetd_texture got = view(asset);
    REQUIRE(got.vk_format == plan.vk_format && got.mip_count == plan.mip_count - first);
    REQUIRE(got.faces == plan.faces && got.layers == plan.layers);
    for (uint32_t mip = first; mip < plan.mip_count; mip++) {
        const assetd_mip *each = &got.mips[mip - first];
        REQUIRE(each->width == side_at(plan.width, mip) &&
                each->height == side_at(plan.height, mip));
        REQUIRE(each->size_bytes == face_bytes(plan, mip) * plan.faces * plan.layers);
        REQUIRE(memcmp(each->data, bytes + mip_offset(plan, mip), each->size_bytes) == 0);
    }
    assetd_release(client, asset);
}

static void require_every_size(const char *path, plan plan, const char *bytes) {
    require_from(path, 0, 0, plan, bytes);
    for (uint32_t mip = 1; mip < plan.mip_count; mip++)
        require_from(path, side_at(MAX(plan.width, plan.height), mip), mip, plan, bytes);
    require_from(path, 1, plan.mip_count - 1, plan, bytes);
}

static void require_failure(const char *path, uint32_t max_side, assetd_status status,
                            const char *cause) {
    REQUIRE_FAILURE(client, assetd_wait(client, acquire(path, max_side, false), -1), status, cause);
    REQUIRE_TEXT(assetd_last_error(client), strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
}

TEST(files_from_nvcompress_give_their_own_bytes_at_every_size) {
    static const struct {
        const char *options;
        uint32_t vk_format, block_side, block_bytes, mip_count;
    } rows[] = {
        {"-bc1", 134, 4, 8, 7},  {"-bc1a", 134, 4, 8, 7},          {"-bc2", 136, 4, 16, 7},
        {"-bc3", 138, 4, 16, 7}, {"-bc4", 139, 4, 8, 7},           {"-bc5", 141, 4, 16, 7},
        {"-rgb", 50, 1, 4, 7},   {"-normal -bc3n", 137, 4, 16, 7}, {"-nomips -bc1", 134, 4, 8, 1}};
    enter_scratch();
    uint8_t tga[18 + 70 * 22 * 4] = {[2] = 2, [12] = 70, [14] = 22, [16] = 32, 8};
    fill_pattern(tga + 18, 1, sizeof tga - 18);
    write_file("d/a.tga", tga, sizeof tga);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        must_run(format("nvcompress -nocuda -fast %s d/a.tga d/%zu.dds", rows[i].options, i));
    serve("--mount d");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        plan plan = {OLD_DDS,
                     rows[i].vk_format,
                     rows[i].block_side,
                     rows[i].block_bytes,
                     70,
                     22,
                     rows[i].mip_count,
                     1,
                     1,
                     0};
        require_every_size(format("%zu.dds", i), plan,
                           read_file(format("d/%zu.dds", i), NULL) + 128);
    }
    stop();
}

/* The names have no extension, since the format comes from the bytes. */
TEST_CASES(every_layout_gives_its_mips_from_every_kind_of_mount, 4) {
    static const char *const mounts[] = {"d", "a.pack", "deflated.zip", "stored.zip"};
    static const char *const makes[] = {
        "true",
        "assetctl pack --level 1 a.pack d && mkdir x && bsdtar -xf a.pack -C x && diff -r d x",
        "cd d && zip -q1 ../deflated.zip *", "cd d && zip -q0 ../stored.zip *"};
    const plan plans[] = {bc1_file(OLD_DDS, 1024, 11, 1),
                          bc1_file(OLD_DDS, 256, 9, 6),
                          {NEW_DDS, 145, 4, 16, 300, 300, 9, 6, 2, 98},
                          {NEW_DDS, 97, 1, 8, 9, 17, 5, 1, 300, 10},
                          {NEW_DDS, 143, 4, 16, 5, 3, 2, 1, 1, 95},
                          {KTX2, 146, 4, 16, 700, 500, 10, 1, 1, 0},
                          {KTX2, 29, 1, 3, 33, 33, 4, 6, 3, 0},
                          {KTX2_ZSTD, 43, 1, 4, 512, 300, 10, 1, 2, 0},
                          {KTX2_ZSTD, 9, 1, 1, 1, 1, 1, 1, 1, 0}};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        save(format("d/%zu", i), make_file(plans[i]));
    must_run(makes[_i]);
    serve(format("--mount %s", mounts[_i]));
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        require_every_size(format("%zu", i), plans[i], pattern_of(plans[i]));
    stop();
}

TEST(the_smallest_slices_of_a_budget_give_the_same_bytes) {
    const plan plans[] = {bc1_file(OLD_DDS, 256, 9, 6), bc1_file(KTX2_ZSTD, 1024, 11, 1)};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        save(format("d/%zu", i), make_file(plans[i]));
    must_run("assetctl pack a.pack d");
    serve("--mount a.pack --set budget.tick_hz=1000 --set budget.load_ms=0.05");
    for (size_t i = 0; i < COUNT_OF(plans); i++) {
        size_t size_bytes = mip_offset(plans[i], plans[i].mip_count);
        assetd_texture got = view(acquire(format("%zu", i), 0, false));
        ck_assert(memcmp(got.mips[0].data, pattern_of(plans[i]), size_bytes) == 0);
    }
    stop();
}

static void save_changed(const char *path, plan plan, size_t at, uint32_t number) {
    buffer file = make_file(plan);
    put_32(&file, at, number);
    save(path, file);
}

TEST(an_old_header_may_miscount_its_mips_and_does_not_say_srgb) {
    plan cube = bc1_file(OLD_DDS, 16, 5, 6), few = bc1_file(OLD_DDS, 16, 3, 1);
    enter_scratch();
    save_changed("d/none", cube, 28, 0);
    save_changed("d/many", cube, 28, 100);
    save_changed("d/left-out", few, 28, 5);
    save("d/past-one", make_file(bc1_file(OLD_DDS, 16, 7, 6)));
    save("d/new", make_file(bc1_file(NEW_DDS, 16, 5, 1)));
    serve("--mount d");
    require_every_size("none", cube, pattern_of(cube));
    require_every_size("many", cube, pattern_of(cube));
    require_every_size("left-out", few, pattern_of(few));
    require_every_size("past-one", cube, pattern_of(bc1_file(OLD_DDS, 16, 7, 6)));
    ck_assert_uint_eq(view(acquire("none", 0, true)).vk_format, 133);
    ck_assert_uint_eq(view(acquire("new", 0, true)).vk_format, 134);
    stop();
}

TEST(padding_in_place_of_alpha_is_opaque) {
    plan bgrx = {NEW_DDS, 44, 1, 4, 300, 300, 9, 1, 1, 88};
    enter_scratch();
    save("d/a", make_file(bgrx));
    char *expected = (char *)pattern_of(bgrx);
    for (size_t at = 3; at < mip_offset(bgrx, 9); at += 4)
        expected[at] = '\xff';
    serve("--mount d");
    require_every_size("a", bgrx, expected);
    stop();
}

TEST(a_file_that_is_refused_names_its_cause) {
    static const struct {
        file_kind kind;
        uint32_t at, number; /* at 0, the number is added to the file's size */
        assetd_status status;
        const char *cause;
    } rows[] = {
        {OLD_DDS, 0, -1U, ASSETD_DAMAGED, "it has 311 bytes, and its sides and mips need 312"},
        {OLD_DDS, 0, 3, ASSETD_DAMAGED, "it has 315 bytes"},
        {OLD_DDS, 0, -300U, ASSETD_DAMAGED, "its header is cut short"},
        {OLD_DDS, 16, 0, ASSETD_DAMAGED, "declares no pixels"},
        {OLD_DDS, 16, 65536, ASSETD_LIMIT, "65536 by 16 pixels"},
        {OLD_DDS, 84, 0x32595559, ASSETD_UNSUPPORTED, "format \"YUY2\""},
        {OLD_DDS, 112, 0x600, ASSETD_UNSUPPORTED, "lacks faces"},
        {OLD_DDS, 112, 0x200000, ASSETD_UNSUPPORTED, "volume"},
        {NEW_DDS, 132, 4, ASSETD_UNSUPPORTED, "volume"},
        {NEW_DDS, 128, 103, ASSETD_UNSUPPORTED, "DXGI format 103"},
        {NEW_DDS, 140, 2, ASSETD_DAMAGED, "mips need 516"},
        {NEW_DDS, 140, -1U, ASSETD_LIMIT, "layers"},
        {KTX2, 12, 0, ASSETD_UNSUPPORTED, "Basis"},
        {KTX2, 44, 1, ASSETD_UNSUPPORTED, "Basis"},
        {KTX2, 44, 3, ASSETD_UNSUPPORTED, "zlib"},
        {KTX2, 12, 157, ASSETD_UNSUPPORTED, "Vulkan format 157"},
        {KTX2, 28, 4, ASSETD_UNSUPPORTED, "volume"},
        {KTX2, 36, 5, ASSETD_DAMAGED, "5 faces"},
        {KTX2, 40, 6, ASSETD_DAMAGED, "declares 6 mips, and its sides allow 5"},
        {KTX2, 88, 120, ASSETD_DAMAGED, "mip 0 declares 120 bytes, and its sides need 128"},
        {KTX2, 84, -1U, ASSETD_DAMAGED, "mip 0 declares 128 from byte"},
        {KTX2, 104, 400, ASSETD_DAMAGED, "mip 1 overlaps"},
        {KTX2, 0, -1U, ASSETD_DAMAGED, "mip 0 declares 128 from byte"},
        {KTX2_ZSTD, 88, 12, ASSETD_DAMAGED, "mip 0 does not make its 128 bytes"},
        {KTX2_ZSTD, 244, 1, ASSETD_DAMAGED, "not a zstd frame"}};
    enter_scratch();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        buffer file = make_file(bc1_file(rows[i].kind, 16, 5, 1));
        size_t size_bytes = (uint32_t)file.size_bytes + (rows[i].at ? 0 : rows[i].number);
        buffer_add(&file, "more", 4);
        if (rows[i].kind < KTX2)
            put_32(&file, 24, 2); /* the depth counts only in a volume */
        if (rows[i].at)
            put_32(&file, rows[i].at, rows[i].number);
        file.size_bytes = size_bytes;
        save(format("d/file-%zu", i), file);
    }
    serve("--mount d");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *path = format("file-%zu", i);
        require_failure(path, 0, rows[i].status, rows[i].cause);
        REQUIRE_FAILURE(client, assetd_wait(client, assetd_acquire_image(client, path, NULL), -1),
                        ASSETD_UNSUPPORTED, "assetd_acquire_texture");
    }
    stop();
}

static void copy_flipped(const char *from, const char *to, long at) {
    size_t size_bytes;
    char *bytes = read_file(from, &size_bytes);
    bytes[at < 0 ? (long)size_bytes + at : at] ^= 1;
    write_file(to, bytes, size_bytes);
}

/* Damage shows which bytes were read. */
TEST_CASES(a_pack_reads_only_the_wanted_mips_and_every_zip_checks_them, 2) {
    plan plan = bc1_file(_i ? KTX2 : OLD_DDS, 1024, 11, 1);
    enter_scratch();
    save("d/a", make_file(plan));
    must_run("assetctl pack --level 1 a.pack d && cd d && zip -q0 ../a.zip a");
    copy_flipped("a.pack", "large.pack", 100000);
    copy_flipped("a.pack", "small.pack", _i ? 1000 : -1000);
    copy_flipped("a.zip", "large.zip", 100000);
    serve("--mount large.pack::large --mount small.pack::small --mount large.zip::zip");
    require_failure("small/a", 128, ASSETD_DAMAGED, "is damaged");
    require_failure("zip/a", 128, ASSETD_DAMAGED, "CRC");
    require_failure("large/a", 0, ASSETD_DAMAGED, "is damaged");
    require_from("large/a", 128, 3, plan, pattern_of(plan));
    ck_assert_int_eq(assetd_wait(client, assetd_acquire_range(client, "large/a", 0, 128, NULL), -1),
                     ASSETD_OK);
    stop();
}
