/* assetd-decode: runs the decoders' libraries for the daemon, with nothing else in reach.
 *
 * Each task has a stack of its own, and gives way to the others only where it asks the daemon for
 * something. When its time is up, a signal's handler waits for more. No other task runs meanwhile,
 * since the library may be anywhere, even inside malloc. */
#include "base/array.h"
#include "base/stopwatch.h"
#include "base/table.h"
#include "decode/task.h"

#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    STACK_BYTES = 512 << 10,
    GUARD_BYTES = 64 << 10,
    WARM_HEAP_BYTES = 32 << 20, /* fresh pages cost about as much as decoding into them */
    TRIM_STEP_BYTES = 512 << 10,
    LEAST_GRANT_US = 30 /* so that a task gets on under any budget */
};

static task tasks[HELPER_SLOTS];
static ucontext_t contexts[HELPER_SLOTS], dispatcher;
static task *running;
static char *heap_start;
static volatile sig_atomic_t is_in_task;

static void send_report(const report *report) {
    if (write(HELPER_SOCKET, report, sizeof *report) != sizeof *report)
        _exit(EXIT_SUCCESS);
}

static order receive_order(void) {
    order order;
    if (read(HELPER_SOCKET, &order, sizeof order) != sizeof order)
        _exit(EXIT_SUCCESS);
    return order;
}

/* It repeats, in case it comes just before the task runs. */
static void set_timer(uint64_t grant_ns) {
    struct timespec left = stopwatch_timespec(MAX(grant_ns, LEAST_GRANT_US * NS_PER_US));
    struct itimerval timer = {.it_value = {left.tv_sec, left.tv_nsec / 1000},
                              .it_interval = {.tv_usec = LEAST_GRANT_US}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void clear_timer(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void pause_task(int number) {
    (void)number;
    if (!is_in_task)
        return;
    int code = errno;
    clear_timer();
    send_report(&(report){.kind = REPORT_PAUSED});
    set_timer(receive_order().grant_ns);
    errno = code;
}

static void ask(task *task) {
    is_in_task = false;
    swapcontext(&contexts[task - tasks], &dispatcher);
    is_in_task = true;
}

/* The timer cannot stop a system call, and giving 64 MiB back in one takes 5 ms. */
static void trim_heap(void) {
    if ((char *)sbrk(0) - heap_start <= WARM_HEAP_BYTES)
        return;
    for (size_t spare = mallinfo2().keepcost; spare > WARM_HEAP_BYTES; spare -= TRIM_STEP_BYTES)
        malloc_trim(spare - TRIM_STEP_BYTES);
}

static void enter_task(void) {
    is_in_task = true;
    task_run(running);
    trim_heap();
    is_in_task = false;
}

/* An object's notes have its build id. Only the kernel's own object has a name that is no path. */
static int add_to_version(struct dl_phdr_info *object, size_t info_bytes, void *version) {
    (void)info_bytes;
    bool counts = !*object->dlpi_name || strchr(object->dlpi_name, '/');
    for (size_t i = 0; counts && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        const void *bytes = (void *)(object->dlpi_addr + part->p_vaddr); // NOLINT(*-int-to-ptr)
        *(uint64_t *)version += part->p_type == PT_NOTE ? hash_bytes(bytes, part->p_memsz) : 0;
    }
    return 0;
}

static _Noreturn void serve(slot_memory *memory, char *stacks) {
    report ready = {.kind = REPORT_READY};
    dl_iterate_phdr(add_to_version, &ready.version);
    send_report(&ready);
    for (;;) {
        order order = receive_order();
        ucontext_t *context = &contexts[order.slot];
        running = &tasks[order.slot];
        if (order.begins) {
            *running = (task){.memory = &memory[order.slot], .ask = ask};
            getcontext(context);
            context->uc_link = &dispatcher;
            context->uc_stack.ss_sp = stacks + order.slot * STACK_BYTES + GUARD_BYTES;
            context->uc_stack.ss_size = STACK_BYTES - GUARD_BYTES;
            makecontext(context, enter_task, 0);
        }
        running->order = order;
        set_timer(order.grant_ns);
        swapcontext(&dispatcher, context);
        clear_timer();
        send_report(&running->report);
    }
}

/* Any other call fails, so a library that only looks around, as malloc does, goes on. */
static bool confine(void) {
    static const int allowed[] = {
        SCMP_SYS(brk),           SCMP_SYS(munmap),    SCMP_SYS(mremap),
        SCMP_SYS(rt_sigreturn),  SCMP_SYS(setitimer), SCMP_SYS(rt_sigprocmask),
        SCMP_SYS(clock_gettime), SCMP_SYS(futex),     SCMP_SYS(exit_group)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int failed = filter ? 0 : -ENOMEM;
    for (size_t i = 0; i < COUNT_OF(allowed) && !failed; i++)
        failed = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    for (int i = 0; i < 2 && !failed; i++)
        failed = seccomp_rule_add(filter, SCMP_ACT_ALLOW, i ? SCMP_SYS(write) : SCMP_SYS(read), 1,
                                  SCMP_A0(SCMP_CMP_EQ, HELPER_SOCKET));
    /* The limit on memory counts only what is private and writable. */
    if (!failed)
        failed = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2,
                                  SCMP_A2(SCMP_CMP_EQ, PROT_READ | PROT_WRITE),
                                  SCMP_A3(SCMP_CMP_EQ, MAP_PRIVATE | MAP_ANONYMOUS));
    if (!failed)
        failed = seccomp_load(filter);
    seccomp_release(filter);
    errno = -failed;
    return !failed;
}

static char *map_stacks(void) {
    char *stacks = mmap(NULL, (size_t)HELPER_SLOTS * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    for (size_t i = 0; i < HELPER_SLOTS && stacks != MAP_FAILED; i++)
        mprotect(stacks + i * STACK_BYTES, GUARD_BYTES, PROT_NONE);
    return stacks;
}

/* A helper's end costs a retry, and the daemon's costs every game its cache. */
static void offer_self_to_oom_killer(void) {
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static int fail(const char *step) {
    dprintf(STDERR_FILENO, "it cannot %s: %s\n", step, strerror(errno));
    return EXIT_FAILURE;
}

/* The argument is how many MiB it may allocate. */
int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("assetd-decode is for assetd and assetctl, which start it\n", stderr);
        return EXIT_FAILURE;
    }
    prctl(PR_SET_NAME, "assetd-decode");
    /* This follows the thread that started it, and the daemon's threads last until it ends. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    offer_self_to_oom_killer();
    slot_memory *memory = mmap(NULL, HELPER_SLOTS * sizeof *memory, PROT_READ | PROT_WRITE,
                               MAP_SHARED, HELPER_MEMORY, 0);
    char *stacks = map_stacks();
    if (memory == MAP_FAILED || stacks == MAP_FAILED)
        return fail("map its memory");
    struct rlimit limit = {0};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = MIN(limit.rlim_cur,
                         (strtoull(argv[1], NULL, 10) << 20) + (rlim_t)HELPER_SLOTS * STACK_BYTES);
    setrlimit(RLIMIT_DATA, &limit);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    heap_start = sbrk(0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = pause_task, .sa_flags = SA_RESTART}, NULL);
    /* What it has inherited. The other two are out of the filter's reach. */
    closefrom(STDERR_FILENO + 1);
    if (!confine())
        return fail("confine itself with seccomp");
    serve(memory, stacks);
}
