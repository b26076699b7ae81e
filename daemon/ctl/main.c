/* assetctl: picks the command, takes out the options that all of them share, and runs it. */
#include "base/array.h"
#include "base/standard_descriptors.h"
#include "base/text.h"
#include "ctl/command.h"
#include "ctl/import.h"
#include "ctl/pack.h"
#include "ctl/verify.h"

#include <errno.h>
#include <string.h>

typedef struct verb {
    const char *name, *arguments, *summary;
    int (*run)(command *command);
} verb;

static int run_pack(command *command) {
    return command_pack(command->argc, command->argv, command->json);
}

static int run_verify(command *command) {
    return command_verify(command->argc, command->argv, command->json);
}

static int run_import(command *command) {
    return command_import(command->argc, command->argv);
}

static const verb verbs[] = {
    {"status", "", "memory, budgets, mounts, and what each client holds", command_status},
    {"top", "", "the same, live", command_top},
    {"why", "PATH", "where an asset comes from, and who holds it", command_why},
    {"get", "[--image | --sound] PATH", "an asset's bytes on stdout, or decoded as a PNG or WAV",
     command_get},
    {"walk", "--radius R [--events] [--tilemaps] X,Y[,Z]...",
     "moves a focus, and prints what comes and goes", command_walk},
    {"metrics", "", "the status as Prometheus text", command_metrics},
    {"trace", "[--seconds N]", "a Chrome trace of the next 5 seconds, on stdout", command_trace},
    {"record", "[--name NAME] OUT -- COMMAND...",
     "runs a game, and writes what it acquired as a load list", command_record},
    {"pack",
     "[--level N] [--follow-links] [--decode] [--ignore-case | --keep-case] [--code-page NAME] OUT "
     "SOURCE...",
     "makes a zstd zip of directories and zips; later ones win", run_pack},
    {"verify", "PATH...", "checks every entry of packs", run_verify},
    {"check", "[--strict] OPTION...", "checks all that assetd would open with these options",
     command_check_content},
    {"import", "[--root DIR] [--ignore-case] FILE",
     "the manifest for a Tiled map or world, on stdout", run_import},
};

static void print_usage(FILE *to) {
    fprintf(to, "Usage: assetctl [--socket PATH] [--json] COMMAND [ARGUMENT]...\n\n");
    for (const verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++)
        fprintf(to, "  %s%s%s\n      %s\n", verb->name, *verb->arguments ? " " : "",
                verb->arguments, verb->summary);
    fprintf(to, "\n  --socket PATH  the daemon's socket (default: $ASSETD_SOCKET)\n"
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
        command_complain(0, "no %s \"%s\"; see assetctl --help",
                         *name == '-' ? "option" : "command", name);
    return NULL;
}

typedef struct asked {
    bool help, version;
} asked;

/* What follows "--" is left alone. The rest closes up in `argv`. */
static asked take_shared_options(command *command, int argc, char **argv) {
    asked asked = {0};
    bool literal = false;
    command->argv = argv + 1;
    for (int i = 1; i < argc; i++) {
        char *word = argv[i];
        literal = literal || strcmp(word, "--") == 0;
        const char *socket = literal ? NULL : command_option(argc, argv, &i, "--socket");
        if (socket)
            command->socket = socket;
        else if (!literal && strcmp(word, "--json") == 0)
            command->json = true;
        else if (!literal && strcmp(word, "--version") == 0)
            asked.version = true;
        else if ((!command->name && strcmp(word, "help") == 0) ||
                 (!literal && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)))
            asked.help = true;
        else if (!command->name)
            command->name = word;
        else
            command->argv[command->argc++] = word;
    }
    command->argv[command->argc] = NULL;
    return asked;
}

static int run(command *command, asked asked) {
    if (asked.version) {
        printf("assetctl " ASSETD_VERSION "\n");
        return COMMAND_DONE;
    }
    if (command->socket && !*command->socket)
        return command_complain(COMMAND_MISUSED, "--socket needs a path");
    if (!command->name) {
        print_usage(asked.help ? stdout : stderr);
        return asked.help ? COMMAND_DONE : COMMAND_MISUSED;
    }
    const verb *verb = find_verb(command->name);
    if (!verb)
        return COMMAND_MISUSED;
    if (asked.help) {
        print_verb_usage(stdout, verb);
        printf("  %s\n", verb->summary);
        return COMMAND_DONE;
    }
    int status = verb->run(command);
    /* import prints a longer one of its own. */
    if (status == COMMAND_MISUSED && verb->run != run_import)
        print_verb_usage(stderr, verb);
    return status;
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    command command = {0};
    int status = run(&command, take_shared_options(&command, argc, argv));
    if (fflush(stdout) != 0 || ferror(stdout))
        status = command_complain(COMMAND_FAILED, "cannot write the output: %s", strerror(errno));
    command_disconnect(&command);
    return status;
}
