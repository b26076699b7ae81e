/* Large manifests and maps load, and those past a limit are refused before they take memory. */
#include "base/array.h"
#include "protocol/blueprint.h"
#include "support/files.h"
#include "support/manifests.h"
#include "support/test.h"

#include <sys/resource.h>
#include <unistd.h>

static buffer text;

static void add(const char *part) {
    buffer_add(&text, part, strlen(part));
}

static void repeat(const char *part, size_t count) {
    size_t part_bytes = strlen(part), total_bytes = part_bytes * count;
    REQUIRE(array_reserve(&text.data, &text.capacity_bytes, text.size_bytes + total_bytes + 1, 1));
    const char *start = text.data + text.size_bytes;
    add(part);
    for (size_t done = part_bytes; done < total_bytes; done *= 2)
        buffer_add(&text, start, MIN(done, total_bytes - done));
}

/* `pattern` gets the index, then the index plus one. */
static void numbered(const char *pattern, size_t count, const char *between) {
    for (size_t i = 0; i < count; i++) {
        add(i ? between : "");
        buffer_printf(&text, pattern, i, i + 1);
    }
}

static void save(const char *file) {
    write_file(file, text.data, text.size_bytes);
    buffer_free(&text);
}

static loaded load(const char *file) {
    save(file);
    return manifests_load(file, false);
}

static void require_refusal(loaded bad, const char *problem) {
    REQUIRE_TEXT(bad.problems, problem);
    manifests_free(&bad);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    ck_assert_int_lt(usage.ru_maxrss, 256 << 10);
#endif
}

TEST(a_world_may_have_100000_cells) {
    enter_scratch();
    add("{\"version\":1,\"cells\":{");
    numbered("\"c%zu\":{\"min\":[0,0],\"max\":[%zu,1]}", 100000, ",");
    add("}}");
    loaded world = load("m.json");
    ck_assert_str_eq(manifests_expand(&world, LEASE_CELL, "c99999"), "/cells/c99999 ");
    ck_assert_uint_eq(world.manifest->cell_count, 100000);
    ck_assert(world.manifest->cells[99999].max[0] == 100000);
    manifests_free(&world);
}

TEST(a_cell_of_50000_objects_stores_their_values_once) {
    enter_scratch();
    add("{\"version\":1,\"prefabs\":{\"p\":{\"components\":{\"c\":{\"f\":1}}}},\"cells\":{\"c\":{"
        "\"objects\":[");
    numbered("{\"id\":\"%zu\",\"prefab\":\"p\"}", 50000, ",");
    add("]}}}");
    loaded world = load("m.json");
    const blueprint_header *header =
        (const void *)manifests_blueprint(&world, LEASE_CELL, "c", NULL);
    ck_assert_uint_eq(header->node_count, 50000);
    ck_assert_uint_eq(header->value_count, 2);
    manifests_free(&world);
}

TEST(a_chain_of_10000_needs_that_closes_into_a_cycle_loads_as_a_unit) {
    enter_scratch();
    write_text("content/10000", "x");
    for (int i = 0; i < 10000; i++)
        REQUIRE(link("content/10000", format("content/%d", i)) == 0);
    add("{\"version\":1,\"assets\":{\"10000\":{\"needs\":[\"0\"]},");
    numbered("\"%zu\":{\"needs\":[\"%zu\"]}", 10000, ",");
    add("}}");
    loaded world = load("m.json");
    numbered("%zu ", 10001, "");
    ck_assert(strcmp(manifests_expand(&world, LEASE_ASSET, "0"), text.data) == 0);
    buffer_free(&text);
    manifests_free(&world);
}

TEST(past_fifty_problems_the_rest_are_counted) {
    enter_scratch();
    write_text("content/here", "x");
    add("{\"version\":1,\"groups\":{\"g\":[");
    numbered("\"lost%zu\"", 1000, ",");
    add(",\"here\"]}}");
    require_refusal(load("m.json"), "groups.g[49]: no asset \"lost49\"\nand 950 more\n");
}

