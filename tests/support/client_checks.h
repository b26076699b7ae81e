/* What tests of the client library ask again and again. */
#ifndef SUPPORT_CLIENT_CHECKS_H
#define SUPPORT_CLIENT_CHECKS_H

#include "assetd_world.h"
#include "support/daemon.h"

/* The call gives that status, and the client's last error then holds `part`. */
#define REQUIRE_FAILURE(client, call, status, part)                                                \
    (REQUIRE((call) == (status)), REQUIRE_TEXT(assetd_last_error(client), part))

/* Acquires an asset and waits for it. */
assetd_asset load_asset(assetd_client *client, const char *path);

/* Whether the handle's view is what write_pattern made, aligned and followed by a zero byte. */
bool views_pattern(assetd_client *client, assetd_asset asset, uint64_t seed, size_t size_bytes);

/* A client of a private daemon, the one that was just built, on the folder "content". */
assetd_client *connect_private(void);

/* The one child of this thread, or 0. A zombie counts. */
pid_t only_child(void);

size_t open_descriptors(void);
bool is_readable(int descriptor, int timeout_ms);

/* The line of /proc/self/smaps that starts with `field`, for the mapping that holds `address`, or
 * its first line for "". Gives "" if nothing is mapped there. */
const char *mapping_line(const void *address, const char *field);

/* Reads at most `most` events, and gives them as words such as "ready:camp spawn:camp/chief". With
 * `confirm` it answers each "leaving" at once. */
const char *read_world_events(assetd_client *client, assetd_world *world, size_t most,
                              bool confirm);

/* Pumps, reads and confirms until the world has settled, and gives the words of all that. */
const char *settle_world(assetd_client *client, assetd_world *world);

/* The handle in the last event that was read for a cell. */
assetd_asset cell_named(const char *name);

#endif
