#include "system/arguments.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* getopt_long starts afresh at each option, so that none of its state lasts between calls. */
static void read_option(arguments *arguments) {
    const char *word = arguments->value;
    int before = arguments->index - 1, row = 0; /* for -h, it stays on --help */
    optind = 0;
    int found = getopt_long(arguments->argc - before, arguments->argv + before, "+:h",
                            arguments->options, &row);
    const char *name = arguments->options[row].name;
    bool is_in_full = found == 0 && strcspn(word + 2, "=") == strlen(name);
    if (is_in_full || strcmp(word, "-h") == 0) {
        arguments->kind = ARGUMENT_OPTION;
        arguments->name = name;
        arguments->value = optarg ? optarg : "";
        arguments->index = before + optind - 1;
    } else {
        arguments->kind = found == ':' ? ARGUMENT_NO_VALUE : ARGUMENT_UNKNOWN;
    }
}

bool arguments_next(arguments *arguments) {
    if (++arguments->index >= arguments->argc)
        return false;
    const char *word = arguments->argv[arguments->index];
    if (!arguments->is_literal && strcmp(word, "--") == 0) {
        arguments->is_literal = true;
        return arguments_next(arguments);
    }
    arguments->kind = ARGUMENT_OPERAND;
    arguments->name = "";
    arguments->value = word;
    /* A negative number is an operand, and so is a dash alone. */
    if (!arguments->is_literal && word[0] == '-' && !strchr(".0123456789", word[1]))
        read_option(arguments);
    return true;
}

const char *arguments_find(arguments arguments, const char *name) {
    const char *value = NULL;
    while (arguments_next(&arguments))
        if (strcmp(arguments.name, name) == 0)
            value = arguments.value;
    return value;
}

bool arguments_check(const arguments *arguments, const char *program, error *error) {
    const char *word = arguments->value;
    if (arguments->kind == ARGUMENT_NO_VALUE)
        return FAIL(error, ASSETD_INVALID, "%s needs a value; see %s --help", word, program);
    if (arguments->kind != ARGUMENT_UNKNOWN)
        return true;
    char name[64];
    const char *start = word + strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    near_match match = {.wanted = name};
    for (const struct option *option = arguments->options; option->name; option++)
        near_match_offer(&match, option->name);
    return match.best
               ? FAIL(error, ASSETD_INVALID, "no option %s; did you mean --%s?", word, match.best)
               : FAIL(error, ASSETD_INVALID, "no option %s; see %s --help", word, program);
}