static void add_nested_prefabs(size_t count, const char *children) {
    add("{\"version\":1,\"prefabs\":{");
    numbered(format("\"p%%1$zu\":{\"children\":[%s]},", children), count - 1, "");
    buffer_printf(&text, "\"p%zu\":{}}", count - 1);
}

#define CHILD(id) "{\"id\":\"" id "\",\"prefab\":\"p%2$zu\"}"

TEST(prefabs_nest_32_deep_and_no_deeper) {
    enter_scratch();
    add_nested_prefabs(32, CHILD("a"));
    add(",\"cells\":{\"c\":{\"objects\":[{\"id\":\"o\",\"prefab\":\"p0\"}]}}}");
    loaded deep = load("m.json");
    REQUIRE_TEXT(manifests_describe(&deep, LEASE_CELL, "c"), "prefab=p31 parent=30\n");
    manifests_free(&deep);
    for (size_t count = 33; count <= 33 * 300; count *= 300) {
        add_nested_prefabs(count, CHILD("a"));
        add("}");
        require_refusal(load("m.json"), "prefabs nest deeper than the limit of 32");
    }
}

TEST(prefabs_that_multiply_are_refused_before_they_are_copied) {
    enter_scratch();
    add_nested_prefabs(30, CHILD("a") "," CHILD("b"));
    add("}");
    require_refusal(load("m.json"), "1048575 objects, over the limit of 1000000");
    add_nested_prefabs(19, CHILD("a") "," CHILD("b"));
    add(",\"cells\":{");
    numbered("\"c%zu\":{\"objects\":[{\"id\":\"o\",\"prefab\":\"p0\"}]}", 100, ",");
    add("}}");
    require_refusal(load("m.json"), "the manifests pass the limit of 2048 MiB");
}

#define MAP "<map width=\"1\" height=\"1\" tilewidth=\"1\" tileheight=\"1\">"
#define EIGHT(text) text text text text text text text text
#define LONG_NAME EIGHT(EIGHT("name"))
#define CELL "{\"version\":1,\"cells\":{\"c\":{\"objects\":["
#define OBJECT "{\"id\":\"o\",\"at\":[0,0]},"
#define DEEP EIGHT(EIGHT("<g>"))

static const struct {
    const char *file, *before, *part;
    size_t count;
    const char *after, *problem;
} TOO_MUCH[] = {
    {"m.json", "", "[", 65, "", "line 1: it nests deeper than the limit of 64"},
    {"m.json", "[", "0,", 8000000, "0]", "more than the limit of 8000000 values"},
    {"m.json", "[", "{},", 1000000, "{}]", "more than the limit of 1000000 objects"},
    {"m.json", "{\"version\":1,\"groups\":{\"", "n", 256, "\":[]}}", "the limit of 255 bytes"},
    {"m.json", "{\"version\":1,\"$schema\":\"", "t", 65536, "\"}", "the limit of 65535 bytes"},
    {"m.json", CELL, OBJECT, 400000, "{\"id\":\"" LONG_NAME "\"}]}}}", "line 1: the name that"},
    {"m.json", CELL, OBJECT, 400000, "{}]},\n\"" LONG_NAME "\" :{}}}", "line 2: the name that"},
    {"m.json", CELL "{\"text\":\"", "\\n", 1 << 20, "\"}]}}}", "line 1: the text that"},
    {"content/m.tmx", MAP "<object name=\"", "n", 1 << 20, "\"/>", "line 1: the text that"},
    {"content/m.tmx", MAP "<object>\n<text>", "t", 1 << 20, "</text>", "line 2: the text that"},
    {"content/m.tmj", "{\"layers\":[{\"objects\":[{\"name\":\"", "n", 1 << 20, "\"}]}]}",
     "line 1: the text that"},
    {"content/m.tmx", MAP, "<group>", 64, "", "it nests deeper than the limit of 64"},
    {"content/m.tmx", MAP, "<object id=\"1\"/>", 900000, DEEP, "deeper than the limit of 64"},
    {"content/m.tmx", MAP, "<object/>", 1000001, "</map>", "the limit of 1000000 objects"},
    {"content/m.tmx", MAP "<polygon points=\"", "0,0 ", 3000000, "\"/></map>", "8000000 values"},
    {"content/m.tmx", MAP, "<tileset/>", 4097, "</map>", "the limit of 4096 tilesets"},
    {"m.world", "{\"patterns\":[", "{},", 64, "{}]}", "the limit of 64 patterns"},
};

