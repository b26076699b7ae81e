/* Unicode can write an accented letter as one character, or as a letter and then a mark. Editors
 * use the first form and macOS often uses the second, for the same name. */
#ifndef INDEX_COMPOSE_H
#define INDEX_COMPOSE_H

#include <stdint.h>

/* In UTF-8, no mark begins with a lower byte. */
enum { COMPOSE_LEAST_BYTE = 0xcc };

/* The one character that a letter and the mark after it stand for, or 0. */
uint32_t compose(uint32_t letter, uint32_t mark);

#endif
