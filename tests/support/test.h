/* Each test file is a program of TESTs, which Check runs in a process each. */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include <check.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { SANITIZED = 1 };
#else
enum { SANITIZED = 0 };
#endif

void test_add(const TTest *test, int cases);

/* Runs the body for each `_i` below `cases`. */
#define TEST_CASES(name, cases)                                                                    \
    static void name(int);                                                                         \
    __attribute__((constructor)) static void name##_add(void) {                                    \
        static const TTest test = {#name, name, __FILE__, __LINE__};                               \
        test_add(&test, (int)(cases));                                                             \
    }                                                                                              \
    static void name(int _i CK_ATTRIBUTE_UNUSED)

#define TEST(name) TEST_CASES(name, 1)

/* Check writes to a file at each ck_assert, even one that holds. These cost nothing when they do,
 * so they suit loops, helpers, and programs that are not tests. */
#define REQUIRE(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))
#define REQUIRE_TEXT(text, part) test_require_text(__FILE__, __LINE__, text, part)

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void test_require_text(const char *file, int line, const char *text, const char *part);

#endif
