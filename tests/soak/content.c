#include "soak/content.h"

#include "base/array.h"
#include "base/table.h"
#include "support/files.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HALFWAY_US = 20000, MOD_STRIDE = 8 };

typedef struct header {
    uint32_t source, version;
} header;

static char *ballast;

uint32_t content_source(uint32_t file, mod mod) {
    bool in_mod = file < FILES ? file % MOD_STRIDE == 0 : file >= FIRST_IMAGE && mod == FOLDER_MOD;
    return in_mod ? mod * SOURCES_PER_MOD + file : file;
}

content_name content_path(uint32_t source) {
    static const content_name images[IMAGES] = {
        {"plain.png"}, {"palette.png"}, {"interlaced.png"}, {"plain.jpg"}, {"progressive.jpg"}};
    uint32_t file = source % SOURCES_PER_MOD;
    if (file >= FIRST_IMAGE)
        return images[file - FIRST_IMAGE];
    content_name path;
    bool packed = file >= LOOSE_FILES && file != BALLAST;
    snprintf(path.text, sizeof path.text, "%s/%u", packed ? "packed" : "loose", file);
    return path;
}

/* From a few bytes to several slices. Half of the rewrites keep the size. */
size_t content_bytes(uint32_t source, uint32_t version) {
    if (source == BALLAST)
        return CAP_BYTES - 1;
    size_t most_bytes = (size_t)(1 << 20) >> source % 9;
    return sizeof(header) + hash_number(source + 1) % most_bytes + version / 2 % 4 * 24;
}

static uint64_t seed_of(header header) {
    return (uint64_t)header.source << 32 | header.version;
}

char *content_make(uint32_t source, uint32_t version) {
    header header = {source, version};
    size_t size_bytes = content_bytes(source, version);
    char *bytes = calloc(size_bytes + 1, 1);
    REQUIRE(bytes);
    memcpy(bytes, &header, sizeof header);
    fill_pattern(bytes + sizeof header, seed_of(header), size_bytes - sizeof header);
    return bytes;
}

uint32_t content_version(uint32_t source, const void *bytes, size_t size_bytes) {
    header header;
    if (size_bytes < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    const char *text = bytes;
    bool whole = header.source == source && size_bytes == content_bytes(source, header.version) &&
                 is_pattern(text + sizeof header, seed_of(header), size_bytes - sizeof header) &&
                 text[size_bytes] == '\0';
    return whole ? header.version : 0;
}

const char *content_describe(const char *bytes, size_t size_bytes) {
    header header = {0};
    memcpy(&header, bytes, MIN(size_bytes, sizeof header));
    size_t whole_bytes = content_bytes(header.source, header.version), right_bytes = 0;
    char *right = content_make(header.source, header.version);
    while (right_bytes < MIN(size_bytes, whole_bytes) && bytes[right_bytes] == right[right_bytes])
        right_bytes++;
    free(right);
    return format("%zu bytes, whose first %zu are version %u of source %u, which has %zu",
                  size_bytes, right_bytes, header.version, header.source, whole_bytes);
}

uint32_t content_member(uint32_t set, uint32_t index) {
    return (set * 7 + index * 53) % FILES;
}

static void write_in_halves(const char *path, const char *bytes, size_t size_bytes) {
    size_t half = size_bytes / 2;
    FILE *out = fopen(path, "wbe");
    REQUIRE(out && fwrite(bytes, 1, half, out) == half && fflush(out) == 0);
    usleep(HALFWAY_US);
    REQUIRE(fwrite(bytes + half, 1, size_bytes - half, out) == size_bytes - half);
    REQUIRE(fclose(out) == 0);
}

void content_write(const char *folder, uint32_t source, uint32_t version, bool in_place) {
    char path[64], *bytes = content_make(source, version);
    size_t size_bytes = content_bytes(source, version);
    snprintf(path, sizeof path, "%s/%s", folder, content_path(source).text);
    if (in_place)
        write_in_halves(path, bytes, size_bytes);
    else
        write_file(version == 1 ? path : "next", bytes, size_bytes);
    REQUIRE(in_place || version == 1 || rename("next", path) == 0);
    free(bytes);
}

void content_write_ballast(void) {
    ballast = content_make(BALLAST, 1);
    write_file(format("content/%s", content_path(BALLAST).text), ballast,
               content_bytes(BALLAST, 1));
}

bool content_is_ballast(const void *bytes, size_t offset_bytes, size_t size_bytes) {
    return memcmp(bytes, ballast + offset_bytes, size_bytes) == 0;
}

static void print_members(FILE *out, uint32_t set) {
    for (uint32_t i = 0; i < SET_FILES; i++)
        fprintf(out, "%s\"%s\"", i ? ", " : "[", content_path(content_member(set, i)).text);
    fputc(']', out);
}

static void print_cell(FILE *out, uint32_t cell, uint32_t version) {
    uint32_t x = cell % GRID * CELL_WIDTH, y = cell / GRID * CELL_WIDTH;
    fprintf(out, "\"%u\": {\"min\": [%u, %u], \"max\": [%u, %u], \"needs\": ", cell, x, y,
            x + CELL_WIDTH, y + CELL_WIDTH);
    print_members(out, cell);
    for (uint32_t i = 0; i < CELL_OBJECTS; i++)
        fprintf(out,
                "%s{\"id\": \"o%u\", \"prefab\": \"thing\", \"at\": [%u, %u], "
                "\"components\": {\"mark\": {\"value\": %u}}}",
                i ? ", " : ", \"objects\": [", i, x + i, y, version * CELLS + cell);
    fputs("]}", out);
}

void content_write_manifest(uint32_t version) {
    FILE *out = fopen("next", "we");
    REQUIRE(out);
    fputs("{\"version\": 1, \"prefabs\": {\"thing\": {}}, \"groups\": {", out);
    for (uint32_t group = 0; group < GROUPS; group++) {
        fprintf(out, "%s\"%u\": ", group ? ",\n" : "", group);
        print_members(out, group);
    }
    fputs("}, \"cells\": {", out);
    for (uint32_t cell = 0; cell < CELLS; cell++) {
        fputs(cell ? ",\n" : "", out);
        print_cell(out, cell, version);
    }
    fputs("}}\n", out);
    REQUIRE(fclose(out) == 0 && rename("next", "manifests/world.json") == 0);
}
