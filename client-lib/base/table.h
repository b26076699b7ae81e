/* A hash table of pointers to items that hold their own keys. Zeroed, it is empty. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct table_slot {
    uint64_t hash;
    union {
        void *item; /* NULL when the slot is empty */
        uintptr_t count;
    };
} table_slot;

typedef struct table {
    table_slot *slots;
    size_t capacity, count;
    struct table *shards; /* in place of the slots, once it is large */
} table;

typedef bool table_match(const void *item, const void *key);

/* For a text as the key: the item is that text, or it starts with a pointer to that text. */
table_match table_is_text, table_has_name;

/* The same on every machine and in every release: content versions are made of these. hash_number
 * never gives two numbers one hash, so a table keyed by it needs no `match`. */
uint64_t hash_number(uint64_t number);
uint64_t hash_bytes(const void *bytes, size_t size_bytes);
uint64_t hash_text(const char *text);

void table_free(table *table);
void table_free_with(table *table, void (*free_item)(void *item));

/* Gives a zeroed table room for `count` items, so that adding them moves nothing. */
bool table_reserve(table *table, size_t count);

void *table_find(const table *table, uint64_t hash, table_match *match, const void *key);
bool table_add(table *table, uint64_t hash, void *item);

/* Does nothing if the item is not there. */
void table_remove(table *table, uint64_t hash, const void *item);

/* A table can hold a count for each hash, in place of items. These return the new count. Counting
 * up returns 0 when out of memory, and only what was counted up may be counted down. */
size_t table_count_up(table *table, uint64_t hash);
size_t table_count_down(table *table, uint64_t hash);

/* A table can be a set of texts. These return the set's own copy, or NULL. Free such a table with
 * table_free_with and `free`. */
const char *text_set_find(const table *set, const char *text);
const char *text_set_add(table *set, const char *text);

/* Visits every item of a table that is not changing. Start `cursor` at 0; NULL ends. */
void *table_next(const table *table, size_t *cursor);

#endif
