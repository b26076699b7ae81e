/* The parts of the daemon that all clients share. server.c owns them, and sessions use them. */
#ifndef SERVER_SERVICES_H
#define SERVER_SERVICES_H

#include "core/world.h"
#include "server/census.h"
#include "server/loader.h"
#include "server/reloader.h"

typedef struct services {
    const settings *settings;
    uint64_t started_ns;
    loop *loop;
    background *background;
    trace *trace;
    loader *loader;
    store *store;
    worlds *worlds;
    clients *clients;
    reloader *reloader;
    census_taker *census_taker;
} services;

#endif
