#include "bench/figures.h"

#include "base/array.h"
#include "support/files.h"
#include "support/test.h"

#include <jansson.h>
#include <stdarg.h>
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

void series_add(series *series, double value) {
    REQUIRE(array_reserve(&series->values, &series->capacity, series->count + 1, sizeof value));
    series->values[series->count++] = value;
}

double series_at(series *series, double share) {
    return percentile(series->values, series->count, share);
}

double series_median(series *series) {
    double upper = series_at(series, 0.5);
    return (series->values[(series->count - 1) / 2] + upper) / 2;
}

double series_mean(const series *series) {
    double sum = 0;
    for (size_t i = 0; i < series->count; i++)
        sum += series->values[i];
    return sum / (double)series->count;
}

static const char *number_text(double value) {
    return format(value < 1000 ? "%.4g" : "%.0f", value);
}

const char *series_text(series *series) {
    return format("%s (%s-%s)", number_text(series_median(series)),
                  number_text(series_at(series, 0)), number_text(series_at(series, 1)));
}

size_t bench_rounds(size_t usual) {
    const char *text = getenv("BENCH_ROUNDS");
    if (!text || !*text)
        return usual;
    char *end;
    long rounds = strtol(text, &end, 10);
    if (*end || rounds < 1)
        test_fail(__FILE__, __LINE__, "BENCH_ROUNDS is a whole number above 0, not \"%s\"", text);
    return (size_t)rounds;
}

bool bench_wants(const char *name) {
    const char *words = getenv("BENCH_ROWS");
    if (!words || !*words)
        return true;
    char *rest = format("%s", words);
    for (char *word; (word = strsep(&rest, ","));)
        if (*word && strstr(name, word))
            return true;
    return false;
}

static void append_line(const char *variable, const char *line) {
    const char *path = getenv(variable);
    if (!path)
        return;
    FILE *file = fopen(path, "ae");
    REQUIRE(line && file && fprintf(file, "%s\n", line) > 0 && fclose(file) == 0);
}

void figure(const char *measure, double value, const char *unit, target_kind kind, double target,
            const char *detail, ...) {
    char behind[512];
    va_list arguments;
    va_start(arguments, detail);
    vsnprintf(behind, sizeof behind, detail, arguments);
    va_end(arguments);
    bool met = kind == AT_LEAST ? value >= target : value <= target;
    const char *verdict = kind == NO_TARGET ? ""
                                            : format("%s %s %.4g", met ? "met " : "MISS",
                                                     kind == AT_LEAST ? ">=" : "<=", target);
    printf("%-66s %9.4g %-7s %-14s %s\n", measure, value, unit, verdict, behind);
    fflush(stdout);
    append_line("BENCH_TABLE",
                format("| %s | %.4g %s | %s | %s |", measure, value, unit, verdict, behind));

    json_t *row = json_pack("{ss sf ss ss}", "measure", measure, "value", value, "unit", unit,
                            "detail", behind);
    REQUIRE(row);
    if (kind != NO_TARGET) {
        json_object_set_new(row, kind == AT_LEAST ? "at_least" : "at_most", json_real(target));
        json_object_set_new(row, "met", json_boolean(met));
    }
    char *line = json_dumps(row, JSON_REAL_PRECISION(6));
    append_line("BENCH_JSON", line);
    free(line);
    json_decref(row);
}
