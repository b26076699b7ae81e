/* Learns the digest of a file's content, a slice at a time. Servers that start together ask for the
 * same files, so all who want one file's digest take turns at one pass over it. */
#ifndef RECIPES_HASHER_H
#define RECIPES_HASHER_H

#include "recipes/maker.h"

#include <nettle/sha2.h>

typedef struct hasher hasher;

/* `*own` starts as NULL, and is NULL again after READER_DONE or READER_FAILED. */
reader_result hasher_slice(hasher **own, const entry *entry, portion *portion, digest *content,
                           error *error);
void hasher_fetch(hasher *hasher);
void hasher_leave(hasher **own);
void hasher_plan(const entry *entry, maker *maker);

digest digest_finish(struct sha256_ctx *state);

#endif
