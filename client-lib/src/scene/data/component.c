#include "src/scene/data/component.h"

#include "base/array.h"
#include "base/table.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    MIN_COMPONENTS_PER_BLOCK = 32,
    MAX_COMPONENTS_PER_BLOCK = 4096,
    MAX_BLOCK_BYTES = 1 << 20,
    CHANGES_PER_BATCH = 16
};

static size_t stride_bytes(const component_type *type) {
    return type->size_bytes > 0 ? type->size_bytes : 1;
}

static int compare_spans(const void *a, const void *b) {
    size_t left = ((const byte_span *)a)->offset, right = ((const byte_span *)b)->offset;
    return (left > right) - (left < right);
}

static bool is_synced_text(const assetd_field *field) {
    return (field->flags & ASSETD_FIELD_SYNCED) && field_borrows_text(field);
}

/* Joins fields with their neighbours, in `type->spans`: all, or those whose bytes are synced. */
static void join_spans(component_type *type, bool synced) {
    size_t count = 0;
    FIELD_EACH (field, type)
        if (!synced || ((field->flags & ASSETD_FIELD_SYNCED) && !is_synced_text(field)))
            type->spans[count++] = (byte_span){field->offset, field_size_bytes(field)};
    qsort(type->spans, count, sizeof *type->spans, compare_spans);
    byte_span *last = NULL;
    type->span_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (last && last->offset + last->size_bytes == type->spans[i].offset) {
            last->size_bytes += type->spans[i].size_bytes;
        } else {
            last = &type->spans[type->span_count++];
            *last = type->spans[i];
        }
    }
}

static bool list_synced_words(component_type *type) {
    size_t capacity = 0;
    join_spans(type, true);
    for (const byte_span *span = type->spans; span < type->spans + type->span_count; span++) {
        for (size_t at = 0; at < span->size_bytes; at += sizeof(uint64_t)) {
            if (!array_reserve(&type->synced_words, &capacity, type->synced_word_count + 1,
                               sizeof(synced_word)))
                return false;
            synced_word *word = &type->synced_words[type->synced_word_count++];
            *word = (synced_word){.offset = span->offset + at};
            memset(&word->mask, 0xff, MIN(span->size_bytes - at, sizeof word->mask));
        }
    }
    if (!array_reserve(&type->synced_words, &capacity, type->synced_word_count + 1,
                       sizeof(synced_word)))
        return false;
    if (type->syncs_texts)
        type->synced_words[type->synced_word_count++] = (synced_word){.mask = 0};
    return true;
}

static bool copy_layout(component_type *type, const assetd_component_desc *desc) {
    type->order = desc->order;
    type->size_bytes = desc->size;
    type->name = strdup(desc->name);
    type->blank = calloc(1, stride_bytes(type));
    type->scratch = calloc(1, stride_bytes(type));
    type->fields = calloc(desc->field_count + 1, sizeof *type->fields);
    type->spans = calloc(desc->field_count + 1, sizeof *type->spans);
    if (!type->name || !type->blank || !type->scratch || !type->fields || !type->spans)
        return false;
    for (size_t i = 0; i < desc->field_count; i++) {
        assetd_field *field = &type->fields[type->field_count++];
        *field = desc->fields[i];
        if (!(field->name = strdup(field->name)))
            return false;
        type->has_references |= field->kind == ASSETD_FIELD_OBJECT;
        type->has_assets |= field->kind == ASSETD_FIELD_ASSET;
        type->borrows_texts |= field_borrows_text(field);
        type->syncs_texts |= is_synced_text(field);
        error unused;
        if (field->kind == ASSETD_FIELD_TEXT)
            field_store(field, &(assetd_value){.kind = ASSETD_VALUE_TEXT, .text = ""}, type->blank,
                        &unused);
    }
    if (!list_synced_words(type))
        return false;
    join_spans(type, false);
    return true;
}

component_type *component_create_type(const assetd_component_desc *desc) {
    component_type *type = calloc(1, sizeof *type);
    if (!type || copy_layout(type, desc))
        return type;
    component_free_type(type);
    return NULL;
}

void component_free_type(component_type *type) {
    for (component_block *block; (block = type->blocks);) {
        type->blocks = block->next;
        free(block->memory);
        free(block);
    }
    for (size_t i = 0; i < type->field_count; i++)
        free((char *)type->fields[i].name);
    update_list_free(&type->update_list);
    free(type->fields);
    free(type->spans);
    free(type->synced_words);
    free(type->blank);
    free(type->scratch);
    free(type->name);
    free(type);
}

bool component_before(const component_type *a, const component_type *b) {
    return a->order != b->order ? a->order < b->order : strcmp(a->name, b->name) < 0;
}

static void fail_unknown(error *error, const char *problem, const char *near) {
    if (near)
        error_set(error, ASSETD_MISMATCH, "%s; did you mean \"%s\"?", problem, near);
    else
        error_set(error, ASSETD_MISMATCH, "%s", problem);
}

component_type *component_type_among(component_type *const *types, size_t count, const char *name,
                                     error *error) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(types[i]->name, name) == 0)
            return types[i];
    if (!error)
        return NULL;
    near_match match = {.wanted = name};
    for (size_t i = 0; i < count; i++)
        near_match_offer(&match, types[i]->name);
    fail_unknown(error, "the component is not registered with assetd_register", match.best);
    return NULL;
}

