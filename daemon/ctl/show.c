#include "ctl/show.h"

#include "base/array.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "files/encoding.h"
#include "system/json.h"

#include <float.h>
#include <string.h>
#include <unistd.h>

json_t *answer_at(const json_t *object, const char *path) {
    size_t length = strcspn(path, ".");
    json_t *member = json_object_getn(object, path, length);
    return path[length] ? answer_at(member, path + length + 1) : member;
}

long long answer_number(const json_t *object, const char *path) {
    return json_integer_value(answer_at(object, path));
}

shown show_bytes(long long size_bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1024;
    shown shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", unit > 0, size, units[unit]);
    return shown;
}

shown show_duration(long long duration_ms) {
    long long seconds = duration_ms / 1000, minutes = seconds / 60, hours = minutes / 60;
    shown shown;
    if (seconds == 0)
        snprintf(shown.text, sizeof shown.text, "%lld ms", duration_ms);
    else if (minutes == 0)
        snprintf(shown.text, sizeof shown.text, "%lld s", seconds);
    else if (hours == 0)
        snprintf(shown.text, sizeof shown.text, "%lld min %lld s", minutes, seconds % 60);
    else if (hours < 24)
        snprintf(shown.text, sizeof shown.text, "%lld h %lld min", hours, minutes % 60);
    else
        snprintf(shown.text, sizeof shown.text, "%lld d %lld h", hours / 24, hours % 24);
    return shown;
}

shown show_count(long long count, const char *noun) {
    shown shown;
    snprintf(shown.text, sizeof shown.text, "%lld %s%s", count, noun, count == 1 ? "" : "s");
    return shown;
}

shown_name show_text(const char *text) {
    shown_name shown;
    text_printable(shown.text, sizeof shown.text, text ? text : "");
    return shown;
}

shown_name show_name(const json_t *object, const char *path) {
    return show_text(json_string_value(answer_at(object, path)));
}

const char *show_form(const json_t *hold) {
    const char *form = json_string_value(answer_at(hold, "form"));
    static const char *const words[][2] = {{"image", ", as pixels"},
                                           {"sound", ", as samples"},
                                           {"texture", ", as mips"},
                                           {"image+sound", ", as pixels and samples"},
                                           {"texture+sound", ", as mips and samples"}};
    for (size_t i = 0; form && i < COUNT_OF(words); i++)
        if (strcmp(form, words[i][0]) == 0)
            return words[i][1];
    return "";
}

json_t *show_string(const char *text) {
    return json_string(encoding_is_utf8(text) ? text : show_text(text).text);
}

bool show_buffer(buffer *text) {
    bool made = !text->failed;
    if (made && text->size_bytes > 0)
        fwrite(text->data, 1, text->size_bytes, stdout);
    buffer_free(text);
    return made || command_complain(false, "out of memory");
}

/* Whether every number comes back the same from 15 digits, as those that people write do. With all
 * 17, 0.1 would show as 0.10000000000000001. */
static bool has_short_numbers(json_t *json) {
    if (json_is_real(json)) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", DBL_DIG, json_real_value(json));
        return strtod(text, NULL) == json_real_value(json);
    }
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!has_short_numbers(json_array_get(json, i)))
            return false;
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        if (!has_short_numbers(json_object_iter_value(at)))
            return false;
    return true;
}

void show_add_quoted(buffer *text, const char *words) {
    json_t *string = json_string(words);
    buffer_add_json(text, string, 0);
    json_decref(string);
}

bool show_json_then(json_t *json, const char *ending) {
    /* JSON lets the controls above 0x7f through, and a terminal may obey them. */
    static int to_terminal = -1;
    if (to_terminal < 0)
        to_terminal = isatty(STDOUT_FILENO);
    size_t flags = (to_terminal ? JSON_ENSURE_ASCII : 0) |
                   (has_short_numbers(json) ? JSON_REAL_PRECISION(DBL_DIG) : 0U);
    buffer text = {0};
    buffer_add_json(&text, json, flags);
    json_decref(json);
    buffer_add(&text, ending, strlen(ending));
    return show_buffer(&text);
}

bool show_json(json_t *json) {
    return show_json_then(json, "\n");
}

void show_progress(progress_bar *bar, size_t done_count, uint64_t done_bytes) {
    enum { WIDTH = 16, REDRAW_MS = 100 };
    uint64_t now_ns = stopwatch_now_ns();
    if (now_ns - bar->shown_ns < REDRAW_MS * NS_PER_MS || !isatty(STDERR_FILENO))
        return;
    bar->shown_ns = now_ns;
    double share = MIN((double)done_bytes / (double)MAX(bar->total_bytes, 1), 1);
    fprintf(stderr, "\r%s: [%-*.*s] %3.0f%%, %zu of %zu entries, %s\033[K", bar->doing, WIDTH,
            (int)(share * WIDTH), "################", 100 * share, done_count, bar->total_count,
            show_bytes((long long)bar->total_bytes).text);
}

void show_clear_progress(progress_bar *bar) {
    if (bar->shown_ns)
        fputs("\r\033[K", stderr);
    bar->shown_ns = 0;
}

int show_answer(command *command, query_kind kind, const char *argument,
                void (*describe)(buffer *text, const json_t *answer)) {
    json_t *answer = command_ask(command, kind, argument);
    if (!answer)
        return COMMAND_FAILED;
    if (command->json)
        return show_json(answer) ? COMMAND_DONE : COMMAND_FAILED;
    buffer text = {0};
    describe(&text, answer);
    json_decref(answer);
    return show_buffer(&text) ? COMMAND_DONE : COMMAND_FAILED;
}
