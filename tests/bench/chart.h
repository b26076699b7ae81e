/* The picture of frame times in docs/performance.md. */
#ifndef BENCH_CHART_H
#define BENCH_CHART_H

#include "bench/figures.h"

typedef struct chart_line {
    const char *label;
    const series *frame_ms; /* in order of frame */
} chart_line;

/* Writes an SVG with no background, in colours that show on light and dark pages. */
void chart_write(const char *path, const char *title, chart_line ours, chart_line peer);

#endif
