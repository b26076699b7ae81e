#include "support/loading.h"

#include "support/client_checks.h"

void write_numbered(int first, int count, size_t size_bytes) {
    for (int number = first; number < first + count; number++)
        write_pattern(format("content/%d", number), number, size_bytes);
}

assetd_asset acquire_numbered(assetd_client *client, int number, const assetd_request *request) {
    return assetd_acquire(client, format("%d", number), request);
}

assetd_status arrive(assetd_client *client, assetd_asset asset) {
    PUMP_UNTIL(client, assetd_view(client, asset, NULL, NULL) != ASSETD_PENDING);
    return assetd_view(client, asset, NULL, NULL);
}

void require_pattern(assetd_client *client, assetd_asset asset, uint64_t seed, size_t size_bytes) {
    if (arrive(client, asset) != ASSETD_OK)
        test_fail(__FILE__, __LINE__, "%s", assetd_last_error(client));
    REQUIRE(views_pattern(client, asset, seed, size_bytes));
}

void catch_up(assetd_client *client) {
    assetd_entry entry;
    REQUIRE(assetd_stat(client, "no such asset", &entry) == ASSETD_NOT_FOUND);
}

static bool take_event(assetd_client *client, assetd_event_kind kind, assetd_event *event) {
    while (assetd_next_event(client, event))
        if (event->kind == kind)
            return true;
    return false;
}

assetd_event await_event(assetd_client *client, assetd_event_kind kind) {
    assetd_event event;
    PUMP_UNTIL(client, take_event(client, kind, &event));
    return event;
}
