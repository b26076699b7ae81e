#include "base/array.h"
#include "base/error.h"
#include "base/heap.h"
#include "base/list.h"
#include "base/table.h"
#include "base/text.h"
#include "support/files.h"
#include "support/test.h"

enum { ITEMS = 300, STEPS = 20000 };

typedef struct item {
    heap_node node;
    uint64_t key;
    bool in;
} item;

static bool smaller(const heap_node *a, const heap_node *b) {
    return CONTAINER_OF(a, item, node)->key < CONTAINER_OF(b, item, node)->key;
}

static bool same(const void *found, const void *key) {
    return found == key;
}

TEST(the_heap_and_the_table_agree_with_a_plain_array) {
    item items[ITEMS] = {0};
    heap heap = {.before = smaller};
    table table = {0};
    uint64_t seed = 1;
    for (int step = 0; step < STEPS; step++) {
        item *chosen = &items[random_next(&seed) % ITEMS];
        if (chosen->in) {
            heap_remove(&heap, &chosen->node);
            table_remove(&table, chosen->key, chosen);
        } else {
            chosen->key = random_next(&seed) % 1000;
            heap_add(&heap, &chosen->node);
            REQUIRE(table_add(&table, chosen->key, chosen));
        }
        chosen->in = !chosen->in;
        uint64_t least = UINT64_MAX;
        for (item *each = items; each < items + ITEMS; each++)
            least = each->in ? MIN(least, each->key) : least;
        REQUIRE(least == (heap.first ? CONTAINER_OF(heap.first, item, node)->key : UINT64_MAX));
        item *probe = &items[random_next(&seed) % ITEMS];
        REQUIRE(table_find(&table, probe->key, same, probe) == (probe->in ? probe : NULL));
    }
    table_free(&table);
}

TEST(an_error_keeps_accents_and_disarms_control_characters) {
    error error;
    error_set(&error, ASSETD_INVALID, "%s", "caf\xc3\xa9 \x1b[2J\n\xff\xc2\x9b");
    ck_assert_str_eq(error.text, "caf\xc3\xa9 \\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

TEST(a_cut_text_ends_at_a_whole_character) {
    char out[5];
    ck_assert_str_eq(text_printable(out, sizeof out, "caf\xc3\xa9"), "caf");
}

TEST(the_near_match_is_the_closest_name_or_none) {
    static const char *const names[] = {"cells", "groups", "prefabs", "needs"};
    static const char *const cases[][2] = {
        {"Prefab", "prefabs"}, {"gruops", "groups"}, {"need", "needs"}, {"sounds", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        near_match match = {.wanted = cases[i][0]};
        for (size_t name = 0; name < COUNT_OF(names); name++)
            near_match_offer(&match, names[name]);
        ck_assert_pstr_eq(match.best, cases[i][1]);
    }
}

TEST(a_large_table_finds_walks_and_counts_as_a_small_one_does) {
    enum { MANY = 20000 };
    static char items[MANY];
    table walked = {0}, counted = {0};
    for (size_t i = 0; i < MANY; i++) {
        REQUIRE(table_add(&walked, hash_number(i), &items[i]));
        REQUIRE(table_count_up(&counted, hash_number(i / 2)) == 1 + i % 2);
    }
    for (size_t i = 0; i < MANY; i += 2) {
        table_remove(&walked, hash_number(i), &items[i]);
        REQUIRE(table_count_down(&counted, hash_number(i / 2)) == 1);
    }
    size_t cursor = 0;
    for (char *item; (item = table_next(&walked, &cursor));)
        ++*item;
    for (size_t i = 0; i < MANY; i++) {
        REQUIRE(items[i] == (char)(i % 2));
        REQUIRE(table_find(&walked, hash_number(i), NULL, NULL) == (i % 2 ? &items[i] : NULL));
        REQUIRE(i % 2 || table_count_down(&counted, hash_number(i / 2)) == 0);
    }
    ck_assert(walked.count == MANY / 2 && counted.count == 0);
    table_free(&walked);
    table_free(&counted);
}

static void count_visit(void *item) {
    ++*(char *)item;
}

TEST(a_table_with_room_reserved_never_moves_and_frees_each_item_once) {
    enum { MANY = 6144 };
    static char items[MANY];
    table table = {0};
    REQUIRE(table_reserve(&table, MANY));
    const table_slot *slots = table.slots;
    for (size_t i = 0; i < MANY; i++)
        REQUIRE(table_add(&table, hash_number(i), &items[i]) && table.slots == slots);
    table_free_with(&table, count_visit);
    for (size_t i = 0; i < MANY; i++)
        REQUIRE(items[i] == 1);
    ck_assert_uint_eq(table.count, 0);
}
