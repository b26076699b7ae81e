/* `assetctl get`: an asset's bytes, as a game would see them. */
#include "ctl/command.h"

/* A wait would carry on through the loss of the daemon, so it is taken in steps. */
enum { STEP_MS = 100 };

int command_get(command *command) {
    const char *path;
    if (!command_operand(command, &path))
        return COMMAND_MISUSED;
    if (command->json)
        return command_complain(COMMAND_MISUSED, "get prints the asset's own bytes, never JSON");
    if (!command_connect(command))
        return COMMAND_FAILED;

    assetd_asset asset = assetd_acquire(command->client, path, NULL);
    assetd_status status = asset.id ? ASSETD_PENDING : ASSETD_INVALID;
    while (status == ASSETD_PENDING) {
        status = assetd_wait(command->client, asset, STEP_MS);
        if (status == ASSETD_PENDING && !command_pump(command))
            return COMMAND_FAILED;
    }
    const void *data;
    size_t size_bytes;
    if (!command_check(command, status) ||
        !command_check(command, assetd_view(command->client, asset, &data, &size_bytes)))
        return COMMAND_FAILED;
    fwrite(data, 1, size_bytes, stdout);
    return COMMAND_DONE;
}
