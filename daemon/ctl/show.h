/* Reading the daemon's answers, and writing them for people and for programs. */
#ifndef CTL_SHOW_H
#define CTL_SHOW_H

#include "assetd_tilemap.h"
#include "assetd_world.h"
#include "base/buffer.h"
#include "ctl/command.h"

#include <jansson.h>

/* By a path such as "memory.cap_bytes". What is missing is NULL or 0. */
json_t *answer_at(const json_t *object, const char *path);
long long answer_number(const json_t *object, const char *path);

/* Texts that last to the end of the statement, to pass to printf as `.text`. */
typedef struct shown {
    char text[32];
} shown;

typedef struct shown_name {
    char text[4 * 4096 + 1];
} shown_name;

shown show_bytes(long long size_bytes);
shown show_duration(long long duration_ms);
shown show_count(long long count, const char *noun);
shown_name show_text(const char *text);
shown_name show_name(const json_t *object, const char *path);

/* What follows a hold's name: its decoded form, as in ", as pixels", or nothing. */
const char *show_form(const json_t *hold);

/* A JSON string of any bytes, or NULL when out of memory. */
json_t *show_string(const char *text);

/* Adds UTF-8 as a JSON string. */
void show_add_quoted(buffer *text, const char *words);

/* These print to stdout and free what they are given. They complain, and are false, if making it
 * ran out of memory. The JSON takes one line, which show_json_then ends as it is told. */
bool show_buffer(buffer *text);
bool show_json(json_t *json);
bool show_json_then(json_t *json, const char *ending);

/* A bar on stderr, if that is a terminal. */
typedef struct progress_bar {
    const char *doing; /* "packing" */
    size_t total_count;
    uint64_t total_bytes, shown_ns;
} progress_bar;

void show_progress(progress_bar *bar, size_t done_count, uint64_t done_bytes);
void show_clear_progress(progress_bar *bar);

/* The whole of a command that connects, asks, and prints the answer as JSON or as described. */
int show_answer(command *command, query_kind kind, const char *argument,
                void (*describe)(buffer *text, const json_t *answer));

/* status.c: the daemon's status in words, as `status` prints it and `top` draws it. */
void status_add_totals(buffer *text, const json_t *status);

/* Those that hold the most come first. Each has at most `most_lines` of each kind of detail. */
void status_add_clients(buffer *text, const json_t *status, size_t most_lines);

/* walk_json.c: what `walk` prints as JSON: a blueprint's nodes as a manifest would write them, and
 * a cell's layers and tilesets in the words of assetd_tilemap.h. */

/* Adds all that was authored for the node, and its children, to `object`. */
bool walk_node_describe(json_t *object, assetd_client *client, assetd_asset cell, uint32_t index);

/* Returns JSON's null for a cell that is no map, and NULL on failure. */
json_t *walk_tilemap_describe(assetd_client *client, assetd_asset cell);

#endif
