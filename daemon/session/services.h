/* The parts of the daemon that all clients share. server.c owns them, and sessions use them. */
#ifndef SESSION_SERVICES_H
#define SESSION_SERVICES_H

#include "core/world.h"
#include "load/loader.h"
#include "namespace/reloader.h"
#include "report/census.h"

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
    spaces *spaces;
    moves *moves;
    reloader *reloader;
    census_taker *census_taker;
} services;

#endif
