/* The file has no name while it is written, so even SIGKILL leaves nothing. A file system that
 * cannot do that gets a hidden name, which the signals that can be caught remove. */
#include "ctl/pack/output.h"

#include "base/array.h"
#include "base/stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char hidden_path[PATH_MAX + 64];

static void remove_and_end(int number) {
    unlink(hidden_path);
    signal(number, SIG_DFL);
    raise(number);
}

static void handle_signals(void) {
    static const int endings[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                  SIGALRM, SIGXCPU, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], remove_and_end) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static bool fail_to_write(const output *output, error *error) {
    return FAIL(error, ASSETD_IO, "%s: cannot write it: %s", output->name, strerror(errno));
}

static void descriptor_path(char path[32], int file) {
    snprintf(path, 32, "/proc/self/fd/%d", file);
}

static int open_nameless(const char *folder) {
    int file = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    char link[32];
    descriptor_path(link, file);
    if (file < 0 || access(link, F_OK) == 0)
        return file;
    close(file);
    return -1;
}

bool output_open(output *output, const char *name, error *error) {
    *output = (struct output){.name = name};
    struct stat old;
    bool exists = stat(name, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return FAIL(error, ASSETD_INVALID,
                    "%s: is %s; the first argument names the pack to write, and the sources follow",
                    name, S_ISDIR(old.st_mode) ? "a directory" : "not a regular file");
    errno = ENAMETOOLONG;
    if (exists ? !realpath(name, output->path)
               : snprintf(output->path, sizeof output->path, "%s", name) >= PATH_MAX)
        return fail_to_write(output, error);
    const char *slash = strrchr(output->path, '/');
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - output->path) : 0,
             output->path);
    snprintf(hidden_path, sizeof hidden_path, "%spack-%d-%llx", folder, getpid(),
             (unsigned long long)stopwatch_now_ns());
    handle_signals();
    int file = open_nameless(folder);
    if (file < 0)
        file = open(hidden_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0)
        return fail_to_write(output, error);
    if (exists)
        fchmod(file, old.st_mode & 0777);
    output->file = fdopen(file, "w");
    if (output->file)
        return true;
    close(file);
    return fail_no_memory(error);
}

bool output_write(output *output, const void *bytes, size_t size_bytes, error *error) {
    output->position += size_bytes;
    return size_bytes == 0 || fwrite(bytes, size_bytes, 1, output->file) == 1 ||
           fail_to_write(output, error);
}

bool output_seek(output *output, uint64_t position, error *error) {
    if (position == output->position)
        return true;
    output->position = position;
    return fseeko(output->file, (off_t)position, SEEK_SET) == 0 || fail_to_write(output, error);
}

bool output_commit(output *output, error *error) {
    int file = fileno(output->file);
    char link[32];
    descriptor_path(link, file);
    bool done = fflush(output->file) == 0 && ftruncate(file, (off_t)output->position) == 0 &&
                fsync(file) == 0 &&
                (access(hidden_path, F_OK) == 0 ||
                 linkat(AT_FDCWD, link, AT_FDCWD, hidden_path, AT_SYMLINK_FOLLOW) == 0) &&
                rename(hidden_path, output->path) == 0;
    return done || fail_to_write(output, error);
}

void output_close(output *output) {
    if (output->file)
        fclose(output->file);
    output->file = NULL;
    if (*hidden_path)
        unlink(hidden_path);
}
