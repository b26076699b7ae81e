#include "recipes/helper_process.h"

#include "base/array.h"
#include "base/stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEMORY_BYTES (HELPER_SLOTS * sizeof(slot_memory))

/* What a helper gets that is only asked for its version. */
enum { ASKED_MIB = 64 };
#define ASKED_NS (5 * NS_PER_S)

static struct {
    char path[PATH_MAX + sizeof "/assetd-decode"];
    int file, code;
    _Atomic uint64_t version;
} program = {.path = "assetd-decode", .file = -1, .code = ENOENT};

void helper_program_open(void) {
    char own[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) > 0) {
        snprintf(program.path, sizeof program.path, "%s/assetd-decode", dirname(own));
        program.file = open(program.path, O_PATH | O_CLOEXEC);
    }
    program.code = errno;
}

void helper_program_close(void) {
    if (program.file >= 0)
        close(program.file);
    program.file = -1;
}

static bool fail_start(int code, error *error) {
    assetd_status status = code == ENOMEM || code == EAGAIN   ? ASSETD_NO_MEMORY
                           : code == EMFILE || code == ENFILE ? ASSETD_LIMIT
                                                              : ASSETD_UNSUPPORTED;
    return FAIL(error, status, "cannot be decoded, since %s cannot start: %s", program.path,
                strerror(code));
}

bool helper_process_open(helper_process *process, error *error) {
    if (program.file < 0)
        return fail_start(program.code, error);
    int file = memfd_create("assetd-decode", MFD_CLOEXEC);
    void *memory = file < 0 || ftruncate(file, MEMORY_BYTES) != 0
                       ? MAP_FAILED
                       : mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) {
        int code = errno;
        if (file >= 0)
            close(file);
        return fail_start(code, error);
    }
    *process = (helper_process){.memory = memory, .memory_file = file, .socket = -1};
    return true;
}

/* Of the environment, it gets only where its libraries are. */
static int spawn(const helper_process *process, int socket, uint32_t limit_mib, pid_t *pid) {
    char path[32], limit[16], *environment[2] = {NULL};
    snprintf(path, sizeof path, "/proc/self/fd/%d", program.file);
    snprintf(limit, sizeof limit, "%u", limit_mib);
    for (char **each = environ; each && *each; each++)
        if (strncmp(*each, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) == 0)
            environment[0] = *each;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    const int given[] = {
        [HELPER_SOCKET] = socket, [HELPER_MEMORY] = process->memory_file, [STDERR_FILENO] = socket};
    int code = 0;
    for (int i = 0; i < (int)COUNT_OF(given) && !code; i++)
        code = posix_spawn_file_actions_adddup2(&actions, given[i], i);
    if (!code)
        code = posix_spawn(pid, path, &actions, &attributes, (char *[]){program.path, limit, NULL},
                           environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

bool helper_process_start(helper_process *process, uint32_t limit_mib, error *error) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return fail_start(errno, error);
    pid_t pid = 0;
    int code = spawn(process, pair[1], limit_mib, &pid);
    close(pair[1]);
    close(process->memory_file);
    process->memory_file = -1;
    process->socket = pair[0];
    if (code)
        return fail_start(code, error);
    clock_getcpuclockid(pid, &process->clock);
    process->pid = pid;
    return true;
}

void helper_process_kill(const helper_process *process) {
    if (process->pid)
        kill(process->pid, SIGKILL);
}

void helper_process_close(helper_process *process) {
    helper_process_kill(process);
    while (process->pid && waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (process->socket >= 0)
        close(process->socket);
    if (process->memory_file >= 0)
        close(process->memory_file);
    munmap(process->memory, MEMORY_BYTES);
}

void helper_process_send(const helper_process *process, const order *order) {
    if (send(process->socket, order, sizeof *order, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        helper_process_kill(process);
}

hearing helper_process_receive(const helper_process *process, uint64_t until_ns, report *report,
                               error *error) {
    struct timespec left = stopwatch_timespec(until_ns - MIN(until_ns, stopwatch_now_ns()));
    struct pollfd polled = {.fd = process->socket, .events = POLLIN};
    if (ppoll(&polled, 1, &left, NULL) <= 0)
        return HEARD_NOTHING;
    char packet[512];
    ssize_t size_bytes = recv(process->socket, packet, sizeof packet - 1, MSG_DONTWAIT);
    if (size_bytes == sizeof *report) {
        memcpy(report, packet, sizeof *report);
        if (report->kind >= REPORT_READY && report->kind <= REPORT_FAILED)
            return HEARD_REPORT;
    }
    packet[MAX(size_bytes, 0)] = '\0';
    packet[strcspn(packet, "\n")] = '\0';
    error_set(error, ASSETD_UNSUPPORTED, "cannot be decoded, since %s cannot start: %s",
              program.path,
              size_bytes <= 0                ? "it ended"
              : size_bytes == sizeof *report ? "it is of another release"
                                             : packet);
    /* It cannot close its socket, so after a hang-up this waits only for the end of its exit. */
    siginfo_t end = {0};
    if (polled.revents & POLLHUP)
        waitid(P_PID, (id_t)process->pid, &end, WEXITED | WNOWAIT);
    return end.si_code == CLD_KILLED && end.si_status == SIGKILL ? HEARD_KILLED : HEARD_END;
}

uint64_t helper_program_version(void) {
    return program.version;
}

void helper_program_learn_version(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    helper_process process;
    report ready;
    error error;
    pthread_mutex_lock(&lock);
    if (!program.version && helper_process_open(&process, &error)) {
        if (helper_process_start(&process, ASKED_MIB, &error) &&
            helper_process_receive(&process, stopwatch_now_ns() + ASKED_NS, &ready, &error) ==
                HEARD_REPORT)
            program.version = ready.version;
        helper_process_close(&process);
    }
    pthread_mutex_unlock(&lock);
}

uint64_t helper_process_cpu_ns(const helper_process *process) {
    struct timespec used = {0};
    clock_gettime(process->clock, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

uint64_t helper_process_resident_bytes(const helper_process *process) {
    char path[32], text[128] = "";
    snprintf(path, sizeof path, "/proc/%d/statm", (int)process->pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const char *second = read(file, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(file);
    return second ? strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
