/* A priority queue whose nodes live inside its items (a pairing heap), so no call can fail. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdbool.h>

typedef struct heap_node {
    struct heap_node *child, *next;
    struct heap_node *prev; /* the sibling before, or the parent of a first child */
} heap_node;

typedef struct heap {
    heap_node *first; /* NULL when empty */
    bool (*before)(const heap_node *a, const heap_node *b);
} heap;

/* To change an item's key, remove it and add it again. */
void heap_add(heap *heap, heap_node *node);
void heap_remove(heap *heap, heap_node *node);

#endif
