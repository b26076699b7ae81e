/* `assetctl record`: runs a game, and writes what it acquired as a load list in a manifest. */
#include "base/buffer.h"
#include "base/table.h"
#include "ctl/command.h"
#include "ctl/pack/output.h"
#include "ctl/show.h"
#include "files/encoding.h"
#include "protocol/recording.h"
#include "world/manifest/limits.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct recorder {
    const char *name, *out;
    char **game;
    table seen;
    size_t left_out;
    buffer text;
} recorder;

static bool read_arguments(const command *command, recorder *recorder) {
    int before_game = command->operand_count - command->literal_count;
    if (before_game > 1)
        return command_complain(false, "record did not expect \"%s\"", command->operands[1]);
    const char *name = command_option(command, "name");
    *recorder = (struct recorder){name ? name : "start", command->operands[0],
                                  .game = command->operands + 1};
    if (!*recorder->name || strlen(recorder->name) > MANIFEST_MAX_NAME_BYTES ||
        !encoding_is_utf8(recorder->name))
        return command_complain(false, "--name takes from 1 to %d bytes of UTF-8",
                                MANIFEST_MAX_NAME_BYTES);
    return (before_game == 1 && *recorder->game) ||
           command_complain(false, "record needs a file to write, then --, then a command");
}

/* A signal that would end this process goes to the game, and the list is still written. The
 * terminal has already sent the game its own signals. */
static bool run_game(char **game, error *error) {
    sigset_t awaited, before;
    sigemptyset(&awaited);
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0};
    for (const int *number = numbers; *number; number++)
        sigaddset(&awaited, *number);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int code = posix_spawnp(&child, *game, NULL, &attributes, game, environ), status = 0;
    posix_spawnattr_destroy(&attributes);
    if (code != 0)
        return FAIL(error, ASSETD_IO, "cannot run %s: %s", *game, strerror(code));
    for (siginfo_t got; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(&awaited, &got) > 0 && got.si_signo != SIGCHLD && got.si_code != SI_KERNEL)
            kill(child, got.si_signo);
    if (status != 0)
        command_complain(0, "%s ended with %s %d", *game, WIFEXITED(status) ? "status" : "signal",
                         WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    return true;
}

static void add_acquire(recorder *recorder, const char *acquire) {
    static const char *const openings[] = {"", "{\"image\": ", "{\"sound\": ", "{\"texture\": "};
    recipe recipe;
    const char *path = record_read(acquire, &recipe);
    if (recipe.form > FORM_TEXTURE || !*path || text_set_find(&recorder->seen, acquire))
        return;
    size_t count = recorder->seen.count - recorder->left_out;
    recorder->text.failed |= !text_set_add(&recorder->seen, acquire);
    if (count == MANIFEST_MAX_LOAD_LIST || !encoding_is_utf8(acquire)) {
        recorder->left_out++;
        return;
    }
    buffer_printf(&recorder->text, "%s\n      %s", count > 0 ? "," : "", openings[recipe.form]);
    show_add_quoted(&recorder->text, path);
    if (recipe.max_side)
        buffer_printf(&recorder->text, ", \"max_side\": %d", recipe.max_side);
    if (recipe.linear)
        buffer_printf(&recorder->text, ", \"linear\": true");
    buffer_printf(&recorder->text, "%s", recipe.form == FORM_BYTES ? "" : "}");
}

static bool write_list(recorder *recorder, FILE *acquires, error *error) {
    buffer_printf(&recorder->text, "[");
    char *acquire = NULL;
    size_t capacity;
    for (ssize_t size; (size = getdelim(&acquire, &capacity, '\0', acquires)) > 0;)
        if (acquire[size - 1] == '\0')
            add_acquire(recorder, acquire);
    free(acquire);
    if (!feof(acquires))
        return FAIL(error, ASSETD_IO, "cannot read the recording: %m");
    if (!buffer_printf(&recorder->text, "\n    ]"))
        return fail_no_memory(error);
    if (recorder->seen.count == 0)
        return FAIL(error, ASSETD_NOT_FOUND,
                    "%s acquired no asset, so nothing was written; it must use libassetd, and keep "
                    "$" RECORDING_VARIABLE,
                    *recorder->game);
    output output = {0};
    buffer manifest = {0};
    bool written =
        list_file_merge(recorder->out, recorder->name, recorder->text.data, &manifest, error) &&
        output_open(&output, recorder->out, error) &&
        output_write(&output, manifest.data, manifest.size_bytes, error) &&
        output_commit(&output, error);
    output_close(&output);
    buffer_free(&manifest);
    return written;
}