const assetd_field *component_field(const component_type *type, const char *name, error *error) {
    for (size_t i = 0; i < type->field_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    if (!error)
        return NULL;
    near_match match = {.wanted = name};
    for (size_t i = 0; i < type->field_count; i++)
        near_match_offer(&match, type->fields[i].name);
    fail_unknown(error, "the type declares no such field", match.best);
    return NULL;
}

/* Memory */

static size_t whole_lines(size_t size_bytes) {
    return (size_bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
}

static component_block *add_block(component_type *type, const gates *gates) {
    /* Blocks double: a rare type stays small, and a common one is read in long runs. */
    size_t count =
        MIN(MAX(type->update_list.room, MIN_COMPONENTS_PER_BLOCK), MAX_COMPONENTS_PER_BLOCK);
    count = MIN(count, MAX_BLOCK_BYTES / stride_bytes(type) + 1);
    /* The shadows come last, so a synced word may reach past the end of the last component. */
    size_t memory_bytes = whole_lines(count * stride_bytes(type));
    size_t shadow_bytes = whole_lines(count * type->synced_word_count * sizeof(uint64_t));
    component_block *block = malloc(sizeof *block + count * sizeof(component));
    char *memory = aligned_alloc(CACHE_LINE_BYTES, memory_bytes + shadow_bytes);
    if (!block || !memory ||
        !update_list_reserve(&type->update_list, gates, type->update_list.room + (uint32_t)count)) {
        free(block);
        free(memory);
        return NULL;
    }
    *block = (component_block){type->blocks, memory, (void *)(memory + memory_bytes), 0, count};
    return type->blocks = block;
}

component *component_take(component_type *type, const gates *gates) {
    component *taken = type->free_components;
    if (taken) {
        type->free_components = taken->next;
    } else {
        component_block *block = type->blocks;
        if ((!block || block->used == block->count) && !(block = add_block(type, gates)))
            return NULL;
        size_t index = block->used++;
        taken = &block->components[index];
        taken->self = block->memory + index * stride_bytes(type);
        taken->shadow_offset = (uint32_t)((char *)&block->shadows[index * type->synced_word_count] -
                                          (char *)taken->self);
    }
    *taken = (component){.type = type, .self = taken->self, .shadow_offset = taken->shadow_offset};
    memcpy(taken->self, type->blank, type->size_bytes);
    memset((char *)taken->self + taken->shadow_offset, 0,
           type->synced_word_count * sizeof(uint64_t));
    component_sync(taken);
    return taken;
}

void component_give(component *component) {
    component->owner = NULL;
    component->next = component->type->free_components;
    component->type->free_components = component;
}

/* Shadows */

void component_sync(const component *component) {
    const component_type *type = component->type;
    char *self = component->self, *shadow = self + component->shadow_offset;
    for (size_t i = 0; i < type->synced_word_count - type->syncs_texts; i++)
        memmove(shadow + i * sizeof(uint64_t), self + type->synced_words[i].offset,
                sizeof(uint64_t));
}

bool component_sync_texts(const component *component) {
    const component_type *type = component->type;
    if (!type->syncs_texts)
        return false;
    uint64_t hash = 0, old;
    FIELD_EACH (field, type) {
        assetd_value value;
        if (is_synced_text(field) && field_load(field, component->self, &value))
            hash = hash_number(hash ^ hash_text(value.text));
    }
    char *shadow = (char *)component->self + component->shadow_offset +
                   (type->synced_word_count - 1) * sizeof hash;
    memcpy(&old, shadow, sizeof old);
    memcpy(shadow, &hash, sizeof hash);
    return hash != old;
}

/* Whether any of `count` components from `index` on differs from its shadow. */
static inline __attribute__((always_inline)) bool differs(const component_type *type,
                                                          const component_block *block,
                                                          size_t index, size_t count,
                                                          size_t word_count) {
    const char *self = block->memory + index * type->size_bytes;
    const uint64_t *shadow = block->shadows + index * word_count;
    uint64_t any = 0;
#pragma GCC unroll 3
    for (size_t i = 0; i < word_count; i++) {
        uint64_t difference = 0, word;
#pragma GCC unroll 4
        for (size_t k = 0; k < count; k++) {
            memcpy(&word, self + k * type->size_bytes + type->synced_words[i].offset, sizeof word);
            difference |= word ^ shadow[k * word_count + i];
        }
        any |= difference & type->synced_words[i].mask;
    }
    return any != 0;
}

/* The first component from `index` on that differs from its shadow, or `block->used`. */
static inline __attribute__((always_inline)) size_t next_change(const component_type *type,
                                                                const component_block *block,
                                                                size_t index, size_t word_count) {
    while (index + 4 <= block->used && !differs(type, block, index, 4, word_count))
        index += 4;
    while (index < block->used && !differs(type, block, index, 1, word_count))
        index++;
    return index;
}

/* Fills `found` from `*index` on. Each find is a cache miss, so a batch of them is fetched at once.
 */
static size_t find_batch(const component_type *type, component_block *block, size_t *index,
                         component **found) {
    size_t count = 0, words = type->synced_word_count, at = *index;
    for (; count < CHANGES_PER_BATCH; at++) {
        /* With a constant count, the offsets and masks stay in registers. */
        at = words == 1   ? next_change(type, block, at, 1)
             : words == 2 ? next_change(type, block, at, 2)
             : words == 3 ? next_change(type, block, at, 3)
                          : next_change(type, block, at, words);
        if (at == block->used)
            break;
        found[count++] = &block->components[at];
        __builtin_prefetch(&block->components[at].owner);
    }
    *index = at;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(found[i]->owner);
    return count;
}

void component_find_changes(const component_type *type,
                            void (*changed)(component *component, void *user), void *user) {
    for (component_block *block = type->synced_word_count > 0 ? type->blocks : NULL; block;
         block = block->next) {
        for (size_t index = 0; index < block->used;) {
            component *found[CHANGES_PER_BATCH];
            for (size_t i = 0, count = find_batch(type, block, &index, found); i < count; i++) {
                component_sync(found[i]);
                changed(found[i], user);
            }
        }
    }
}
