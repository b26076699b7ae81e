/* Seeded stacks of mounts whose few names often meet, and paths to ask them for. */
#ifndef SUPPORT_RANDOM_CONTENT_H
#define SUPPORT_RANDOM_CONTENT_H

#include <stdbool.h>
#include <stdint.h>

const char *random_path(uint64_t *state, bool is_pattern);

/* Writes three mounts, and returns their specs with spaces between. In an odd round one of them is
 * a directory, and the others are always zips. */
const char *random_mounts(uint64_t *state, int round);

#endif
