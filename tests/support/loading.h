/* Short forms for tests that load pattern files, where content/N holds the pattern of seed N. */
#ifndef SUPPORT_LOADING_H
#define SUPPORT_LOADING_H

#include "support/daemon.h"

enum { KIB = 1024, MIB = 1024 * 1024 };

/* Settings under which one slice is done, and then none for longer than a test runs. */
#define STALLED "--set budget.workers=1 --set budget.tick_hz=1 --set budget.load_ms=0.001"

void write_numbered(int first, int count, size_t size_bytes);
assetd_asset acquire_numbered(assetd_client *client, int number, const assetd_request *request);

/* Pumps until the asset is no longer pending, which unlike assetd_wait keeps to the budget. */
assetd_status arrive(assetd_client *client, assetd_asset asset);

/* Requires it to arrive as the whole pattern, aligned and followed by a zero byte. */
void require_pattern(assetd_client *client, assetd_asset asset, uint64_t seed, size_t size_bytes);

/* Returns once the daemon has handled all that the client has asked so far. */
void catch_up(assetd_client *client);

/* Pumps until an event of that kind comes, and drops others. */
assetd_event await_event(assetd_client *client, assetd_event_kind kind);

#endif
