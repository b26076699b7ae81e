#include "base/stopwatch.h"
#include "support/files.h"
#include "support/test.h"
#include "system/log.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIPE, SOCKET, TERMINAL, KINDS };

/* Gives the end that reads. */
static int redirect_stderr(int kind) {
    int ends[2];
    REQUIRE((kind == PIPE     ? pipe(ends)
             : kind == SOCKET ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends)
                              : openpty(&ends[0], &ends[1], NULL, NULL, NULL)) == 0);
    REQUIRE(dup2(ends[1], STDERR_FILENO) >= 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
    return ends[0];
}

TEST(a_line_is_one_printable_line_however_long) {
    int reader = redirect_stderr(PIPE);
    char text[8192] = "";
    log_line("no %s", "caf\xc3\xa9\n\033[2J\xff");
    REQUIRE(read(reader, text, sizeof text) > 0);
    ck_assert_str_eq(text, "assetd: no caf\xc3\xa9\\x0a\\x1b[2J\\xff\n");
    log_line("%09000d", 0);
    ssize_t size_bytes = read(reader, text, sizeof text);
    ck_assert(size_bytes > 4000 && strchr(text, '\n') == text + size_bytes - 1);
}

TEST_CASES(a_reader_that_stops_or_leaves_costs_only_lines, KINDS) {
    int reader = redirect_stderr(_i);
    for (int i = 0; i < 1000; i++)
        log_text("", format("%01500d", i));
    ck_assert(!(fcntl(STDERR_FILENO, F_GETFL) & O_NONBLOCK));
    if (_i != TERMINAL) {
        char text[4096];
        while (read(reader, text, sizeof text) > 0)
            continue;
        log_line("back");
        memset(text, 0, sizeof text);
        REQUIRE(read(reader, text, sizeof text) > 0);
        REQUIRE_TEXT(text, " lines were dropped while stderr was full\nassetd: back\n");
    }
    close(reader);
    log_line("to nobody");
}

TEST(each_format_gets_a_few_lines_and_then_a_count) {
    int reader = redirect_stderr(PIPE);
    ck_assert_uint_eq(log_step(stopwatch_now_ns()), NEVER_NS);
    for (int i = 0; i < 100; i++)
        log_line("flood %d", i);
    log_line("other");
    uint64_t due_ns = log_step(0);
    ck_assert(due_ns != NEVER_NS && log_step(due_ns - 1) == due_ns && log_step(due_ns) == NEVER_NS);
    char text[4096] = "";
    REQUIRE(read(reader, text, sizeof text) > 0);
    REQUIRE_TEXT(text, "flood 4\nassetd: other\n"
                       "assetd: 95 more lines were left out, and the last was: flood 99\n");
}
