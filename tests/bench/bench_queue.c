/* A game that asks for far more than fits, all at once, and releases each asset when it arrives. */
#include "base/stopwatch.h"
#include "bench/corpus.h"
#include "bench/figures.h"
#include "bench/inputs.h"
#include "bench/probe.h"
#include "support/files.h"
#include "support/test.h"

#include <stdlib.h>

enum { ROUNDS = 5, CAPS = 20, FEW = 10000, MANY = 100000, FREE_BYTES = 65536 };

/* With a budget it is a 60 Hz game. Without one it pumps whenever there is an answer. */
static double time_queue_ms(const corpus *game, size_t window_bytes, bool is_budgeted,
                            size_t *failures) {
    assetd_client *client = launch(
        &(daemon_plan){.mounts = game->mounts[FORM_PACK], .cap_bytes = game->size_bytes / CAPS});
    require_ok(client, assetd_burst(client, !is_budgeted));
    uint64_t start_ns = stopwatch_now_ns(), frame_ns = start_ns;
    for (size_t asked = 0, done = 0, held_bytes = 0; done < game->count;) {
        for (; asked < game->count &&
               (held_bytes == 0 || held_bytes + game->files[asked].size_bytes <= window_bytes);
             held_bytes += game->files[asked++].size_bytes)
            assetd_acquire(client, game->files[asked].path,
                           &(assetd_request){.user = &game->files[asked]});
        require_ok(client, assetd_pump(client, 0));
        if (is_budgeted)
            await_frame(&frame_ns);
        assetd_event event;
        while (!assetd_next_event(client, &event))
            pump_when_ready(client);
        require_ok(client, assetd_pump(client, 0));
        do {
            const corpus_file *file = event.user;
            const void *bytes;
            size_t size_bytes;
            if (assetd_view(client, event.asset, &bytes, &size_bytes) == ASSETD_OK)
                REQUIRE(touch_pages(bytes, size_bytes) == file->touched);
            *failures += event.kind == ASSETD_EVENT_FAILED;
            assetd_release(client, event.asset);
            held_bytes -= file->size_bytes;
            done++;
        } while (assetd_next_event(client, &event));
    }
    double time_ms = ms_since(start_ns);
    assetd_disconnect(client);
    return time_ms;
}

static void measure_queue(const char *name, const corpus *game, bool is_budgeted) {
    if (!bench_wants(name))
        return;
    series queued_ms = {0}, paced_ms = {0};
    size_t failures = 0, paced_failures = 0;
    for (size_t lap = 0; lap < 2 * bench_rounds(ROUNDS); lap++) {
        if (lap % 4 == 0 || lap % 4 == 3)
            series_add(&queued_ms, time_queue_ms(game, SIZE_MAX, is_budgeted, &failures));
        else
            series_add(&paced_ms, time_queue_ms(game, game->size_bytes / CAPS / 2, is_budgeted,
                                                &paced_failures));
    }
    REQUIRE(paced_failures == 0);
    figure(format("%s: failures in a queue of 20 times the cap", name), (double)failures, "",
           AT_MOST, 0, "of %zu requests", queued_ms.count * game->count);
    figure(format("%s: its time, against keeping half a cap ahead", name),
           series_median(&queued_ms) / series_median(&paced_ms), "x", AT_MOST, 1.1,
           "queued %s ms; by hand %s ms", series_text(&queued_ms), series_text(&paced_ms));
}

static uint64_t loop_cpu_ns(pid_t daemon) {
    return strtoull(read_file(format("/proc/%d/schedstat", daemon), NULL), NULL, 10);
}

/* One large asset leaves room for about a thousand of the tiny ones. The releases queue up behind
 * the acquires, so all the others wait. */
static double time_waiters_us(size_t count) {
    const char *mounts[] = {input_zip(MANY, 0), "plug", NULL};
    assetd_client *client = launch(&(daemon_plan){.mounts = mounts, .cap_bytes = 4 * MIB});
    require_ok(client, assetd_wait(client, assetd_acquire(client, "plug", NULL), -1));
    pid_t daemon = daemon_pid(client);
    assetd_event event;
    assetd_next_event(client, &event);
    uint64_t start_ns = loop_cpu_ns(daemon);
    for (size_t first = 0; first < MANY; first += count) {
        for (size_t i = first; i < first + count; i++)
            assetd_acquire(client, numbered_path(i), NULL);
        for (size_t done = 0; done < count;) {
            pump_when_ready(client);
            for (; assetd_next_event(client, &event); done++) {
                require_ok(client, event.status);
                assetd_release(client, event.asset);
            }
        }
    }
    double each_us = (double)(loop_cpu_ns(daemon) - start_ns) / NS_PER_US / MANY;
    assetd_disconnect(client);
    return each_us;
}

static void measure_waiters(void) {
    if (!bench_wants("waiters"))
        return;
    write_pattern("plug/plug", 1, 4 * MIB - FREE_BYTES);
    series few_us = {0}, many_us = {0};
    for (size_t round = 0; round < bench_rounds(ROUNDS); round++) {
        series_add(&few_us, time_waiters_us(FEW));
        series_add(&many_us, time_waiters_us(MANY));
    }
    figure("waiters: the loop's CPU time for each request, 100,000 against 10,000",
           series_median(&many_us) / series_median(&few_us), "x", AT_MOST, 1.5,
           "%s us against %s us", series_text(&many_us), series_text(&few_us));
}

int main(void) {
    enter_scratch();
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    measure_queue("queue-frames", game, true);
    measure_queue("queue-burst", game, false);
    measure_waiters();
    return 0;
}