/* Before the game runs, so that nobody plays a level for nothing. */
static bool check_output(const char *name, error *error) {
    output output;
    bool opened = output_open(&output, name, error);
    output_close(&output);
    signal(SIGXFSZ, SIG_DFL); /* which the game would inherit */
    if (!opened && error->status == ASSETD_INVALID)
        error_set(error, ASSETD_INVALID, "%s: is not a regular file; name the list to write", name);
    buffer manifest = {0};
    bool fits = opened && list_file_merge(name, "", "[]", &manifest, error);
    buffer_free(&manifest);
    return fits;
}

/* The game cannot pass on why its write failed, so another write looks for the cause. */
static bool check_whole(const recorder *recorder, int descriptor, const char *file, error *error) {
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return FAIL(error, ASSETD_IO, "cannot read %s: %m", file);
    if (about.st_mode & S_IWUSR)
        return true;
    signal(SIGXFSZ, SIG_IGN);
    int code = posix_fallocate(descriptor, about.st_size, about.st_blksize);
    return FAIL(
        error, ASSETD_IO,
        "the game could not add to %s: %s. %s is unchanged; set $TMPDIR to a folder with room",
        file, code ? strerror(code) : "the disk was full, or a limit on file size was reached",
        recorder->out);
}

static bool listen_for_failures(const char *file, int *failures, error *error) {
    struct sockaddr_un address = recording_address(file);
    *failures = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return (*failures >= 0 && bind(*failures, &address, sizeof address) == 0) ||
           FAIL(error, ASSETD_IO, "cannot make a socket: %m");
}

static bool check_all_opened(const recorder *recorder, int failures, error *error) {
    char cause[ERROR_TEXT_BYTES / 2] = {0};
    return recv(failures, cause, sizeof cause - 1, 0) < 0 ||
           FAIL(error, ASSETD_IO,
                "%s. %s is unchanged; run the whole game as this user, and set $TMPDIR to a folder "
                "that all of it can write",
                cause, recorder->out);
}

static bool record(recorder *recorder, error *error) {
    const char *folder = getenv("TMPDIR");
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s/assetd-record-XXXXXX",
             folder && *folder == '/' ? folder : P_tmpdir);
    int descriptor = mkostemp(file, O_CLOEXEC);
    if (descriptor < 0)
        return FAIL(error, ASSETD_IO, "cannot make %s: %m", file);
    FILE *acquires = fdopen(descriptor, "r");
    int failures = -1;
    bool ran = acquires && setenv(RECORDING_VARIABLE, file, true) == 0
                   ? listen_for_failures(file, &failures, error) && run_game(recorder->game, error)
                   : fail_no_memory(error);
    unlink(file);
    bool written = ran && check_whole(recorder, descriptor, file, error) &&
                   check_all_opened(recorder, failures, error) &&
                   write_list(recorder, acquires, error);
    if (acquires)
        fclose(acquires);
    if (failures >= 0)
        close(failures);
    return written;
}

int command_record(command *command) {
    recorder recorder = {0};
    if (!read_arguments(command, &recorder))
        return COMMAND_MISUSED;
    error error;
    bool done = check_output(recorder.out, &error) && record(&recorder, &error);
    if (done && recorder.left_out > 0)
        command_complain(0, "left out %zu paths that are not UTF-8, or are past the limit of %d",
                         recorder.left_out, MANIFEST_MAX_LOAD_LIST);
    if (done)
        command_complain(0, "%s: the load list \"%s\" has %zu assets", recorder.out, recorder.name,
                         recorder.seen.count - recorder.left_out);
    table_free_with(&recorder.seen, free);
    buffer_free(&recorder.text);
    return done ? COMMAND_DONE : command_complain(COMMAND_FAILED, "%s", error.text);
}
