/* assetctl's commands, and what they share. Each gives the exit status. */
#ifndef CTL_COMMAND_H
#define CTL_COMMAND_H

#include "base/buffer.h"
#include "base/error.h"
#include "ctl/asker.h"
#include "system/arguments.h"

#include <jansson.h>
#include <limits.h>

enum { COMMAND_DONE = 0, COMMAND_FAILED = 1, COMMAND_MISUSED = 2 };

typedef struct command {
    arguments arguments; /* the whole command line, which fits the command's table */
    char **operands;     /* those after the command's name, and then NULL */
    int operand_count;
    int literal_count;    /* how many of them follow "--" */
    const char *socket;   /* or NULL */
    char found[PATH_MAX]; /* the socket that was found, if none was named */
    bool json;
    assetd_client *client; /* after command_connect */
    asker *asker;          /* after the first question */
} command;

int command_run(int argc, char **argv);

int command_cache(command *command);
int command_check_content(command *command);
int command_get(command *command);
int command_import(command *command);
int command_metrics(command *command);
int command_pack(command *command);
int command_record(command *command);
int command_status(command *command);
int command_top(command *command);
int command_trace(command *command);
int command_verify(command *command);
int command_walk(command *command);
int command_why(command *command);

/* The option's value, which is "" for a flag, or NULL if it was not given. */
static inline const char *command_option(const command *command, const char *name) {
    return arguments_find(command->arguments, name);
}

/* Prints a line on stderr, and gives `status`. */
int command_complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* find.c: fails unless the user has exactly one daemon. */
bool command_find_daemon(char socket[PATH_MAX], error *error);

/* These print the cause when they fail. */
bool command_connect(command *command);
bool command_daemon_answers(command *command);

/* Passes on whether a call of the library worked. */
bool command_check(const command *command, assetd_status status);

/* Fails if the daemon has gone, where the library would wait for another. */
bool command_pump(command *command);

/* Gives the answer, for the caller to free, or NULL. The second prints nothing. Neither needs
 * command_connect. */
json_t *command_ask(command *command, query_kind kind, const char *argument);
json_t *command_ask_quietly(command *command, query_kind kind, const char *argument, error *error);

/* Reads a finite number, and gives what follows it, or NULL. */
const char *command_number(const char *text, double *number);

/* list_file.c: puts a load list into a manifest's text, and leaves the rest of the text as it is.
 */

/* Adds the manifest at `path` to `out`, with `list`, which is JSON, as its load list `name`. A file
 * that is missing or empty counts as an empty manifest. The file is not changed. */
bool list_file_merge(const char *path, const char *name, const char *list, buffer *out,
                     error *error);

#endif
