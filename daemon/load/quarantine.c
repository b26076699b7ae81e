#include "load/quarantine.h"

#include "base/array.h"
#include "files/origin.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HANG_S = 10, NAME_BYTES = 96, PLACES = 2, HANDLER_STACK_BYTES = 64 << 10 };

/* One for each thread that has decoded. It lasts as long as the process. */
typedef struct guard {
    struct guard *next;
    pthread_t thread;
    const entry *entry;
    _Atomic uint64_t turn; /* odd while a decoder runs */
    atomic_bool reading, hung;
    uint64_t seen_turn; /* these two are the watcher's */
    unsigned seen_s;
    char stack[HANDLER_STACK_BYTES]; /* since a crash may be a stack that overflowed */
} guard;

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
static struct sigaction earlier_actions[NSIG];

/* How the path of a record begins. The second is for a daemon that cannot write to the first. */
static char places[PLACES][PATH_MAX - NAME_BYTES];

static guard *_Atomic guards;
static _Thread_local guard *own_guard;
static atomic_bool watching;
static sem_t watcher_wakes;
static pthread_once_t once = PTHREAD_ONCE_INIT;

/* A new release tries the file again. This runs in a signal handler, so it cannot use printf. */
static void record_path(const char *place, const entry *entry, char *path) {
    path = stpcpy(stpcpy(path, place), ASSETD_VERSION "-");
    for (int shift = 60; shift >= 0; shift -= 4)
        *path++ = "0123456789abcdef"[entry->version >> shift & 0xf];
    *path = '\0';
}

static bool write_record(const char *place, const guard *guard) {
    char path[PATH_MAX];
    record_path(place, guard->entry, path);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    /* Only people read this. That the record exists is enough. */
    const char *parts[] = {guard->entry->origin->name, ": ", guard->entry->path,
                           guard->hung ? " hung a decoder\n" : " crashed a decoder\n"};
    for (size_t i = 0; i < COUNT_OF(parts) && write(file, parts[i], strlen(parts[i])) >= 0; i++)
        continue;
    close(file);
    return true;
}

/* A signal from another process, or a page that the system cannot supply, is not the file's doing.
 */
static bool is_decoders_doing(const siginfo_t *info) {
    if (info->si_code <= 0)
        return info->si_pid == getpid();
    return info->si_signo != SIGBUS || info->si_code != BUS_ADRERR;
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    const guard *guard = own_guard;
    if (guard && guard->turn % 2 == 1 && is_decoders_doing(info))
        for (size_t i = 0; i < PLACES && !write_record(places[i], guard); i++)
            continue;
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

/* Returns whether the thread has decoded since the last look. */
static bool look_at(guard *guard) {
    uint64_t turn = guard->turn;
    bool moved = turn != guard->seen_turn, inside = turn % 2 == 1;
    guard->seen_turn = turn;
    guard->seen_s = moved ? 0 : guard->seen_s + (inside && !guard->reading);
    if (guard->seen_s == HANG_S) {
        guard->hung = true;
        pthread_kill(guard->thread, SIGABRT);
    }
    return moved || inside;
}

/* It counts its own looks, so time in which the whole process was stopped does not count. */
static void *run_watcher(void *unused) {
    for (;;) {
        watching = false;
        bool busy = false;
        for (guard *each = guards; each; each = each->next)
            busy |= look_at(each);
        if (busy) {
            watching = true;
            while (sem_trywait(&watcher_wakes) == 0)
                continue;
            nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
        } else {
            sem_wait(&watcher_wakes);
        }
    }
    return unused;
}

static const char *absolute_in(const char *variable) {
    const char *path = getenv(variable);
    return path && path[0] == '/' ? path : NULL;
}

static void find_places(void) {
    const char *unit = absolute_in("CACHE_DIRECTORY"), *cache = absolute_in("XDG_CACHE_HOME");
    const char *home = absolute_in("HOME");
    snprintf(places[1], sizeof *places, "/dev/shm/assetd-quarantine-%u-", geteuid());
    if (unit)
        snprintf(places[0], sizeof *places, "%.*s/quarantine/", (int)strcspn(unit, ":"), unit);
    else if (cache)
        snprintf(places[0], sizeof *places, "%s/assetd/quarantine/", cache);
    else if (home)
        snprintf(places[0], sizeof *places, "%s/.cache/assetd/quarantine/", home);
    else
        memcpy(places[0], places[1], sizeof *places);
}

static void set_up(void) {
    find_places();
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
    sem_init(&watcher_wakes, 0, 0);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, run_watcher, NULL) == 0) {
        pthread_setname_np(watcher, "assetd-hangs");
        pthread_detach(watcher);
    }
}

bool quarantine_check(const entry *entry, error *error) {
    pthread_once(&once, set_up);
    for (size_t i = 0; i < PLACES; i++) {
        char path[PATH_MAX];
        struct stat record;
        record_path(places[i], entry, path);
        if (lstat(path, &record) == 0 && record.st_uid == geteuid())
            return FAIL(error, ASSETD_DAMAGED,
                        "is quarantined, because it crashed or hung a decoder; it is tried again "
                        "when it changes, or when you delete %s",
                        path);
    }
    return true;
}

static guard *create_guard(void) {
    pthread_once(&once, set_up);
    guard *made =
        mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made == MAP_FAILED)
        return NULL;
    made->thread = pthread_self();
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = made->stack, .ss_size = sizeof made->stack}, NULL);
    while (!atomic_compare_exchange_weak(&guards, &made->next, made))
        continue;
    return made;
}

void quarantine_enter(const entry *entry) {
    if (!own_guard && !(own_guard = create_guard()))
        return;
    own_guard->entry = entry;
    own_guard->turn++;
    if (!watching && !atomic_exchange(&watching, true))
        sem_post(&watcher_wakes);
}

void quarantine_leave(void) {
    if (own_guard)
        own_guard->turn++;
}

void quarantine_set_reading(bool reading) {
    if (own_guard)
        own_guard->reading = reading;
}

void quarantine_note_progress(void) {
    if (own_guard)
        own_guard->turn += 2;
}
