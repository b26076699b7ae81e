/* A circular list whose links live inside its items. A zeroed link is in no list. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

typedef struct list {
    struct list *next, *prev;
} list;

#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `at`, and no other item. */
#define LIST_EACH(at, head)                                                                        \
    for (list * (at) = (head)->next, *at##_next = (at)->next; (at) != (head);                      \
         (at) = at##_next, at##_next = (at)->next)

static inline void list_init(list *head) {
    head->next = head->prev = head;
}

static inline bool list_empty(const list *head) {
    return head->next == head;
}

static inline bool list_linked(const list *item) {
    return item->next != NULL;
}

/* Puts `item` before `head`, which is at the list's end. */
static inline void list_append(list *head, list *item) {
    item->next = head;
    item->prev = head->prev;
    head->prev->next = item;
    head->prev = item;
}

/* Does nothing to an item that is in no list. */
static inline void list_remove(list *item) {
    if (!list_linked(item))
        return;
    item->prev->next = item->next;
    item->next->prev = item->prev;
    item->next = item->prev = NULL;
}

/* Puts an item at the end of `head`, from any list or none. */
static inline void list_move(list *head, list *item) {
    list_remove(item);
    list_append(head, item);
}

/* For a list that is walked in steps: `cursor` is the next item to visit, and stays valid. */
static inline void list_remove_walked(list *item, list **cursor) {
    if (*cursor == item)
        *cursor = item->next;
    list_remove(item);
}

/* Moves all the items of `from` to the end of `head`. */
static inline void list_splice(list *head, list *from) {
    if (list_empty(from))
        return;
    from->next->prev = head->prev;
    head->prev->next = from->next;
    from->prev->next = head;
    head->prev = from->prev;
    list_init(from);
}

/* Removes and gives the first item, or NULL. */
static inline list *list_take(list *head) {
    list *item = head->next;
    if (item == head)
        return NULL;
    head->next = item->next;
    item->next->prev = head;
    item->next = item->prev = NULL;
    return item;
}

#endif
