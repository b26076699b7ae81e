#include "base/table.h"

#include <stdlib.h>
#include <string.h>

uint64_t hash_number(uint64_t number) {
    number = (number ^ number >> 32) * 0xd6e8feb86659fd93U;
    number = (number ^ number >> 32) * 0xd6e8feb86659fd93U;
    return number ^ number >> 32;
}

uint64_t hash_bytes(const void *bytes, size_t size_bytes) {
    const unsigned char *at = bytes;
    uint64_t hash = hash_number(size_bytes + 1);
    uint64_t word;
    for (; size_bytes >= sizeof word; at += sizeof word, size_bytes -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_number(hash ^ word);
    }
    for (word = 0; size_bytes > 0; size_bytes--)
        word = word << 8 | at[size_bytes - 1];
    return hash_number(hash ^ word);
}

uint64_t hash_text(const char *text) {
    return hash_bytes(text, strlen(text));
}

void table_free(table *table) {
    free(table->slots);
    *table = (struct table){0};
}

static table_slot *find_slot(const table *table, uint64_t hash, table_match *match,
                             const void *key) {
    if (table->count == 0)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t at = (size_t)hash & mask; table->slots[at].item; at = (at + 1) & mask) {
        table_slot *slot = &table->slots[at];
        if (slot->hash == hash && (!match || match(slot->item, key)))
            return slot;
    }
    return NULL;
}

void *table_find(const table *table, uint64_t hash, table_match *match, const void *key) {
    const table_slot *slot = find_slot(table, hash, match, key);
    return slot ? slot->item : NULL;
}

static void place(table_slot *slots, size_t mask, table_slot slot) {
    size_t at = (size_t)slot.hash & mask;
    while (slots[at].item)
        at = (at + 1) & mask;
    slots[at] = slot;
}

static bool grow(table *table) {
    size_t capacity = table->capacity ? table->capacity * 2 : 8;
    table_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].item)
            place(slots, capacity - 1, table->slots[i]);
    free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    return true;
}

static bool add_slot(table *table, table_slot slot) {
    if (table->count >= table->capacity / 4 * 3 && !grow(table))
        return false;
    place(table->slots, table->capacity - 1, slot);
    table->count++;
    return true;
}

bool table_add(table *table, uint64_t hash, void *item) {
    return add_slot(table, (table_slot){.hash = hash, .item = item});
}

/* Later items close the hole, so years of churn leave no tombstones to slow a search. */
static void remove_slot(table *table, const table_slot *removed) {
    table_slot *slots = table->slots;
    size_t mask = table->capacity - 1, hole = (size_t)(removed - slots);
    for (size_t at = (hole + 1) & mask; slots[at].item; at = (at + 1) & mask) {
        if (((at - (size_t)slots[at].hash) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].item = NULL;
    table->count--;
}

static bool is_item(const void *item, const void *wanted) {
    return item == wanted;
}

void table_remove(table *table, uint64_t hash, const void *item) {
    const table_slot *slot = find_slot(table, hash, is_item, item);
    if (slot)
        remove_slot(table, slot);
}

size_t table_count_up(table *table, uint64_t hash) {
    table_slot *slot = find_slot(table, hash, NULL, NULL);
    return slot ? ++slot->count : add_slot(table, (table_slot){.hash = hash, .count = 1});
}

size_t table_count_down(table *table, uint64_t hash) {
    table_slot *slot = find_slot(table, hash, NULL, NULL);
    if (slot->count > 1)
        return --slot->count;
    remove_slot(table, slot);
    return 0;
}

void *table_next(const table *table, size_t *cursor) {
    while (*cursor < table->capacity) {
        void *item = table->slots[(*cursor)++].item;
        if (item)
            return item;
    }
    return NULL;
}
