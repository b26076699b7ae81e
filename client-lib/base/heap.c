#include "base/heap.h"

#include <stddef.h>

static heap_node *meld(const heap *heap, heap_node *a, heap_node *b) {
    if (!a || !b)
        return a ? a : b;
    heap_node *top = heap->before(b, a) ? b : a;
    heap_node *under = top == a ? b : a;
    under->prev = top;
    under->next = top->child;
    if (top->child)
        top->child->prev = under;
    top->child = under;
    return top;
}

static heap_node *take_sibling(heap_node **siblings) {
    heap_node *node = *siblings;
    if (node) {
        *siblings = node->next;
        node->next = node->prev = NULL;
    }
    return node;
}

static heap_node *meld_siblings(const heap *heap, heap_node *siblings) {
    heap_node *pairs = NULL;
    while (siblings) {
        heap_node *left = take_sibling(&siblings);
        heap_node *pair = meld(heap, left, take_sibling(&siblings));
        pair->next = pairs;
        pairs = pair;
    }
    heap_node *top = NULL;
    while (pairs)
        top = meld(heap, top, take_sibling(&pairs));
    return top;
}

void heap_add(heap *heap, heap_node *node) {
    *node = (heap_node){0};
    heap->first = meld(heap, heap->first, node);
}

void heap_remove(heap *heap, heap_node *node) {
    if (node == heap->first) {
        heap->first = NULL;
    } else {
        *(node->prev->child == node ? &node->prev->child : &node->prev->next) = node->next;
        if (node->next)
            node->next->prev = node->prev;
    }
    heap->first = meld(heap, heap->first, meld_siblings(heap, node->child));
}
