#include "support/files.h"

#include "base/array.h"
#include "base/table.h"
#include "support/test.h"

#include <errno.h>
#include <ftw.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* What is kept here is reachable at exit, so the leak checker reports only the product's leaks. */
static char *keep(char *text) {
    static char **kept;
    static size_t count, capacity;
    REQUIRE(text && array_reserve(&kept, &capacity, count + 1, sizeof *kept));
    return kept[count++] = text;
}

static char *format_list(const char *pattern, va_list arguments) {
    char *text;
    REQUIRE(vasprintf(&text, pattern, arguments) >= 0);
    return keep(text);
}

char *format(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *text = format_list(pattern, arguments);
    va_end(arguments);
    return text;
}

static char *scratch;
static pid_t scratch_owner;

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void remove_scratch(void) {
    if (scratch && getpid() == scratch_owner) {
        remove_tree(scratch);
        remove_tree(format("%s.cache", scratch));
    }
}

const char *enter_scratch(void) {
    remove_scratch();
    if (!scratch)
        atexit(remove_scratch);
    const char *parent = getenv("TMPDIR");
    scratch = format("%s/assetd-XXXXXX", parent ? parent : "/tmp");
    scratch_owner = getpid();
    REQUIRE(mkdtemp(scratch) && chdir(scratch) == 0);
    REQUIRE(setenv("XDG_CACHE_HOME", format("%s.cache", scratch), true) == 0);
    REQUIRE(unsetenv("CACHE_DIRECTORY") == 0);
    return scratch;
}

const char *built(const char *name) {
    return format("%s/%s", BUILD_DIR, name);
}

const char *in_source(const char *name) {
    return format("%s/%s", SOURCE_DIR, name);
}

void write_file(const char *path, const void *bytes, size_t size_bytes) {
    char *folder = strdup(path);
    REQUIRE(folder);
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        REQUIRE(mkdir(folder, 0777) == 0 || errno == EEXIST);
        *slash = '/';
    }
    free(folder);
    FILE *file = fopen(path, "wbe");
    REQUIRE(file && fwrite(bytes, 1, size_bytes, file) == size_bytes && fclose(file) == 0);
}

void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

void write_pattern(const char *path, uint64_t seed, size_t size_bytes) {
    void *bytes = malloc(size_bytes + 1);
    REQUIRE(bytes);
    fill_pattern(bytes, seed, size_bytes);
    write_file(path, bytes, size_bytes);
    free(bytes);
}

static char *read_stream(FILE *file, size_t *size_bytes) {
    char *bytes = NULL;
    size_t size = 0, capacity = 0, got;
    do {
        REQUIRE(array_reserve(&bytes, &capacity, size + BUFSIZ, 1));
        got = fread(bytes + size, 1, capacity - size - 1, file);
        size += got;
    } while (got > 0);
    bytes[size] = '\0';
    if (size_bytes)
        *size_bytes = size;
    fclose(file);
    return keep(bytes);
}

char *read_file(const char *path, size_t *size_bytes) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        test_fail(__FILE__, __LINE__, "%s: %s", path, strerror(errno));
    return read_stream(file, size_bytes);
}

uint64_t random_next(uint64_t *state) {
    return hash_number(*state += 0x9e3779b97f4a7c15U);
}

/* Each word comes from the seed and its place, and about half repeat one shortly before. */
static uint64_t pattern_word(uint64_t seed, size_t index) {
    uint64_t key = hash_number(seed + 1);
    bool repeats = hash_number(key + index / 4) & 1;
    return hash_number(key ^ (repeats ? index / 512 * 512 + index % 4 : index));
}

void fill_pattern(void *bytes, uint64_t seed, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += 8) {
        uint64_t word = pattern_word(seed, at / 8);
        memcpy((char *)bytes + at, &word, MIN(size_bytes - at, 8));
    }
}

bool is_pattern(const void *bytes, uint64_t seed, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += 8) {
        uint64_t word = pattern_word(seed, at / 8);
        if (memcmp((const char *)bytes + at, &word, MIN(size_bytes - at, 8)) != 0)
            return false;
    }
    return true;
}

shell_result shell(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *command = format("PATH='%s':$PATH\n%s", BUILD_DIR, format_list(pattern, arguments));
    va_end(arguments);
    FILE *out = tmpfile(), *err = tmpfile();
    REQUIRE(out && err);
    /* A fork is slow under a sanitizer. */
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(err), STDERR_FILENO);
    REQUIRE(posix_spawn(&child, "/bin/sh", &actions, NULL, (char *[]){"sh", "-c", command, NULL},
                        environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    rewind(out);
    rewind(err);
    shell_result result = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1};
    result.out = read_stream(out, &result.out_bytes);
    result.err = read_stream(err, NULL);
    return result;
}
