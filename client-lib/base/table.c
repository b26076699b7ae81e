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

bool table_is_text(const void *item, const void *key) {
    return strcmp(item, key) == 0;
}

bool table_has_name(const void *item, const void *key) {
    return strcmp(*(const char *const *)item, key) == 0;
}

/* A large table is split into shards by the top bits of the hash, and each shard grows by itself.
 * Doubling 100,000 slots at once would take a frame, or the daemon's loop, many milliseconds. The
 * split itself moves every item, so it comes while they are few. */
enum { SHARD_BITS = 8, SHARDS = 1 << SHARD_BITS, SPLIT_CAPACITY = 1024 };

static table *shard_of(const table *whole, uint64_t hash) {
    return whole->shards ? &whole->shards[hash >> (64 - SHARD_BITS)] : (table *)whole;
}

void table_free(table *table) {
    for (size_t i = 0; table->shards && i < SHARDS; i++)
        free(table->shards[i].slots);
    free(table->shards);
    free(table->slots);
    *table = (struct table){0};
}

void table_free_with(table *table, void (*free_item)(void *item)) {
    size_t cursor = 0;
    for (void *item; (item = table_next(table, &cursor));)
        free_item(item);
    table_free(table);
}

static table_slot *find_slot(const table *whole, uint64_t hash, table_match *match,
                             const void *key) {
    const table *table = shard_of(whole, hash);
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

/* Makes room for more than `count` items. */
static bool grow(table *table, size_t count) {
    size_t capacity = 8;
    while (capacity / 4 * 3 <= count)
        capacity *= 2;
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

bool table_reserve(table *table, size_t count) {
    return grow(table, count);
}

static bool is_full(const table *table) {
    return table->count >= table->capacity / 4 * 3;
}

static bool add_to_shard(table *whole, table_slot slot) {
    table *shard = shard_of(whole, slot.hash);
    if (is_full(shard) && !grow(shard, shard->count))
        return false;
    place(shard->slots, shard->capacity - 1, slot);
    shard->count += shard != whole;
    whole->count++;
    return true;
}

static bool split(table *whole) {
    table parts = {.capacity = whole->capacity, .shards = calloc(SHARDS, sizeof parts)};
    bool done = parts.shards != NULL;
    for (size_t i = 0; done && i < whole->capacity; i++)
        done = !whole->slots[i].item || add_to_shard(&parts, whole->slots[i]);
    table_free(done ? whole : &parts);
    if (done)
        *whole = parts;
    return done;
}

static bool add_slot(table *table, table_slot slot) {
    bool splits = !table->shards && table->capacity >= SPLIT_CAPACITY && is_full(table);
    return (!splits || split(table)) && add_to_shard(table, slot);
}

bool table_add(table *table, uint64_t hash, void *item) {
    return add_slot(table, (table_slot){.hash = hash, .item = item});
}

/* Later items close the hole, so years of churn leave no tombstones to slow a search. */
static void remove_slot(table *whole, const table_slot *removed) {
    table *table = shard_of(whole, removed->hash);
    table_slot *slots = table->slots;
    size_t mask = table->capacity - 1, hole = (size_t)(removed - slots);
    for (size_t at = (hole + 1) & mask; slots[at].item; at = (at + 1) & mask) {
        if (((at - (size_t)slots[at].hash) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].item = NULL;
    table->count -= table != whole;
    whole->count--;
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

/* The cursor is a slot times SHARDS, plus a shard. */
void *table_next(const table *whole, size_t *cursor) {
    for (size_t shard = *cursor % SHARDS;; *cursor = ++shard) {
        const table *table = whole->shards ? &whole->shards[shard] : whole;
        while (*cursor / SHARDS < table->capacity) {
            void *item = table->slots[*cursor / SHARDS].item;
            *cursor += SHARDS;
            if (item)
                return item;
        }
        if (!whole->shards || shard == SHARDS - 1)
            return NULL;
    }
}

const char *text_set_find(const table *set, const char *text) {
    return table_find(set, hash_text(text), table_is_text, text);
}

const char *text_set_add(table *set, const char *text) {
    const char *kept = text_set_find(set, text);
    if (kept)
        return kept;
    char *copy = strdup(text);
    if (copy && table_add(set, hash_text(copy), copy))
        return copy;
    free(copy);
    return NULL;
}
