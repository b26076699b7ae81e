#include "bench/chart.h"

#include "base/array.h"
#include "support/test.h"

#include <math.h>
#include <stdio.h>

enum { WIDTH = 760, HEIGHT = 300, LEFT = 56, RIGHT = 744, TOP = 60, BOTTOM = 258 };
enum { LEGEND_WIDTH = 300, FRAMES_A_MARK = 60 };

/* Each has a contrast of about 4 to 1 on white and on black. */
#define INK "#767e88"
#define OURS "#2b7fe0"
#define PEER "#d9621a"
#define FRAME_MS (1000.0 / 60)

typedef struct chart {
    FILE *file;
    double top_ms;
    size_t frames;
} chart;

static double x_of(const chart *chart, size_t frame) {
    return LEFT + (RIGHT - LEFT) * (double)frame / (double)chart->frames;
}

static double y_of(const chart *chart, double ms) {
    return BOTTOM - (BOTTOM - TOP) * ms / chart->top_ms;
}

static double longest_ms(const series *frame_ms) {
    double longest = 0;
    for (size_t i = 0; i < frame_ms->count; i++)
        longest = MAX(longest, frame_ms->values[i]);
    return longest;
}

static void draw_rule(const chart *chart, double ms, const char *style) {
    fprintf(chart->file, "<path d='M%d %.1fH%d' stroke='" INK "' %s/>\n", LEFT, y_of(chart, ms),
            RIGHT, style);
}

static void draw_axes(const chart *chart, int step_ms) {
    for (int ms = 0; ms <= chart->top_ms; ms += step_ms) {
        draw_rule(chart, ms, "opacity='.25'");
        fprintf(chart->file, "<text x='%d' y='%.1f' text-anchor='end'>%d ms</text>\n", LEFT - 6,
                y_of(chart, ms) + 4, ms);
    }
    for (size_t frame = 0; frame < chart->frames; frame += FRAMES_A_MARK)
        fprintf(chart->file, "<text x='%.1f' y='%d' text-anchor='middle'>%zu</text>\n",
                x_of(chart, frame), BOTTOM + 18, frame);
    fprintf(chart->file, "<text x='%d' y='%d' text-anchor='middle'>frame</text>\n",
            (LEFT + RIGHT) / 2, BOTTOM + 36);
    draw_rule(chart, FRAME_MS, "stroke-dasharray='5 4'");
    fprintf(chart->file,
            "<path d='M%d 38h18' stroke='" INK "' stroke-dasharray='5 4'/>\n"
            "<text x='%d' y='42' text-anchor='end'>a 60 Hz frame</text>\n",
            RIGHT - 112, RIGHT);
}

static void draw_line(const chart *chart, chart_line line, const char *colour, int legend_x) {
    fprintf(chart->file, "<polyline fill='none' stroke='%s' stroke-width='1.5' points='", colour);
    for (size_t i = 0; i < line.frame_ms->count; i++)
        fprintf(chart->file, "%.1f,%.1f ", x_of(chart, i), y_of(chart, line.frame_ms->values[i]));
    fprintf(chart->file,
            "'/>\n<path d='M%d 38h18' stroke='%s' stroke-width='3'/>\n"
            "<text x='%d' y='42' fill='%s'>%s, longest %.1f ms</text>\n",
            legend_x, colour, legend_x + 24, colour, line.label, longest_ms(line.frame_ms));
}

void chart_write(const char *path, const char *title, chart_line ours, chart_line peer) {
    double most_ms = MAX(FRAME_MS, MAX(longest_ms(ours.frame_ms), longest_ms(peer.frame_ms)));
    int step_ms = 5 * (int)ceil(most_ms / 25);
    chart chart = {.file = fopen(path, "we"),
                   .top_ms = step_ms * ceil(most_ms / step_ms),
                   .frames = MAX(ours.frame_ms->count, peer.frame_ms->count)};
    REQUIRE(chart.file);
    fprintf(chart.file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "role='img' font-family='sans-serif' font-size='12' fill='" INK "'>\n"
            "<title>%s</title>\n<text x='%d' y='18' font-size='14' font-weight='bold'>%s</text>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT, title, LEFT, title);
    draw_axes(&chart, step_ms);
    draw_line(&chart, peer, PEER, LEFT);
    draw_line(&chart, ours, OURS, LEFT + LEGEND_WIDTH);
    REQUIRE(fputs("</svg>\n", chart.file) >= 0 && fclose(chart.file) == 0);
}
