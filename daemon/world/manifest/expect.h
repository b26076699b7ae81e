/* Checks of one JSON value's shape. Each notes a problem if the value is there and is wrong, and
 * gives false or NULL if it is wrong or absent. */
#ifndef WORLD_MANIFEST_EXPECT_H
#define WORLD_MANIFEST_EXPECT_H

#include "world/manifest/problems.h"

#include <jansson.h>
#include <stdint.h>

/* Notes `expected WANTED, but found ...`. */
void expect_failed(problems *problems, const json_t *json, const place *place, const char *wanted);

/* `keys` ends in NULL, and is itself NULL where any key will do. An unknown key is a problem, but
 * the object is still good to read. */
bool expect_object(problems *problems, json_t *json, const place *place, const char *const *keys);
bool expect_list(problems *problems, const json_t *json, const place *place);
const char *expect_text(problems *problems, const json_t *json, const place *place);
bool expect_bool(problems *problems, const json_t *json, const place *place);
bool expect_whole(problems *problems, const json_t *json, const place *place, uint32_t most,
                  uint32_t *number);

/* Gives how many numbers the list has, or 0. */
unsigned expect_numbers(problems *problems, const json_t *json, const place *place, unsigned least,
                        unsigned most, double *numbers);

/* Gives the word's index in `words`, which ends in NULL, or -1. word_index notes no problem. */
int word_index(const char *word, const char *const *words);
int expect_word(problems *problems, const json_t *json, const place *place,
                const char *const *words);

/* A name is not empty, and is within the limit. */
bool expect_name(problems *problems, const char *name, const place *place);

#endif
