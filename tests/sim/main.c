/* sim COUNT runs that many seeds, the uptimes and the ten years. sim --seed SEED repeats one. */
#include "sim/sim.h"

#include "support/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_number(const char *text, uint64_t *number) {
    char *end;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && *end == '\0';
}

static void print(const char *name, sim_counts counts) {
    printf("%s: passed %" PRIu64 " steps, %" PRIu64 " slices, %" PRIu64 " punches, %" PRIu64
           " leases ready, %" PRIu64 " refused, %" PRIu64 " cells\n",
           name, counts.steps, counts.slices, counts.punches, counts.ready, counts.refused,
           counts.cells_ready);
}

static bool run_one(const char *name) {
    uint64_t seed;
    if (strcmp(name, "years") == 0) {
        print("ten years", run_ten_years());
    } else if (strcmp(name, "uptimes") == 0) {
        run_uptimes();
        puts("uptimes: passed, with the same work per tick at each");
    } else if (read_number(name, &seed)) {
        print(name, run_seed(seed));
    } else {
        return false;
    }
    return true;
}

int main(int argc, char **argv) {
    uint64_t count;
    if (argc == 3 && strcmp(argv[1], "--seed") == 0 && run_one(argv[2]))
        return EXIT_SUCCESS;
    if (argc != 2 || !read_number(argv[1], &count)) {
        fputs("usage: make sim [SEEDS=COUNT | SEED=NUMBER | SEED=years | SEED=uptimes]\n", stderr);
        return 2;
    }
    print(format("%" PRIu64 " seeds", count), run_seeds(1, count));
    run_one("uptimes");
    run_one("years");
    return EXIT_SUCCESS;
}
