/* assetctl's command line: picks the command, checks its arguments against a table, and runs it. */
#include "base/array.h"
#include "base/text.h"
#include "ctl/command.h"
#include "recipes/helpers.h"
#include "recipes/maker.h"
#include "settings/settings.h"

#include <string.h>

#define SHARED VALUED("socket"), FLAG("json")

typedef struct verb {
    const char *name, *arguments, *summary;
    int (*run)(command *command);
    const struct option *options;
    int operand_count;
    bool takes_more;
    const char *needs; /* the operands, in words */
} verb;

static const verb verbs[] = {
    {"status", "", "memory, budgets, mounts, and what each client holds", command_status,
     .options = OPTIONS(SHARED)},
    {"top", "", "the same, live", command_top, .options = OPTIONS(SHARED)},
    {"why", "PATH", "where an asset comes from, and who holds it", command_why, OPTIONS(SHARED),
     .operand_count = 1, .needs = "an asset's path"},
    {"get",
     "[--image | --sound [--rate HZ] [--channels N] | --texture [--max-side N] [--linear]] PATH",
     "an asset's bytes on stdout, or decoded as a PNG, a WAV or mips", command_get,
     OPTIONS(SHARED, FLAG("image"), FLAG("sound"), VALUED("rate"), VALUED("channels"),
             FLAG("texture"), VALUED("max-side"), FLAG("linear")),
     .operand_count = 1, .needs = "an asset's path"},
    {"walk", "--radius R [--layer NAME] [--events] [--tilemaps] X,Y[,Z]...",
     "moves a focus, and prints what comes and goes", command_walk,
     OPTIONS(SHARED, VALUED("radius"), VALUED("layer"), FLAG("events"), FLAG("tilemaps")),
     .operand_count = 1, .takes_more = true, .needs = "at least one point, such as 0,0"},
    {"metrics", "", "the status as Prometheus text", command_metrics, .options = OPTIONS(SHARED)},
    {"trace", "[--seconds N]", "a Chrome trace of the next 5 seconds, on stdout", command_trace,
     .options = OPTIONS(SHARED, VALUED("seconds"))},
    {"cache", "[--clear] [--config FILE] [--set NAME=VALUE]...", "shows or clears the disk cache",
     command_cache, .options = OPTIONS(SHARED, FLAG("clear"), VALUED("config"), VALUED("set"))},
    {"record", "[--name NAME] OUT -- COMMAND...",
     "runs a game, and writes what it acquired as a load list", command_record,
     OPTIONS(SHARED, VALUED("name")), .takes_more = true},
    {"pack",
     "[--level N] [--follow-links] [--decode] [--ignore-case | --keep-case] [--code-page NAME] "
     "[--force] OUT SOURCE...",
     "makes a zstd zip of directories and zips; later ones win", command_pack,
     OPTIONS(SHARED, VALUED("level"), FLAG("follow-links"), FLAG("decode"), FLAG("ignore-case"),
             FLAG("keep-case"), VALUED("code-page"), FLAG("force")),
     .operand_count = 2, .takes_more = true,
     .needs = "the file to write, then at least one directory or zip"},
    {"verify", "PATH...", "checks every entry of packs", command_verify, OPTIONS(SHARED),
     .operand_count = 1, .takes_more = true, .needs = "the path of a pack"},
    {"check", "[--strict] OPTION...", "checks all that assetd would open with these options",
     command_check_content, .options = OPTIONS(SHARED, FLAG("strict"), SETTINGS_OPTIONS)},
    {"import", "[--root DIR] [--ignore-case] FILE",
     "the manifest for a Tiled map or world, on stdout", command_import,
     OPTIONS(SHARED, VALUED("root"), FLAG("ignore-case")), .operand_count = 1,
     .needs = "a Tiled map (.tmx, .tmj, .json) or world (.world)"},
};

