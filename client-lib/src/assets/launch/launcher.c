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
    int box[2];       /* the end to send to, and the end to look in. -1 until the first fork */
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
    launcher->folder = launcher->control = launcher->box[0] = launcher->box[1] = -1;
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

/* Returns whether another process still has it. */
static bool leave_box(const client_launcher *launcher) {
    if (launcher->box[0] < 0)
        return false;
    close(launcher->box[0]);
    bool is_held = !socket_hung_up(launcher->box[1], false);
    close(launcher->box[1]);
    return is_held;
}

/* It takes no lock: in a forked child, the thread that held it is gone. */
void client_launcher_leave(client_launcher *launcher) {
    if (!launcher || atomic_fetch_sub(&launcher->clients, 1) > 1)
        return;
    if (!leave_box(launcher) && launcher->fork_depth == client_fork_depth) {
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

static void set_control(client_launcher *launcher, int control) {
    if (launcher->control >= 0)
        close(launcher->control);
    launcher->control = control;
    launcher->complaints.status = ASSETD_OK;
}

static bool fill_box(client_launcher *launcher) {
    packet_receive(launcher->box[1], launcher->packet, NULL);
    return message_send(launcher->box[0], &(message){.type = MESSAGE_ADOPT}, launcher->control);
}

/* The box is filled first, so that no daemon runs that the other processes cannot find. */
static bool start(client_launcher *launcher, error *error) {
    int ends[2];
    if (!make_pair(ends, error))
        return false;
    set_control(launcher, ends[0]);
    bool started =
        (launcher->box[0] < 0 || fill_box(launcher) ||
         FAIL(error, ASSETD_IO, "cannot share the private daemon's socket: %m")) &&
        client_child_start(&launcher->child, launcher->arguments, launcher->folder, ends[1], error);
    close(ends[1]);
    return started;
}

/* The lock is the process's, so it ends with a process that is killed. */
static bool lock_box(const client_launcher *launcher, short type) {
    return fcntl(launcher->box[1], F_SETLK, &(struct flock){.l_type = type}) == 0;
}

/* A daemon that is still dying fails this attempt, and a later one finds it gone. */
static bool start_if_gone(client_launcher *launcher, error *error) {
    bool has_no_child = client_child_reap(&launcher->child);
    if (launcher->box[0] < 0)
        return !has_no_child || start(launcher, error);
    if (!socket_hung_up(launcher->control, false))
        return true;
    if (!lock_box(launcher, F_WRLCK))
        return FAIL(error, ASSETD_PENDING, "another process is starting the private daemon");
    int newest;
    bool is_known = packet_peek(launcher->box[1], launcher->packet, &newest) >= 0 ||
                    errno == EAGAIN ||
                    FAIL(error, ASSETD_IO, "cannot get the private daemon's socket: %m");
    if (newest >= 0)
        set_control(launcher, newest);
    bool has_daemon = is_known && (!has_no_child || !socket_hung_up(launcher->control, false) ||
                                   start(launcher, error));
    lock_box(launcher, F_UNLCK);
    return has_daemon;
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
                    "the private daemon was started before a fork, and belongs to the parent: fork "
                    "with assetd_fork, or call assetd_connect in the child");
    pthread_mutex_lock(&launcher->lock);
    bool connected = start_if_gone(launcher, error) && adopt(launcher, socket, error);
    pthread_mutex_unlock(&launcher->lock);
    return connected;
}

static bool open_box(client_launcher *launcher) {
    if (launcher->box[0] >= 0)
        return true;
    if (!make_pair(launcher->box, &(error){0}))
        return false;
    if (fill_box(launcher))
        return true;
    int code = errno;
    leave_box(launcher);
    launcher->box[0] = launcher->box[1] = -1;
    errno = code;
    return false;
}

/* The parent's other clients keep the old launcher, which is left with nothing to close. */
static void hand_over(client_launcher *old, client_launcher *own) {
    client_child_forget(&old->child);
    memcpy(own, old, offsetof(client_launcher, packet));
    atomic_init(&own->clients, 1);
    own->fork_depth = client_fork_depth;
    pthread_mutex_init(&own->lock, NULL);
    old->folder = old->control = old->box[0] = old->box[1] = -1;
    old->words = (buffer){0};
    old->arguments = NULL;
    client_launcher_leave(old);
}

pid_t client_launcher_fork(client_launcher **launcher) {
    client_launcher *old = *launcher;
    if (!old)
        return fork();
    client_launcher *own = malloc(sizeof *own);
    if (!own) {
        errno = ENOMEM;
        return -1;
    }
    pthread_mutex_lock(&old->lock);
    client_child_reap(&old->child); /* another process may have started its successor */
    pid_t child = open_box(old) ? fork() : -1;
    pthread_mutex_unlock(&old->lock);
    if (child == 0)
        hand_over(old, *launcher = own);
    else
        free(own);
    return child;
}
