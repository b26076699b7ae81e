#include "src/assets/launch/launcher.h"

#include "base/buffer.h"
#include "base/standard_descriptors.h"
#include "protocol/greeting.h"
#include "src/assets/launch/child.h"
#include "src/assets/launch/forks.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct client_launcher {
    atomic_uint clients;
    unsigned fork_depth;
    int folder;
    buffer words; /* the arguments, each with its zero byte */
    size_t word_count;
    char **arguments;

    pthread_mutex_t lock; /* over the rest */
    client_child child;
    int control;
    error complaints; /* why the last start failed; ASSETD_OK if it has not said */
    char packet[PROTOCOL_PACKET_BYTES];
};

static void add_word(client_launcher *launcher, const char *word) {
    buffer_add(&launcher->words, word, strlen(word) + 1);
    launcher->word_count++;
}

static void add_flags(client_launcher *launcher, const char *flag, const char *const *values) {
    for (; values && *values; values++) {
        add_word(launcher, flag);
        add_word(launcher, *values);
    }
}

static bool prepare(client_launcher *launcher, const assetd_options *options, error *error) {
    char program[PATH_MAX];
    if (!client_locate_daemon(options->daemon, program, error))
        return false;
    add_word(launcher, program);
    add_word(launcher, "--private");
    add_flags(launcher, "--config", (const char *[]){options->config, NULL});
    add_flags(launcher, "--mount", options->mounts);
    add_flags(launcher, "--manifest", options->manifests);
    add_flags(launcher, "--set", options->settings);
    launcher->arguments = calloc(launcher->word_count + 1, sizeof(char *));
    if (!launcher->arguments || launcher->words.failed)
        return fail_no_memory(error);
    char *word = launcher->words.data;
    for (size_t i = 0; i < launcher->word_count; i++, word += strlen(word) + 1)
        launcher->arguments[i] = word;
    launcher->folder = above_standard_descriptors(open(".", O_PATH | O_DIRECTORY | O_CLOEXEC));
    return launcher->folder >= 0 || FAIL(error, ASSETD_IO, "cannot open the working directory: %m");
}

client_launcher *client_launcher_create(const assetd_options *options, error *error) {
    client_launcher *launcher = calloc(1, sizeof *launcher);
    if (!launcher) {
        fail_no_memory(error);
        return NULL;
    }
    atomic_init(&launcher->clients, 1);
    launcher->fork_depth = client_fork_depth;
    launcher->folder = launcher->control = -1;
    pthread_mutex_init(&launcher->lock, NULL);
    if (prepare(launcher, options, error))
        return launcher;
    client_launcher_leave(launcher);
    return NULL;
}

client_launcher *client_launcher_share(client_launcher *launcher) {
    if (launcher)
        atomic_fetch_add(&launcher->clients, 1);
    return launcher;
}

/* It takes no lock: in a forked child, the thread that held it is gone. */
void client_launcher_leave(client_launcher *launcher) {
    if (!launcher || atomic_fetch_sub(&launcher->clients, 1) > 1)
        return;
    if (launcher->fork_depth == client_fork_depth) {
        /* Closing is not enough while a forked child has a copy. */
        if (launcher->control >= 0)
            shutdown(launcher->control, SHUT_RDWR);
        client_child_await(&launcher->child);
        pthread_mutex_destroy(&launcher->lock);
    }
    client_child_forget(&launcher->child);
    if (launcher->control >= 0)
        close(launcher->control);
    if (launcher->folder >= 0)
        close(launcher->folder);
    buffer_free(&launcher->words);
    free(launcher->arguments);
    free(launcher);
}

const char *client_launcher_program(const client_launcher *launcher) {
    return launcher->arguments[0];
}

static void note_complaint(client_launcher *launcher, const message *complaint) {
    error cause, *all = &launcher->complaints;
    message_read_failure(complaint, &cause);
    if (all->status == ASSETD_OK)
        error_set(all, cause.status, "the private daemon cannot start: %s", cause.text);
    else
        error_set(all, all->status, "%s; %s", all->text, cause.text);
}

static void explain(client_launcher *launcher, error *error) {
    for (ssize_t size;
         (size = packet_receive_past_reset(launcher->control, launcher->packet, NULL)) > 0;) {
        message message;
        for (size_t at = 0; at < (size_t)size &&
                            message_read(launcher->packet, (size_t)size, &at, &message, error);)
            if (message.type == MESSAGE_ERROR)
                note_complaint(launcher, &message);
    }
    const client_child *child = &launcher->child;
    const char *program = launcher->arguments[0];
    client_child_reap(&launcher->child);
    if (launcher->complaints.status != ASSETD_OK)
        *error = launcher->complaints;
    else if (child->signal || child->exit_status)
        error_set(error, ASSETD_NO_DAEMON, "%s ended with %s %d before it answered; see its stderr",
                  program, child->signal ? "signal" : "status", child->signal + child->exit_status);
    else
        error_set(error, ASSETD_NO_DAEMON, "%s hung up before it answered; see its stderr",
                  program);
}

void client_launcher_explain(client_launcher *launcher, error *error) {
    pthread_mutex_lock(&launcher->lock);
    explain(launcher, error);
    pthread_mutex_unlock(&launcher->lock);
}

bool client_launcher_is_stopped(client_launcher *launcher) {
    pthread_mutex_lock(&launcher->lock);
    bool is_stopped = client_child_is_stopped(&launcher->child);
    pthread_mutex_unlock(&launcher->lock);
    return is_stopped;
}

static bool make_pair(int ends[2], error *error) {
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(error, ASSETD_IO, "cannot make a socket pair: %m");
    for (int i = 0; i < 2; i++)
        ends[i] = above_standard_descriptors(ends[i]);
    return true;
}

static bool start(client_launcher *launcher, error *error) {
    int ends[2];
    if (!make_pair(ends, error))
        return false;
    if (launcher->control >= 0)
        close(launcher->control);
    launcher->control = ends[0];
    launcher->complaints.status = ASSETD_OK;
    bool started =
        client_child_start(&launcher->child, launcher->arguments, launcher->folder, ends[1], error);
    close(ends[1]);
    return started;
}

static bool adopt(client_launcher *launcher, int *socket, error *error) {
    int ends[2];
    if (!make_pair(ends, error))
        return false;
    *socket = ends[0];
    bool sent = message_send(launcher->control, &(message){.type = MESSAGE_ADOPT}, ends[1]);
    if (!sent && (errno == EPIPE || errno == ECONNRESET))
        explain(launcher, error);
    else if (!sent)
        error_set(error, errno == EAGAIN ? ASSETD_PENDING : ASSETD_IO,
                  "cannot hand a socket to the private daemon: %m");
    close(ends[1]);
    return sent;
}

bool client_launcher_connect(client_launcher *launcher, int *socket, error *error) {
    if (launcher->fork_depth != client_fork_depth)
        return FAIL(error, ASSETD_INVALID,
                    "the private daemon was started before a fork, and belongs to the parent: call "
                    "assetd_connect in the child");
    pthread_mutex_lock(&launcher->lock);
    /* One that is still dying fails this attempt, and a later one finds it gone. */
    bool connected = (!client_child_reap(&launcher->child) || start(launcher, error)) &&
                     adopt(launcher, socket, error);
    pthread_mutex_unlock(&launcher->lock);
    return connected;
}
