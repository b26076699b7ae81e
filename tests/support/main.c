/* The main of every test program. CK_RUN_CASE=NAME runs one test. */
#include "support/files.h"
#include "support/test.h"

#include <errno.h>
#include <stdlib.h>

enum { HANG_SECONDS = 120 };

static Suite *suite;

void test_add(const TTest *test, int cases) {
    if (!suite)
        suite = suite_create(program_invocation_short_name);
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, HANG_SECONDS);
    tcase_add_loop_test(tcase, test, 0, cases);
    suite_add_tcase(suite, tcase);
}

int main(void) {
    /* Private daemons listen there, and assetctl must not find the user's real ones. */
    char runtime[] = "/tmp/assetd-run-XXXXXX";
    REQUIRE(mkdtemp(runtime) && setenv("XDG_RUNTIME_DIR", runtime, true) == 0);
    REQUIRE(setenv("XDG_CACHE_HOME", runtime, true) == 0 && unsetenv("CACHE_DIRECTORY") == 0);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    remove_tree(runtime);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
