/* `assetctl why`: where an asset comes from, and who keeps it in memory. */
#include "ctl/show.h"

#include <string.h>

static void add_holder(buffer *text, const json_t *holder, const json_t *why) {
    buffer_printf(text, "  held by client %lld, %s, pid %lld", answer_number(holder, "client_id"),
                  show_name(holder, "client").text, answer_number(holder, "pid"));
    if (strcmp(show_name(holder, "kind").text, "asset") != 0 ||
        !json_equal(answer_at(holder, "name"), answer_at(why, "path")))
        buffer_printf(text, ", through %s %s", show_name(holder, "kind").text,
                      show_name(holder, "name").text);
    buffer_printf(text, "%s (%s, oldest %s)\n", show_form(holder),
                  show_count(answer_number(holder, "count"), "lease").text,
                  show_duration(answer_number(holder, "oldest_ms")).text);
}

static void add_form(buffer *text, const json_t *form) {
    if (answer_at(form, "width"))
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
    buffer_printf(text, "%s: %s, %s\n  from %s\n", show_name(why, "path").text,
                  show_bytes(answer_number(why, "size_bytes")).text, show_name(why, "state").text,
                  show_name(why, "mount").text);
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
}

int command_why(command *command) {
    return show_answer(command, QUERY_WHY, command->operands[0], describe);
}
