/* A hash table for what a frame may add thousands of. Each shard grows alone, so no step of work
 * pays for moving the whole table. Zeroed, it is empty. */
#ifndef SCENE_DATA_BIG_TABLE_H
#define SCENE_DATA_BIG_TABLE_H

#include "base/table.h"

enum { BIG_TABLE_SHARD_BITS = 6 };

typedef struct big_table {
    size_t count;
    table shards[1 << BIG_TABLE_SHARD_BITS];
} big_table;

static inline size_t big_table_shard(uint64_t hash) {
    return (size_t)(hash >> (64 - BIG_TABLE_SHARD_BITS));
}

static inline void *big_table_find(const big_table *big, uint64_t hash, table_match *match,
                                   const void *key) {
    return table_find(&big->shards[big_table_shard(hash)], hash, match, key);
}

static inline bool big_table_add(big_table *big, uint64_t hash, void *item) {
    bool added = table_add(&big->shards[big_table_shard(hash)], hash, item);
    big->count += added;
    return added;
}

/* Does nothing if the item is not there. */
static inline void big_table_remove(big_table *big, uint64_t hash, const void *item) {
    table *shard = &big->shards[big_table_shard(hash)];
    big->count -= shard->count;
    table_remove(shard, hash, item);
    big->count += shard->count;
}

/* `free_item` is called for each item, and may be NULL. */
static inline void big_table_free(big_table *big, void (*free_item)(void *item)) {
    for (size_t i = 0; i < 1 << BIG_TABLE_SHARD_BITS; i++) {
        size_t cursor = 0;
        for (void *item; free_item && (item = table_next(&big->shards[i], &cursor));)
            free_item(item);
        table_free(&big->shards[i]);
    }
    big->count = 0;
}

#endif
