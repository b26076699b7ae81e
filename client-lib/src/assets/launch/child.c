#include "src/assets/launch/child.h"

#include "base/standard_descriptors.h"
#include "base/stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CONTROL_DESCRIPTOR = 3, EXIT_TIMEOUT_S = 3 };

static bool arrange_descriptors(posix_spawn_file_actions_t *actions, int folder, int control) {
    /* If the game has closed its stderr, the daemon's first file must not become its log. */
    int last_silenced = fcntl(STDERR_FILENO, F_GETFD) == 0 ? STDOUT_FILENO : STDERR_FILENO;
    if (posix_spawn_file_actions_addfchdir_np(actions, folder) != 0 ||
        posix_spawn_file_actions_adddup2(actions, control, CONTROL_DESCRIPTOR) != 0)
        return false;
    for (int silenced = 0; silenced <= last_silenced; silenced++)
        if (posix_spawn_file_actions_addopen(actions, silenced, "/dev/null", O_RDWR, 0) != 0)
            return false;
    return posix_spawn_file_actions_addclosefrom_np(actions, CONTROL_DESCRIPTOR + 1) == 0;
}

/* Its own group keeps a terminal's Ctrl-C from taking it before the game has shut down. */
static void arrange_signals(posix_spawnattr_t *attributes) {
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
                                             POSIX_SPAWN_SETSIGMASK);
}

bool client_child_start(client_child *child, char *const *arguments, int folder, int control,
                        error *error) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    arrange_signals(&attributes);
    pid_t pid;
    int code = arrange_descriptors(&actions, folder, control)
                   ? posix_spawn(&pid, arguments[0], &actions, &attributes, arguments, environ)
                   : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = code;
    if (code != 0)
        return FAIL(error, ASSETD_NO_DAEMON, "cannot run %s: %m", arguments[0]);
    *child = (client_child){
        .pid = pid, .pidfd = above_standard_descriptors((int)syscall(SYS_pidfd_open, pid, 0))};
    return true;
}

void client_child_forget(client_child *child) {
    if (child->pid != 0 && child->pidfd >= 0)
        close(child->pidfd);
    child->pid = 0;
}

bool client_child_reap(client_child *child) {
    if (child->pid == 0)
        return true;
    siginfo_t end = {0};
    int result = child->pidfd >= 0 ? waitid(P_PIDFD, (id_t)child->pidfd, &end, WEXITED | WNOHANG)
                                   : waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG);
    if (result == 0 && end.si_pid == 0)
        return false;
    if (result == 0)
        *(end.si_code == CLD_EXITED ? &child->exit_status : &child->signal) = end.si_status;
    client_child_forget(child);
    return true;
}

bool client_child_is_stopped(const client_child *child) {
    siginfo_t stop = {0};
    return child->pid != 0 &&
           waitid(P_PID, (id_t)child->pid, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           stop.si_pid != 0;
}

void client_child_await(client_child *child) {
    uint64_t kill_ns = stopwatch_now_ns() + EXIT_TIMEOUT_S * NS_PER_S;
    while (!client_child_reap(child)) {
        /* It was our child a moment ago, so the number is still its own. */
        if (stopwatch_now_ns() >= kill_ns)
            kill(child->pid, SIGKILL);
        poll(&(struct pollfd){.fd = child->pidfd, .events = POLLIN}, 1, child->pidfd < 0 ? 1 : 100);
    }
}
