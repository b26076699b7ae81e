/* A command line, read through getopt_long. Options are --NAME, --NAME VALUE or --NAME=VALUE, may
 * come anywhere before "--", and are spelled in full. One thread reads at a time. */
#ifndef SYSTEM_ARGUMENTS_H
#define SYSTEM_ARGUMENTS_H

#include "base/error.h"

#include <getopt.h>

/* A table of options. Every table has --help, which is also -h, and --version. */
/* clang-format off */
#define FLAG(name) {name, no_argument, NULL, 0}
#define VALUED(name) {name, required_argument, NULL, 0}
#define OPTIONS(...) (const struct option[]){FLAG("help"), FLAG("version"), __VA_ARGS__, {0}}
/* clang-format on */

typedef enum argument_kind {
    ARGUMENT_OPTION,
    ARGUMENT_OPERAND,
    ARGUMENT_UNKNOWN, /* an option that the table lacks */
    ARGUMENT_NO_VALUE /* an option whose value is missing */
} argument_kind;

/* Fill in the first three. A copy reads on by itself. */
typedef struct arguments {
    const struct option *options;
    int argc;
    char *const *argv;

    /* What was read last. */
    argument_kind kind;
    const char *name;  /* an option's, without its dashes, or "" */
    const char *value; /* an option's, which is "" for a flag, or else the word itself */
    int index;         /* of its last word */
    bool is_literal;   /* it follows "--" */
} arguments;

/* Returns false after the last. */
bool arguments_next(arguments *arguments);

/* The value of the option's last use, or NULL. */
const char *arguments_find(arguments arguments, const char *name);

/* Fails, with the cause, if what was read last is neither an option nor an operand. */
bool arguments_check(const arguments *arguments, const char *program, error *error);

#endif