static void print_usage(FILE *to) {
    fprintf(to, "Usage: assetctl [--socket PATH] [--json] COMMAND [ARGUMENT]...\n\n");
    for (const verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++)
        fprintf(to, "  %s%s%s\n      %s\n", verb->name, *verb->arguments ? " " : "",
                verb->arguments, verb->summary);
    fprintf(to,
            "\n  --socket PATH  the daemon's socket (default: $ASSETD_SOCKET, or your own daemon)\n"
            "  --json         report as JSON\n"
            "  --help, --version\n\n"
            "Exit status: 0 done, 1 failed, 2 wrong usage.\n");
}

static void print_verb_usage(FILE *to, const verb *verb) {
    fprintf(to, "Usage: assetctl %s%s%s\n", verb->name, *verb->arguments ? " " : "",
            verb->arguments);
}

static const verb *find_verb(const char *name) {
    near_match match = {.wanted = name};
    for (const verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (strcmp(name, verb->name) == 0)
            return verb;
        near_match_offer(&match, verb->name);
    }
    if (match.best)
        command_complain(0, "no command \"%s\"; did you mean \"%s\"?", name, match.best);
    else
        command_complain(0, "no command \"%s\"; see assetctl --help", name);
    return NULL;
}

static bool take_operands(command *command, const verb *verb, int name_index) {
    error error;
    for (arguments at = command->arguments; arguments_next(&at);) {
        if (!arguments_check(&at, "assetctl", &error))
            return command_complain(false, "%s", error.text);
        if (at.kind != ARGUMENT_OPERAND || at.index <= name_index)
            continue;
        if (command->operand_count == verb->operand_count && !verb->takes_more)
            return command_complain(false, "%s did not expect \"%s\"", verb->name, at.value);
        command->operands[command->operand_count++] = at.argv[at.index];
        command->literal_count += at.is_literal;
    }
    if (command->socket && !*command->socket)
        return command_complain(false, "--socket needs a path");
    return command->operand_count >= verb->operand_count ||
           command_complain(false, "%s needs %s", verb->name, verb->needs);
}

static int run_verb(const verb *verb, int argc, char **argv, int name_index) {
    command command = {.arguments = {verb->options, argc, .argv = argv},
                       .operands = calloc((size_t)argc, sizeof *argv)};
    if (!command.operands)
        return command_complain(COMMAND_FAILED, "out of memory");
    command.socket = command_option(&command, "socket");
    command.json = command_option(&command, "json");
    int status = take_operands(&command, verb, name_index) ? verb->run(&command) : COMMAND_MISUSED;
    if (status == COMMAND_MISUSED)
        print_verb_usage(stderr, verb);
    assetd_disconnect(command.client);
    asker_close(command.asker);
    free(command.operands);
    return status;
}

int command_run(int argc, char **argv) {
    arguments at = {OPTIONS(SHARED), argc, .argv = argv};
    if (arguments_find(at, "version")) {
        printf("assetctl " ASSETD_VERSION "\n");
        return COMMAND_DONE;
    }
    bool help = arguments_find(at, "help");
    while (arguments_next(&at) && (at.kind == ARGUMENT_OPTION || strcmp(at.value, "help") == 0))
        help |= at.kind == ARGUMENT_OPERAND;
    if (at.index >= argc) {
        print_usage(help ? stdout : stderr);
        return help ? COMMAND_DONE : COMMAND_MISUSED;
    }
    error error;
    if (!arguments_check(&at, "assetctl", &error))
        return command_complain(COMMAND_MISUSED, "%s", error.text);
    const verb *verb = find_verb(at.value);
    if (!verb)
        return COMMAND_MISUSED;
    if (help) {
        print_verb_usage(stdout, verb);
        printf("  %s\n", verb->summary);
        return COMMAND_DONE;
    }
    helpers_open(MOST_HELPERS); /* a helper for each thread that decodes */
    int status = run_verb(verb, argc, argv, at.index);
    makers_close();
    return status;
}
