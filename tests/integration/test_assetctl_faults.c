/* assetctl's commands, called in this process so that each of their allocations can fail. */
#include "base/array.h"
#include "ctl/command.h"
#include "support/daemon.h"
#include "support/faults.h"

#include <fcntl.h>
#include <unistd.h>

static const struct {
    const char *words[4];
    const char *sign; /* of whole output */
} cases[] = {
    {{"status"}, "asset  models/a-name-longer-than-the-parser's-first-buffer (1 lease"},
    {{"why", "models/a-name-longer-than-the-parser's-first-buffer"}, "first-buffer: 3 B"},
    {{"get", "models/a-name-longer-than-the-parser's-first-buffer"}, "orc"},
    {{"metrics"}, "# TYPE assetd_pool_misses_total counter\n"},
    {{"trace", "--seconds=0.000001"}, "worker 0 slices"},
    {{"walk", "--radius=1", "--events", "0,0"},
     "\"at\": [1, 2], \"components\": {\"a\": {\"b\": [3, 4]}}, \"children\": [{"},
};

static int run_failing(size_t index, uint64_t nth, bool *came) {
    char *words[1 + COUNT_OF(cases[0].words)] = {"assetctl"};
    int count = 1;
    for (size_t i = 0; i < COUNT_OF(cases[0].words) && cases[index].words[i]; i++)
        words[count++] = (char *)cases[index].words[i];
    REQUIRE(ftruncate(STDOUT_FILENO, 0) == 0 && ftruncate(STDERR_FILENO, 0) == 0);
    faults_arm(FAULT_ALLOCATION, nth);
    int status = command_run(count, words);
    *came = faults_disarm(FAULT_ALLOCATION);
    fflush(stdout);
    return status;
}

TEST_CASES(a_command_that_runs_out_of_memory_says_so_or_gives_its_whole_output, COUNT_OF(cases)) {
    enter_scratch();
    write_text(format("content/%s", cases[1].words[1]), "orc");
    write_text("world.json",
               "{\"version\": 1, \"prefabs\": {\"axe\": {}, \"orc\": {\"components\": {\"a\": "
               "{\"b\": [3, 4]}}, \"children\": [{\"id\": \"axe\", \"prefab\": \"axe\"}]}}, "
               "\"cells\": {\"camp\": {\"min\": [0, 0], \"max\": [9, 9], \"objects\": "
               "[{\"id\": \"chief\", \"prefab\": \"orc\", \"at\": [1, 2]}]}}}");
    test_daemon daemon = daemon_start("--mount content --manifest world.json");
    assetd_client *client = daemon_connect(&daemon);
    REQUIRE(assetd_wait(client, assetd_acquire(client, cases[1].words[1], NULL), -1) == ASSETD_OK);

    int real_stderr = dup(STDERR_FILENO);
    dup2(open("out", O_WRONLY | O_CREAT | O_APPEND, 0600), STDOUT_FILENO);
    dup2(open("err", O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
    bool came = true;
    /* Far in, the same few lines allocate again and again, so the steps grow. */
    for (uint64_t nth = 1; came; nth += 1 + nth / 100 * 3) {
        int status = run_failing(_i, nth, &came);
        const char *text = read_file(status == COMMAND_DONE ? "out" : "err", NULL);
        if (status == COMMAND_DONE ? !strstr(text, cases[_i].sign)
                                   : status != COMMAND_FAILED || !came || !strstr(text, "memory"))
            ck_abort_msg("allocation %d gave %d: %.900s", (int)nth, status, text);
    }
    dup2(real_stderr, STDERR_FILENO);
    assetd_disconnect(client);
    daemon_stop(&daemon);
}
