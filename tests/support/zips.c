#include "support/zips.h"

#include "support/files.h"
#include "support/test.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zstd.h>

typedef struct facts {
    uint64_t crc, stored_bytes, size_bytes;
} facts;

static void put(buffer *to, uint64_t number, size_t size_bytes) {
    REQUIRE(buffer_add(to, &number, size_bytes));
}

static size_t deflate_bytes(void *out, size_t room_bytes, const void *bytes, size_t size_bytes) {
    static struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.level = 1;
    stream.end_of_stream = 1;
    stream.next_in = (uint8_t *)bytes;
    stream.avail_in = (uint32_t)size_bytes;
    stream.next_out = out;
    stream.avail_out = (uint32_t)room_bytes;
    REQUIRE(isal_deflate_stateless(&stream) == COMP_OK);
    return stream.total_out;
}

static void put_facts(buffer *to, const zip_item *item, facts facts, size_t extra_bytes) {
    put(to, 20, 2);
    put(to, item->encrypted | item->descriptor << 3 | item->says_utf8 << 11, 2);
    put(to, item->method, 2);
    put(to, 0x210000 + item->dos_time, 4);
    put(to, facts.crc, 4);
    put(to, facts.stored_bytes, 4);
    put(to, facts.size_bytes, 4);
    put(to, item->name_bytes, 2);
    put(to, extra_bytes, 2);
}

static void add_local(buffer *to, const zip_item *item, facts known) {
    put(to, 0x04034b50, 4);
    put_facts(to, item, item->descriptor ? (facts){0} : known, item->local_extra_bytes);
    buffer_add(to, item->name, item->name_bytes);
    for (size_t i = 0; i < item->local_extra_bytes; i++)
        put(to, 0, 1);
    buffer_add(to, item->packed, item->packed_bytes);
    if (item->descriptor) {
        put(to, 0x08074b50 | known.crc << 32, 8);
        put(to, known.stored_bytes | known.size_bytes << 32, 8);
    }
}

static void add_central(zip_builder *zip, const zip_item *item, facts said, uint64_t offset) {
    buffer *to = &zip->directory;
    size_t unicode_bytes = item->unicode_name ? 9 + strlen(item->unicode_name) : 0;
    put(to, 0x02014b50, 4);
    put(to, (item->host == FROM_UNIX ? 3 : item->host == FROM_MACOS ? 19 : 0) << 8 | 20, 2);
    put_facts(to, item, zip->zip64 ? (facts){said.crc, UINT32_MAX, UINT32_MAX} : said,
              unicode_bytes + (zip->zip64 ? 28 : 0));
    put(to, 0, 6);
    put(to, (uint64_t)item->mode << 16, 4);
    put(to, zip->zip64 ? UINT32_MAX : offset, 4);
    buffer_add(to, item->name, item->name_bytes);
    if (unicode_bytes) {
        put(to, 0x7075 | (unicode_bytes - 4) << 16 | UINT64_C(1) << 32, 5);
        put(to, crc32_gzip_refl(0, (const uint8_t *)item->name, item->name_bytes), 4);
        buffer_add(to, item->unicode_name, unicode_bytes - 9);
    }
    if (zip->zip64) {
        put(to, 1 | 24 << 16, 4);
        put(to, said.size_bytes, 8);
        put(to, said.stored_bytes, 8);
        put(to, offset, 8);
    }
}

void zip_add(zip_builder *zip, zip_item item) {
    bool compresses = !item.packed && (item.method == AS_DEFLATE || item.method == AS_ZSTD);
    size_t room_bytes = compresses ? item.size_bytes * 2 + 1024 : 0;
    uint8_t *scratch = malloc(item.size_bytes + room_bytes + 1);
    REQUIRE(scratch);
    if (!item.bytes) {
        fill_pattern(scratch + room_bytes, item.seed, item.size_bytes);
        item.bytes = scratch + room_bytes;
    }
    if (compresses) {
        item.packed = scratch;
        item.packed_bytes = item.method == AS_ZSTD
                                ? ZSTD_compress(scratch, room_bytes, item.bytes, item.size_bytes, 1)
                                : deflate_bytes(scratch, room_bytes, item.bytes, item.size_bytes);
    } else if (!item.packed) {
        item.packed = item.bytes;
        item.packed_bytes = item.size_bytes;
    }
    if (!item.name_bytes)
        item.name_bytes = strlen(item.name);
    facts known = {crc32_gzip_refl(0, item.bytes, item.size_bytes), item.packed_bytes,
                   item.size_bytes};
    facts said = {known.crc + item.crc_error, known.stored_bytes + item.stored_error,
                  known.size_bytes + item.size_error};
    add_central(zip, &item, said, zip->body.size_bytes + item.offset_error);
    add_local(&zip->body, &item, known);
    zip->count++;
    free(scratch);
}

void zip_add_text(zip_builder *zip, const char *name, const char *text) {
    zip_add(zip, (zip_item){.name = name, .bytes = text, .size_bytes = strlen(text)});
}

static void add_end64(buffer *to, const zip_builder *zip) {
    put(to, 0x06064b50, 4);
    put(to, 44, 8);
    put(to, 45 | 45 << 16, 4);
    put(to, 0, 8);
    put(to, zip->count, 8);
    put(to, zip->count, 8);
    put(to, zip->directory.size_bytes, 8);
    put(to, zip->body.size_bytes, 8);
    put(to, 0x07064b50, 8);
    put(to, zip->body.size_bytes + zip->directory.size_bytes, 8);
    put(to, 1, 4);
}

void zip_write(zip_builder *zip, const char *path) {
    const char *comment = zip->comment ? zip->comment : "";
    uint64_t all_ones = zip->zip64 ? UINT64_MAX : 0;
    buffer all = {0};
    buffer_printf(&all, "%s", zip->before ? zip->before : "");
    buffer_add(&all, zip->body.data, zip->body.size_bytes);
    buffer_add(&all, zip->directory.data, zip->directory.size_bytes);
    if (zip->zip64)
        add_end64(&all, zip);
    put(&all, 0x06054b50, 8);
    put(&all, zip->count | all_ones, 2);
    put(&all, zip->count | all_ones, 2);
    put(&all, zip->directory.size_bytes | all_ones, 4);
    put(&all, zip->body.size_bytes | all_ones, 4);
    put(&all, strlen(comment), 2);
    REQUIRE(buffer_printf(&all, "%s%s", comment, zip->after ? zip->after : ""));
    write_file(path, all.data, all.size_bytes);
    buffer_free(&all);
    buffer_free(&zip->body);
    buffer_free(&zip->directory);
    *zip = (zip_builder){0};
}

void zip_write_one(const char *path, zip_item item) {
    zip_builder zip = {0};
    zip_add(&zip, item);
    zip_write(&zip, path);
}
