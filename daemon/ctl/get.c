/* `assetctl get`: an asset's bytes, pixels or samples, as a game would see them. */
#include "base/array.h"
#include "ctl/command.h"
#include "ctl/export.h"

#include <string.h>

/* A wait would carry on through the loss of the daemon, so it is taken in steps. */
enum { STEP_MS = 100, STEPS_A_CHECK = 50 };

/* A stopped daemon looks like a slow load, until a question times out. */
static bool daemon_answers(command *command) {
    json_t *status = command_ask(command, QUERY_STATUS, NULL);
    bool answers = status != NULL;
    json_decref(status);
    return answers;
}

static bool write_bytes(const command *command, assetd_asset asset) {
    const void *data;
    size_t size_bytes;
    if (!command_check(command, assetd_view(command->client, asset, &data, &size_bytes)))
        return false;
    fwrite(data, 1, size_bytes, stdout);
    return true;
}

static bool write_image(const command *command, assetd_asset asset) {
    assetd_image image;
    error error;
    return command_check(command, assetd_view_image(command->client, asset, &image)) &&
           (export_png(stdout, &image, &error) || command_complain(false, "%s", error.text));
}

static bool write_sound(const command *command, assetd_asset asset) {
    assetd_sound sound;
    if (!command_check(command, assetd_view_sound(command->client, asset, &sound)))
        return false;
    export_wav(stdout, &sound);
    return true;
}

static const struct get_form {
    const char *option;
    assetd_asset (*acquire)(assetd_client *client, const char *path, const assetd_request *request);
    bool (*write)(const command *command, assetd_asset asset);
} forms[] = {{NULL, assetd_acquire, write_bytes},
             {"--image", assetd_acquire_image, write_image},
             {"--sound", assetd_acquire_sound, write_sound}};

/* Takes the option out of the arguments. Returns NULL if there are two different ones. */
static const struct get_form *take_form(command *command) {
    const struct get_form *chosen = forms;
    int kept = 0;
    bool literal = false;
    for (int i = 0; i < command->argc; i++) {
        literal = literal || strcmp(command->argv[i], "--") == 0;
        const struct get_form *form = forms + COUNT_OF(forms) - 1;
        while (form > forms && (literal || strcmp(command->argv[i], form->option) != 0))
            form--;
        if (form == forms)
            command->argv[kept++] = command->argv[i];
        else if (chosen == forms || chosen == form)
            chosen = form;
        else
            return NULL;
    }
    command->argc = kept;
    return chosen;
}

int command_get(command *command) {
    const struct get_form *form = take_form(command);
    const char *path;
    if (!form)
        return command_complain(COMMAND_MISUSED, "get takes --image or --sound, not both");
    if (!command_operand(command, &path))
        return COMMAND_MISUSED;
    if (command->json)
        return command_complain(COMMAND_MISUSED, "get prints the asset's own bytes, never JSON");
    if (!command_connect(command))
        return COMMAND_FAILED;

    assetd_asset asset = form->acquire(command->client, path, NULL);
    assetd_status status = asset.id ? ASSETD_PENDING : ASSETD_INVALID;
    for (unsigned steps = 1; status == ASSETD_PENDING; steps++) {
        status = assetd_wait(command->client, asset, STEP_MS);
        if (status == ASSETD_PENDING &&
            (!command_pump(command) || (steps % STEPS_A_CHECK == 0 && !daemon_answers(command))))
            return COMMAND_FAILED;
    }
    bool done = command_check(command, status) && form->write(command, asset);
    return done ? COMMAND_DONE : COMMAND_FAILED;
}
