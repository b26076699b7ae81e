/* The daemon's status in words, as `status` prints it and `top` draws it. */
#ifndef CTL_STATUS_H
#define CTL_STATUS_H

#include "base/buffer.h"

#include <jansson.h>

void status_add_totals(buffer *text, const json_t *status);

/* Those that hold the most come first. Each has at most `most_lines` of each kind of detail. */
void status_add_clients(buffer *text, const json_t *status, size_t most_lines);

#endif
