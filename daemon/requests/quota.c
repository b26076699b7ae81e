#include "requests/quota.h"

#include "socket/refusals.h"

#include <inttypes.h>

void quota_explain(const client *client, limit limit, const char *what, error *error) {
    const store_settings *settings = &client->clients->store->settings;
    const account *account = &client->account;
    const struct {
        const char *name;
        uint64_t value;
    } limits[LIMIT_KINDS] = {[LIMIT_LEASES] = {"leases", settings->most_refs},
                             [LIMIT_CLIENT_BYTES] = {"client_bytes", settings->client_bytes},
                             [LIMIT_CLIENT_HEAP] = {"client_heap", settings->client_heap_bytes},
                             [LIMIT_HEAP] = {"heap", settings->heap_bytes}};
    error_set(error, ASSETD_LIMIT,
              "%.1024s: the client %s (pid %d) would pass limits.%s, which is %" PRIu64
              ". It holds %" PRIu64 " bytes in %" PRIu64 " assets, and %" PRIu64
              " bytes of the daemon's heap; release some, or raise the limit",
              what, client->name, client->pid, limits[limit].name, limits[limit].value,
              account->held[TIER_ANY].bytes, account->held[TIER_ANY].blobs,
              account_heap_bytes(account));
}

void quota_count(client *client, limit limit) {
    static const refusal_reason reasons[LIMIT_KINDS] = {[LIMIT_LEASES] = REFUSED_LEASES,
                                                        [LIMIT_CLIENT_BYTES] = REFUSED_CLIENT_BYTES,
                                                        [LIMIT_CLIENT_HEAP] = REFUSED_CLIENT_HEAP,
                                                        [LIMIT_HEAP] = REFUSED_HEAP};
    refusals_count(reasons[limit]);
    client->clients->store->counts.refusals++;
    client->account.refusals++;
}

bool quota_refuse(client *client, limit limit, const char *what, error *error) {
    quota_explain(client, limit, what, error);
    quota_count(client, limit);
    return false;
}
