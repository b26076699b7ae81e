/* The commands that talk to a daemon, and what they share. Each gives the exit status. */
#ifndef CTL_COMMAND_H
#define CTL_COMMAND_H

#include "ctl/asker.h"

#include <jansson.h>

enum { COMMAND_DONE = 0, COMMAND_FAILED = 1, COMMAND_MISUSED = 2 };

typedef struct command {
    const char *name;
    int argc; /* the command's own arguments */
    char **argv;
    const char *socket; /* or NULL */
    bool json;
    assetd_client *client; /* after command_connect */
    asker *asker;          /* after the first question */
} command;

int command_check_content(command *command);
int command_get(command *command);
int command_metrics(command *command);
int command_record(command *command);
int command_status(command *command);
int command_top(command *command);
int command_trace(command *command);
int command_walk(command *command);
int command_why(command *command);

void command_disconnect(command *command);

/* Prints a line on stderr, and gives `status`. */
int command_complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These print the cause when they fail. */

/* Checks that the arguments are one path, or with NULL that there are none. */
bool command_operand(const command *command, const char **path);
bool command_connect(command *command);

/* Passes on whether a call of the library worked. */
bool command_check(const command *command, assetd_status status);

/* Fails if the daemon has gone, where the library would wait for another. */
bool command_pump(command *command);

/* Gives the answer, for the caller to free, or NULL. The second prints nothing. Neither needs
 * command_connect. */
json_t *command_ask(command *command, query_kind kind, const char *argument);
json_t *command_ask_quietly(command *command, query_kind kind, const char *argument, error *error);

/* If argv[*index] is the option, as NAME VALUE or NAME=VALUE, gives its value and leaves `*index`
 * on the last word used. A missing value is "". */
const char *command_option(int argc, char **argv, int *index, const char *name);

/* Reads a finite number, and gives what follows it, or NULL. */
const char *command_number(const char *text, double *number);

#endif
