/* Reads the members of the JSON objects in Tiled's files, and writes numbers as Tiled does. */
#ifndef WORLD_TILED_MEMBERS_H
#define WORLD_TILED_MEMBERS_H

#include "world/manifest/problems.h"

#include <jansson.h>
#include <stdint.h>

/* The latest whose format is known here. */
#define TILED_VERSION "Tiled 1.12"

/* A member of the wrong type is a problem. It counts as absent, and so does null. */
const char *member_text(problems *problems, const json_t *json, const char *key, const place *in);
double member_number(problems *problems, const json_t *json, const char *key, double otherwise,
                     const place *in);
uint32_t member_whole(problems *problems, const json_t *json, const char *key, const place *in);
bool member_flag(problems *problems, const json_t *json, const char *key, bool otherwise,
                 const place *in);
const char *member_class(problems *problems, const json_t *json, const place *in);

/* Returns 0xAARRGGBB. */
uint32_t member_color(problems *problems, const json_t *json, const char *key, uint32_t otherwise,
                      const place *in);

/* Returns an index in `words`, which ends in NULL. The first word is the default. It also stands
 * in, with a warning, for a word from a later Tiled. */
int member_word(problems *problems, const json_t *json, const char *key, const char *const *words,
                const place *in);

/* Empty unless it is a list of objects. */
json_t *member_list(problems *problems, const json_t *json, const char *key, const place *in);

/* Numbers keep the 15 digits that Tiled writes, so a printed manifest reads back the same. */
enum { TILED_DIGITS = 15 };
double tiled_round(double number);
json_t *tiled_number(double number);
json_t *tiled_pair(double x, double y);

#endif
