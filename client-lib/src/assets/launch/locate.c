#include "src/assets/launch/launcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct search {
    char *program;
    char tried[ERROR_TEXT_BYTES / 2];
} search;

static bool is_program(const char *path) {
    struct stat about;
    if (stat(path, &about) != 0 || access(path, X_OK) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(about.st_mode);
}

static bool requests_daemon(char *program, const char *folder, size_t folder_bytes,
                            const char *below) {
    int length = snprintf(program, PATH_MAX, "%.*s%s/assetd", (int)folder_bytes, folder, below);
    return length < PATH_MAX && is_program(program);
}

static bool look_in(search *search, const char *folder, const char *below) {
    if (requests_daemon(search->program, folder, strlen(folder), below))
        return true;
    size_t used = strlen(search->tried);
    snprintf(search->tried + used, sizeof search->tried - used, "%s%s, ", folder, below);
    return false;
}

/* Cuts the last name off an absolute path, and gives that name. */
static const char *go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (!slash)
        return "";
    *slash = '\0';
    return slash + 1;
}

static bool look_near_library(search *search) {
    static const char in_this_library;
    char folder[PATH_MAX];
    Dl_info library;
    if (!dladdr(&in_this_library, &library) || !library.dli_fname ||
        !strchr(library.dli_fname, '/') || !realpath(library.dli_fname, folder))
        return false;
    go_up(folder);
    if (look_in(search, folder, ""))
        return true;
    go_up(folder);
    if (look_in(search, folder, "/bin"))
        return true;
    /* As from /usr/lib/x86_64-linux-gnu. */
    return strcmp(go_up(folder), "lib") == 0 && look_in(search, folder, "/bin");
}

static bool look_near_executable(search *search) {
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return false;
    go_up(folder);
    return look_in(search, folder, "");
}

static bool look_along_path(char *program) {
    for (const char *at = secure_getenv("PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length > 0 && requests_daemon(program, at, length, ""))
            return true;
        at += length;
    }
    return false;
}

bool client_locate_daemon(const char *named, char program[PATH_MAX], error *error) {
    const char *source = named ? "assetd_options.daemon" : "$ASSETD_DAEMON";
    named = named ? named : secure_getenv("ASSETD_DAEMON");
    if (named && *named) {
        snprintf(program, PATH_MAX, "%s", named);
        return is_program(named) ||
               FAIL(error, ASSETD_NO_DAEMON, "cannot run %s, which %s names: %m", named, source);
    }
    search search = {.program = program};
    return look_near_library(&search) || look_near_executable(&search) ||
           look_in(&search, ASSETD_BINDIR, "") || look_along_path(program) ||
           FAIL(error, ASSETD_NO_DAEMON,
                "cannot find the assetd program in %sor $PATH: put it beside the game, or name it "
                "in "
                "$ASSETD_DAEMON or assetd_options.daemon",
                search.tried);
}
