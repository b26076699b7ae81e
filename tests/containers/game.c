/* The game of `make check-podman`. It holds big.bin for as long as it runs. At its start and after
 * each reconnect it prints a sum of those bytes, and the flag.txt that it gets now. First it
 * forks a child, which prints the same once. */
#include "assetd.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static const void *load(assetd_client *client, const char *path, size_t *size_bytes) {
    const void *bytes;
    assetd_asset asset = assetd_acquire(client, path, NULL);
    assetd_wait(client, asset, -1);
    if (assetd_view(client, asset, &bytes, size_bytes) != ASSETD_OK) {
        fprintf(stderr, "%s\n", assetd_last_error(client));
        exit(EXIT_FAILURE);
    }
    return bytes;
}

/* As `sum --sysv` makes it. */
static unsigned sum_of(const unsigned char *bytes, size_t size_bytes) {
    unsigned sum = 0;
    for (size_t i = 0; i < size_bytes; i++)
        sum += bytes[i];
    sum = (sum & 0xffff) + (sum >> 16);
    return (sum & 0xffff) + (sum >> 16);
}

static bool reconnects(assetd_client *client) {
    while (assetd_pump(client, 0) <= ASSETD_PENDING) {
        for (assetd_event event; assetd_next_event(client, &event);)
            if (event.kind == ASSETD_EVENT_RECONNECTED)
                return true;
        poll(&(struct pollfd){.fd = assetd_descriptor(client), .events = POLLIN}, 1, -1);
    }
    return false;
}

static bool fork_child(assetd_client *client, const void *big, size_t size_bytes) {
    pid_t child = assetd_fork(client);
    if (child != 0)
        return child > 0;
    printf("child: sum %u, flag %s", sum_of(big, size_bytes),
           (const char *)load(client, "flag.txt", NULL));
    exit(EXIT_SUCCESS);
}

int main(void) {
    const char *mounts[] = {getenv("MOD"), NULL};
    assetd_options options = {
        .socket = getenv("ASSETD_SOCKET"), .mounts = mounts, .name = getenv("MATCH")};
    assetd_client *client;
    if (assetd_connect(&options, &client) == ASSETD_OK) {
        size_t size_bytes;
        const void *big = load(client, "big.bin", &size_bytes);
        bool goes_on = fork_child(client, big, size_bytes);
        for (int daemon = 1; goes_on; daemon++) {
            printf("daemon %d: sum %u, flag %s", daemon, sum_of(big, size_bytes),
                   (const char *)load(client, "flag.txt", NULL));
            fflush(stdout);
            goes_on = reconnects(client);
        }
    }
    fprintf(stderr, "%s\n", assetd_last_error(client));
    return EXIT_FAILURE;
}
