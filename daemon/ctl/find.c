/* Finds the daemon to ask when none is named: the only one in the user's own folder. */
#include "ctl/show.h"
#include "protocol/greeting.h"
#include "socket/listener.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A socket that a daemon made has a lock file. The others are systemd's, and connecting to one of
 * those would start its daemon. */
static bool is_of_unit(const char *path) {
    char lock[PATH_MAX + sizeof ".lock"];
    snprintf(lock, sizeof lock, "%s.lock", path);
    return access(lock, F_OK) != 0;
}

/* A daemon that was killed leaves its socket. */
static bool is_listening(const char *path) {
    struct sockaddr_un address;
    int socket = -1;
    error error;
    bool listens = greeting_address(path, &address, &error) &&
                   (greeting_dial(&address, &socket, &error) || error.status == ASSETD_PENDING);
    if (socket >= 0)
        close(socket);
    return listens;
}

static void describe(buffer *text, const char *path) {
    error error;
    command other = {.socket = path};
    json_t *status =
        is_of_unit(path) ? NULL : command_ask_quietly(&other, QUERY_STATUS, NULL, &error);
    const json_t *game = json_array_get(answer_at(status, "client_list"), 0);
    buffer_printf(text, "%s--socket %s", text->size_bytes ? "; " : "", path);
    if (game)
        buffer_printf(text, " for %s, pid %lld", show_name(game, "name").text,
                      answer_number(game, "pid"));
    json_decref(status);
    asker_close(other.asker);
}

static bool fail_several(const buffer *paths, error *error) {
    buffer choices = {0};
    for (size_t at = 0; at < paths->size_bytes; at += strlen(paths->data + at) + 1)
        describe(&choices, paths->data + at);
    if (choices.failed)
        fail_no_memory(error);
    else
        error_set(error, ASSETD_INVALID, "you have several daemons, so choose one: %s",
                  choices.data);
    buffer_free(&choices);
    return false;
}

static int is_socket_name(const struct dirent *entry) {
    return fnmatch("*.sock", entry->d_name, 0) == 0;
}

/* Adds each path with its zero byte, and returns how many there are. */
static size_t list_daemons(const char *folder, buffer *paths) {
    struct dirent **names = NULL;
    int name_count = scandir(folder, &names, is_socket_name, versionsort);
    size_t count = 0;
    for (int i = 0; i < name_count; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder, names[i]->d_name) < PATH_MAX &&
            (is_of_unit(path) || is_listening(path)))
            count += buffer_add(paths, path, strlen(path) + 1);
        free(names[i]);
    }
    free(names);
    return count;
}

bool command_find_daemon(char socket[PATH_MAX], error *error) {
    char folder[PATH_MAX];
    buffer paths = {0};
    size_t count = own_folder_find(folder, false) ? list_daemons(folder, &paths) : 0;
    bool found = false;
    if (paths.failed)
        fail_no_memory(error);
    else if (count == 0)
        error_set(error, ASSETD_NO_DAEMON,
                  "no daemon of yours listens in %s; give --socket PATH, or set $ASSETD_SOCKET",
                  folder);
    else
        found = count == 1 || fail_several(&paths, error);
    if (found)
        snprintf(socket, PATH_MAX, "%s", paths.data);
    buffer_free(&paths);
    return found;
}
