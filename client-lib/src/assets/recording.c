#include "src/assets/recording.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

int recording_open(void) {
    const char *file = secure_getenv(RECORDING_VARIABLE);
    return file ? open(file, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK) : -1;
}

/* One write for each, so that the records of several clients do not mix. */
void recording_add(assetd_client *client, const acquire_spec *spec, const char *name) {
    if (client->recording < 0 || spec->kind != LEASE_ASSET || spec->flags)
        return;
    char form = (char)('0' + spec->form);
    struct iovec parts[] = {{&form, 1}, {(char *)name, strlen(name) + 1}};
    if (writev(client->recording, parts, 2) < 0) {
        close(client->recording);
        client->recording = -1;
    }
}
