#include "src/link/hold.h"

void link_notify(assetd_client *client, link_notice *notice, assetd_event_kind kind) {
    notice->kind = kind;
    list_remove(&notice->in_events);
    list_append(&client->events, &notice->in_events);
}

bool assetd_next_event(assetd_client *client, assetd_event *event) {
    if (!client || link_check_given(client, event, "the place for the event") != ASSETD_OK)
        return false;
    list *oldest = list_take(&client->events);
    if (!oldest)
        return false;
    link_notice *notice = CONTAINER_OF(oldest, link_notice, in_events);
    *event = (assetd_event){.kind = notice->kind, .name = "", .message = ""};
    if (notice == &client->reload_failed) {
        event->status = client->reload_error.status;
        event->message = client->reload_error.text;
    } else if (notice != &client->reconnected) {
        const link_hold *hold = notice->kind == ASSETD_EVENT_CHANGED
                                    ? CONTAINER_OF(notice, link_hold, change)
                                    : CONTAINER_OF(notice, link_hold, outcome);
        event->status = hold->status;
        event->asset.id = hold->own.id;
        event->user = hold->user;
        event->name = hold->name;
        event->message = link_hold_failure(client, hold);
    }
    return true;
}
