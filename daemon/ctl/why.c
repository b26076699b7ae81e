/* `assetctl why`: where an asset comes from, who keeps it in memory, and what keeps it out. */
#include "ctl/show.h"

#include <string.h>

static void add_client(buffer *text, const char *verb, const json_t *row, const json_t *why) {
    buffer_printf(text, "  %s client %lld, %s, pid %lld", verb, answer_number(row, "client_id"),
                  show_name(row, "client").text, answer_number(row, "pid"));
    if (strcmp(show_name(row, "kind").text, "asset") != 0 ||
        !json_equal(answer_at(row, "name"), answer_at(why, "path")))
        buffer_printf(text, ", through %s %s", show_name(row, "kind").text,
                      show_name(row, "name").text);
}

static void add_waiter(buffer *text, const json_t *waiter, const json_t *why) {
    bool waits = strcmp(show_name(waiter, "state").text, "waiting") == 0;
    add_client(text, waits ? "waits for room for" : "left out for", waiter, why);
    if (waits)
        buffer_printf(text, " (%s so far%s)",
                      show_duration(answer_number(waiter, "waited_ms")).text,
                      json_is_true(answer_at(waiter, "away")) ? "; the client is away" : "");
    buffer_printf(text, "\n    %s\n", show_name(waiter, "cause").text);
}

static void add_holder(buffer *text, const json_t *holder, const json_t *why) {
    add_client(text, "held by", holder, why);
    buffer_printf(text, "%s (%s, oldest %s)\n", show_form(holder),
                  show_count(answer_number(holder, "count"), "lease").text,
                  show_duration(answer_number(holder, "oldest_ms")).text);
}

static void add_form(buffer *text, const json_t *form) {
    if (answer_at(form, "mip_count"))
        buffer_printf(text, "  as a texture of %lld by %lld in %s, with %s",
                      answer_number(form, "width"), answer_number(form, "height"),
                      show_name(form, "format").text,
                      show_count(answer_number(form, "mip_count"), "mip").text);
    else if (answer_at(form, "width"))
        buffer_printf(text, "  as an image of %lld by %lld", answer_number(form, "width"),
                      answer_number(form, "height"));
    else
        buffer_printf(text, "  as a sound of %s at %lld Hz",
                      show_count(answer_number(form, "channels"), "channel").text,
                      answer_number(form, "rate_hz"));
    buffer_printf(text, ": %s, %s\n", show_bytes(answer_number(form, "size_bytes")).text,
                  show_name(form, "state").text);
}

static void describe(buffer *text, const json_t *why) {
    if (!answer_at(why, "mount"))
        buffer_printf(text, "%s: not a file in the daemon's own mounts\n",
                      show_name(why, "path").text);
    else
        buffer_printf(text, "%s: %s, %s\n  from %s\n", show_name(why, "path").text,
                      show_bytes(answer_number(why, "size_bytes")).text,
                      show_name(why, "state").text, show_name(why, "mount").text);
    const json_t *hidden = answer_at(why, "hides"), *holders = answer_at(why, "holders");
    for (size_t i = 0; i < json_array_size(hidden); i++)
        buffer_printf(text, "  hides the one in %s\n",
                      show_text(json_string_value(json_array_get(hidden, i))).text);
    for (size_t i = 0; i < json_array_size(answer_at(why, "forms")); i++)
        add_form(text, json_array_get(answer_at(why, "forms"), i));
    for (size_t i = 0; i < json_array_size(holders); i++)
        add_holder(text, json_array_get(holders, i), why);
    if (json_array_size(holders) == 0)
        buffer_printf(text, "  held by no client\n");
    for (size_t i = 0; i < json_array_size(answer_at(why, "waiters")); i++)
        add_waiter(text, json_array_get(answer_at(why, "waiters"), i), why);
}

int command_why(command *command) {
    return show_answer(command, QUERY_WHY, command->operands[0], describe);
}
