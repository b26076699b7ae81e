#include "socket/refusals.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *const names[REFUSAL_REASONS] = {
    [REFUSED_ACCESS] = "access",
    [REFUSED_CLIENTS] = "clients",
    [REFUSED_DESCRIPTORS] = "descriptors",
    [REFUSED_GREETING] = "greeting",
    [REFUSED_PROTOCOL] = "protocol",
    [REFUSED_LEASES] = "leases",
    [REFUSED_CLIENT_BYTES] = "client_bytes",
    [REFUSED_CLIENT_HEAP] = "client_heap",
    [REFUSED_HEAP] = "heap",
};

static _Atomic json_int_t counts[REFUSAL_REASONS];

void refusals_count(refusal_reason reason) {
    counts[reason]++;
}

json_t *refusals_describe(void) {
    json_t *all = json_object();
    for (refusal_reason reason = 0; reason < REFUSAL_REASONS; reason++) {
        if (json_object_set_new(all, names[reason], json_integer(counts[reason])) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

bool access_find_group(const char *name, gid_t *group, error *error) {
    const struct group *found = getgrnam(name);
    char *end;
    unsigned long long number = strtoull(name, &end, 10);
    if (!found && (*end || *name < '0' || *name > '9' || number >= NO_GROUP))
        return FAIL(error, ASSETD_INVALID,
                    "server.group: no group \"%s\"; make it with groupadd, or give its number",
                    name);
    *group = found ? found->gr_gid : (gid_t)number;
    return true;
}

/* Is true with `*is_member` set, unless memory runs out. */
static bool check_other_groups(int socket, gid_t group, bool *is_member) {
    socklen_t size_bytes = 0;
    *is_member = false;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size_bytes) == 0 || errno != ERANGE)
        return true;
    gid_t *groups = malloc(size_bytes);
    if (!groups)
        return false;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size_bytes) == 0)
        for (size_t i = 0; i < size_bytes / sizeof *groups; i++)
            *is_member = *is_member || groups[i] == group;
    free(groups);
    return true;
}

bool access_allows(int socket, gid_t group, error *error) {
    struct ucred peer;
    socklen_t size_bytes = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size_bytes) != 0)
        return FAIL(error, ASSETD_DENIED, "cannot tell who is connecting: %s", strerror(errno));
    if (peer.uid == 0 || peer.uid == geteuid())
        return true;
    if (group == NO_GROUP)
        return FAIL(error, ASSETD_DENIED,
                    "user %u may not use this daemon, which serves user %u; set server.group to "
                    "let others in",
                    peer.uid, geteuid());
    bool is_member = peer.gid == group;
    if (!is_member && !check_other_groups(socket, group, &is_member))
        return fail_no_memory(error);
    return is_member ||
           FAIL(error, ASSETD_DENIED,
                "user %u may not use this daemon; add the user to group %u, and log in again",
                peer.uid, group);
}
