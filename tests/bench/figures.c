#include "bench/figures.h"

#include "support/test.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static int compare(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

double percentile(double *samples, size_t count, double share) {
    REQUIRE(count > 0);
    qsort(samples, count, sizeof *samples, compare);
    size_t index = (size_t)(share * (double)count);
    return samples[index < count ? index : count - 1];
}

void figure(const char *measure, double value, const char *unit, target_kind kind, double target,
            const char *detail, ...) {
    char behind[512], verdict[64] = "";
    va_list arguments;
    va_start(arguments, detail);
    vsnprintf(behind, sizeof behind, detail, arguments);
    va_end(arguments);
    bool met = kind == AT_LEAST ? value >= target : value <= target;
    if (kind != NO_TARGET)
        snprintf(verdict, sizeof verdict, "%s %s %.4g", met ? "met " : "MISS",
                 kind == AT_LEAST ? ">=" : "<=", target);
    printf("%-66s %9.4g %-7s %-14s %s\n", measure, value, unit, verdict, behind);
    fflush(stdout);

    const char *path = getenv("BENCH_JSON");
    if (!path)
        return;
    json_t *row = json_pack("{ss sf ss ss}", "measure", measure, "value", value, "unit", unit,
                            "detail", behind);
    FILE *file = fopen(path, "ae");
    REQUIRE(row && file);
    if (kind != NO_TARGET) {
        json_object_set_new(row, kind == AT_LEAST ? "at_least" : "at_most", json_real(target));
        json_object_set_new(row, "met", json_boolean(met));
    }
    REQUIRE(json_dumpf(row, file, JSON_REAL_PRECISION(6)) == 0 && fputc('\n', file) != EOF);
    REQUIRE(fclose(file) == 0);
    json_decref(row);
}