TEST_CASES(a_file_past_a_limit_is_refused, COUNT_OF(TOO_MUCH)) {
    enter_scratch();
    add(TOO_MUCH[_i].before);
    repeat(TOO_MUCH[_i].part, TOO_MUCH[_i].count);
    add(TOO_MUCH[_i].after);
    require_refusal(load(TOO_MUCH[_i].file), TOO_MUCH[_i].problem);
}

TEST(a_large_file_may_have_what_only_looks_like_a_long_name) {
    enter_scratch();
    const char *path = format("%.200s/%.200s", LONG_NAME, LONG_NAME);
    write_text(format("content/%s", path), "x");
    add(format("{\"version\":1,\"assets\":{\"%s\":{}},\"prefabs\":{\"", path));
    repeat("\\u0041", 255);
    add("\":{\"components\":{\"c\":{\"id\":\"" LONG_NAME "\"}}}}}");
    repeat(" ", 1 << 20);
    loaded large = load("m.json");
    ck_assert_str_eq(large.problems, "");
    manifests_free(&large);
}

TEST(a_large_map_may_have_what_only_looks_like_a_long_text) {
    enter_scratch();
    add(MAP "<objectgroup><object id=\"1\"><polygon points=\"");
    repeat("1000,1000 ", 7000);
    add("\"/></object><object id=\"2\"><text>");
    repeat("&amp;\r\n", 32767);
    add("t</text></object><object id=\"3\"/></objectgroup><layer><data>");
    repeat("0,", 1 << 19);
    add("</data></layer></map>");
    loaded xml = load("content/m.tmx");
    ck_assert_str_eq(xml.problems, "");
    manifests_free(&xml);

    add("{\"type\":\"map\",\"width\":1,\"height\":1,\"tilewidth\":1,\"tileheight\":1,"
        "\"layers\":[{\"objects\":[{\"id\":1}]},{\"data\":\"");
    repeat("A", 1 << 20);
    add("\"}]}");
    loaded json = load("content/m.tmj");
    ck_assert_str_eq(json.problems, "");
    manifests_free(&json);
}

TEST(comments_and_quotes_do_not_count_as_nesting) {
    enter_scratch();
    add(MAP "<!-- > " DEEP " --><![CDATA[ > " DEEP " ]]>");
    repeat("<layer name=\"it's >\"/>", 100);
    add("</map>");
    loaded map = load("content/m.tmx");
    ck_assert_str_eq(map.problems, "");
    manifests_free(&map);
}

TEST(a_file_that_is_too_large_is_not_read) {
    enter_scratch();
    write_text("m.json", "{");
    REQUIRE(truncate("m.json", (64 << 20) + 1) == 0);
    require_refusal(manifests_load("m.json", false), "larger than the limit of 64 MiB");
}

TEST(a_template_that_multiplies_is_refused_before_it_is_copied) {
    enter_scratch();
    add("<template><object><polygon points=\"");
    repeat("0,0 ", 5000);
    add("\"/></object></template>");
    save("content/t.tx");
    add(MAP "<objectgroup>");
    repeat("<object template=\"t.tx\"/>", 1000);
    add("</objectgroup></map>");
    require_refusal(load("content/m.tmx"), "the limit of 4000000 properties and points");
}
