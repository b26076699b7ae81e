/* The events that the game has not read yet. */
#ifndef ASSETS_EVENTS_H
#define ASSETS_EVENTS_H

#include "assetd.h"
#include "base/list.h"

/* An event that has not been read. It lives in what it tells of, so events cannot pile up. */
typedef struct queued_event {
    list in_events;
    assetd_event_kind kind;
} queued_event;

void client_queue_event(assetd_client *client, queued_event *queued, assetd_event_kind kind);

#endif
