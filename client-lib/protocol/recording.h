/* How a game's clients tell `assetctl record` what they acquire. */
#ifndef PROTOCOL_RECORDING_H
#define PROTOCOL_RECORDING_H

#include "protocol/protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Names an existing file, to which clients append a record for each acquire: a head, its path, and
 * a zero byte. The daemon could not, since it never hears of many of them. A client
 * that cannot add one makes the file read-only, which needs no room. */
#define RECORDING_VARIABLE "ASSETD_RECORD"

/* A head is the form as a digit. A texture's goes on with `linear` as a digit, `max_side` and a
 * space. */
typedef struct record_head {
    char text[16];
} record_head;

static inline record_head record_head_of(recipe recipe) {
    record_head head = {{(char)('0' + recipe.form)}};
    if (recipe.form == FORM_TEXTURE)
        snprintf(head.text + 1, sizeof head.text - 1, "%d%d ", recipe.linear, recipe.max_side);
    return head;
}

/* Returns the path, which is "" if the record is cut short. */
static inline const char *record_read(const char *record, recipe *result) {
    *result = (recipe){.form = (uint8_t)(record[0] - '0')};
    if (result->form != FORM_TEXTURE || !record[1])
        return record + (*record != '\0');
    char *end;
    result->linear = record[1] == '1';
    result->max_side = (uint16_t)strtoul(record + 2, &end, 10);
    return end + (*end == ' ');
}

/* A client that cannot open the file sends a datagram here, with its name and the cause. The
 * address is abstract, so it is reached by any user and from any mount namespace. */
static inline struct sockaddr_un recording_address(const char *file) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = strrchr(file, '/');
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.100s", name ? name + 1 : file);
    return address;
}

#endif
