#include "src/assets/events.h"

#include "src/assets/request.h"

void client_queue_event(assetd_client *client, queued_event *queued, assetd_event_kind kind) {
    queued->kind = kind;
    list_remove(&queued->in_events);
    list_append(&client->events, &queued->in_events);
}

bool assetd_next_event(assetd_client *client, assetd_event *event) {
    if (!client || client_check_given(client, event, "the place for the event") != ASSETD_OK)
        return false;
    list *oldest = list_take(&client->events);
    if (!oldest)
        return false;
    queued_event *queued = CONTAINER_OF(oldest, queued_event, in_events);
    *event = (assetd_event){.kind = queued->kind, .name = "", .message = ""};
    if (queued == &client->reload_failed) {
        event->status = client->reload_error.status;
        event->message = client->reload_error.text;
    } else if (queued != &client->reconnected) {
        const client_request *request = queued->kind == ASSETD_EVENT_CHANGED
                                            ? CONTAINER_OF(queued, client_request, change)
                                            : CONTAINER_OF(queued, client_request, outcome);
        event->status = request->status;
        event->asset.id = request->own.id;
        event->user = request->user;
        event->name = request->name;
        event->message = client_request_failure(client, request);
    }
    return true;
}
