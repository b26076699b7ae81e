#include "ctl/command.h"

#include "base/text.h"
#include "world/manifest/source.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int command_complain(int status, const char *format, ...) {
    char raw[2 * ERROR_TEXT_BYTES], line[sizeof raw];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    fprintf(stderr, "assetctl: %s\n", text_printable(line, sizeof line, raw));
    return status;
}

bool command_check(const command *command, assetd_status status) {
    return status == ASSETD_OK || command_complain(false, "%s", assetd_last_error(command->client));
}

static const char *socket_of(command *command, error *error) {
    const char *socket = command->socket ? command->socket : getenv("ASSETD_SOCKET");
    if (socket && *socket)
        return socket;
    return *command->found || command_find_daemon(command->found, error) ? command->found : NULL;
}

bool command_connect(command *command) {
    error error;
    assetd_options options = {.socket = socket_of(command, &error), .name = "assetctl"};
    return options.socket ? command_check(command, assetd_connect(&options, &command->client))
                          : command_complain(false, "%s", error.text);
}

bool command_pump(command *command) {
    assetd_status status = assetd_pump(command->client, 0);
    bool lost = status == ASSETD_PENDING;
    for (assetd_event event = {0}; assetd_next_event(command->client, &event);)
        lost = lost || event.kind == ASSETD_EVENT_RECONNECTED;
    return lost ? command_complain(false, "the daemon went away") : command_check(command, status);
}

/* Through the manifest's parser, since jansson's by itself can drop characters when out of memory.
 */
static json_t *parse_answer(const buffer *answer, error *error) {
    source source = {.file = "the daemon's answer",
                     .text = answer->data ? answer->data : "",
                     .size_bytes = answer->size_bytes};
    buffer lines = {0};
    problems problems = {.lines = &lines};
    region memory = {0}, *before = source_use_region(&memory);
    json_t *tree = source_parse_json(&source, &problems);
    source_use_region(before);
    json_t *copy = json_deep_copy(tree);
    if (!tree && lines.size_bytes > 0)
        error_set(error, ASSETD_PROTOCOL, "%.*s", (int)strcspn(lines.data, "\n"), lines.data);
    else if (!copy)
        fail_no_memory(error);
    region_free(&memory);
    buffer_free(&lines);
    return copy;
}

json_t *command_ask_quietly(command *command, query_kind kind, const char *argument, error *error) {
    const char *socket = socket_of(command, error);
    if (socket && !command->asker)
        command->asker = asker_open(socket, "assetctl", error);
    buffer answer = {0};
    bool answered = command->asker && asker_ask(command->asker, kind, argument, &answer, error);
    json_t *parsed = answered ? parse_answer(&answer, error) : NULL;
    buffer_free(&answer);
    return parsed;
}

json_t *command_ask(command *command, query_kind kind, const char *argument) {
    error error;
    json_t *answer = command_ask_quietly(command, kind, argument, &error);
    if (!answer)
        command_complain(COMMAND_FAILED, "%s", error.text);
    return answer;
}

bool command_daemon_answers(command *command) {
    json_t *status = command_ask(command, QUERY_STATUS, NULL);
    bool answers = status != NULL;
    json_decref(status);
    return answers;
}

const char *command_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && isfinite(*number) ? end : NULL;
}
