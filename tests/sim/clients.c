/* What games ask for at random, and what they require of each answer. */
#include "sim/sim.h"

#include "core/cell_state.h"
#include "support/faults.h"

#include <stdlib.h>

request *request_create(sim *sim, client *client, file_set set, urgency urgency) {
    request *made = sim_allocate(sizeof *made);
    *made = (request){.sim = sim, .client = client, .set = set, .asked_ns = sim->now_ns};
    lease_init(&made->lease, &client->account, urgency);
    list_append(&client->all, &made->in_client);
    sim->live_requests++;
    return made;
}

void request_destroy(sim *sim, request *request) {
    for (size_t i = 0; request->ready && i < request->set.count; i++)
        if (request->read[i])
            request->read[i]->readers--;
    list_remove(&request->in_resolving);
    list_remove(&request->in_client);
    while (!lease_shrink(&sim->store, &request->lease))
        continue;
    lease_end(&sim->store, &request->lease);
    sim->live_requests--;
    free(request);
}

static void read_all(sim *sim, request *request) {
    const lease *lease = &request->lease;
    EXPECT(lease->ref_count == request->set.count, "a set is ready with assets missing");
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < request->set.count; i++) {
        range place = lease_place(lease, i);
        const member *member = &request->members[i];
        copy *found = request->read[i] = memory_read(sim, place.offset);
        EXPECT(found->size_bytes == place.size_bytes &&
                   bytes_id(&found->member) == bytes_id(member),
               "a client is handed other bytes than those of %s", member->file->path);
        total_bytes += found->size_bytes;
        sim->counts.modded += member->file->mod != 0;
        sim->counts.kept += member->is_kept && member->version != member->file->version;
        sim->counts.decoded += member->part == PART_DECODED;
        sim->counts.ranges += member->part >= PART_RANGE;
    }
    EXPECT(lease->done_bytes == total_bytes && lease->total_bytes == total_bytes,
           "a lease is ready, and its progress is not complete");
    request->ready = true;
    sim->counts.ready++;
}

static void note_failure(sim *sim, request *request) {
    assetd_status status = request->lease.status;
    EXPECT(request->lease.ref_count == 0, "a failed lease holds assets");
    EXPECT(status == ASSETD_NO_ROOM || status == ASSETD_DAMAGED || request->lease.limit ||
               (status == ASSETD_NO_MEMORY && sim->setup.allocation_fault_odds),
           "a lease fails with the status %d, for no cause", status);
    if (status == ASSETD_NO_ROOM && !request->lease.prefetch)
        quotas_expect_crowded(sim, request);
    if (status == ASSETD_NO_ROOM || request->lease.limit == LIMIT_CLIENT_BYTES)
        needs_check_refusal(sim, request);
    sim->counts.gave_up += request->seen_state == LEASE_WAITING && status == ASSETD_NO_ROOM;
    request->failed = true;
    sim->counts.limited += request->lease.limit == LIMIT_CLIENT_BYTES;
    sim->counts.lacked_heap += request->lease.limit == LIMIT_CLIENT_HEAP;
    sim->counts.refused += status == ASSETD_NO_ROOM;
    sim->counts.unreadable += status == ASSETD_DAMAGED;
    sim->counts.out_of_memory += status == ASSETD_NO_MEMORY;
}

void request_notice(sim *sim, request *request) {
    const lease *lease = &request->lease;
    EXPECT(!request->ready && !request->failed, "a request is answered twice");
    if (lease->admission != request->seen_admission)
        request->done_bytes = 0;
    request->seen_admission = lease->admission;
    if (lease->state == LEASE_FAILED) {
        note_failure(sim, request);
    } else if (lease->state == LEASE_WAITING) {
        sim->counts.waited += request->seen_state != LEASE_WAITING;
        sim->counts.started_over += request->seen_state == LEASE_LOADING;
    } else if (lease->state == LEASE_LOADING) {
        EXPECT(lease->done_bytes >= request->done_bytes && lease->done_bytes <= lease->total_bytes,
               "progress goes back, or past its total");
        request->done_bytes = lease->done_bytes;
    }
    request->seen_state = lease->state;
    /* No game hears of what is only fetched ahead. */
    if (lease->state == LEASE_READY && !lease->prefetch)
        read_all(sim, request);
    if (!lease->cell)
        return;
    EXPECT(lease->cell->givers || !lease_is_admitted(lease) || lease->ref_count == 0 ||
               lease->cell->phase != CELL_LOADING || !cell_state_is_far(lease->cell),
           "cell %zu holds room, but nearer cells would give way before it", request->cell);
    cell_state_notice(lease->cell);
}

void client_speak(sim *sim, client *client) {
    client->heard_ns = sim->now_ns;
    leases_hear(&sim->store, &client->account);
}

void clients_answer_calls(sim *sim) {
    for (client *each = sim->clients; each < sim->clients + CLIENTS; each++) {
        if (each->answer_ns == 0 || MAX(each->answer_ns, each->stopped_ns) > sim->now_ns) {
            each->answer_ns = each->answer_ns ? MAX(each->answer_ns, each->stopped_ns) : 0;
            continue;
        }
        each->answer_ns = 0;
        client_speak(sim, each);
    }
}

void client_release(sim *sim, client *client, size_t slot) {
    if (client->requests[slot])
        request_destroy(sim, client->requests[slot]);
    client->requests[slot] = NULL;
}

void client_ask(sim *sim, client *client, size_t slot, file_set set, urgency urgency) {
    client_release(sim, client, slot);
    client_speak(sim, client);
    client->requests[slot] = request_create(sim, client, set, urgency);
    client->requests[slot]->lease.patience =
        one_in(sim, sim->setup.no_wait_odds) ? PATIENCE_NONE : PATIENCE_FULL;
    lease_acquire(&sim->store, &client->requests[slot]->lease);
}

void client_read_ahead(sim *sim, client *client, size_t slot, uint64_t within_ns) {
    if (!client->streamed || client->next_range * RANGE_BYTES > client->streamed->most_bytes) {
        client->streamed = &sim->files[below(sim, FILES)];
        client->next_range = 0;
    }
    file_set range = {{client->streamed}, 1, PART_RANGE + client->next_range++};
    client_ask(sim, client, REQUESTS - 1 - slot, range,
               (urgency){.deadline_ns = sim->now_ns + within_ns});
}

/* The client answers from what it holds: all of a request, or one member. */
static void copy_request(sim *sim, client *client, const request *from) {
    size_t slot = below(sim, REQUESTS), index = below(sim, from->set.count + 1);
    bool whole = index == from->set.count;
    if (client->requests[slot] || (whole ? from->lease.dropped_bytes > 0 : !from->read[index]))
        return;
    file_set set = whole ? from->set : (file_set){{from->set.files[index]}, 1, from->set.part};
    request *made = client->requests[slot] = request_create(sim, client, set, from->lease.urgency);
    for (size_t i = 0; i < set.count; i++)
        made->members[i] = from->members[whole ? i : index];
    if (whole ? lease_copy(&sim->store, &made->lease, &from->lease)
              : lease_copy_member(&sim->store, &made->lease, &from->lease, index, 0))
        read_all(sim, made);
    else
        client_release(sim, client, slot);
    sim->counts.copies++;
}

void request_drop(sim *sim, request *request, size_t index) {
    if (request->ready && request->read[index]) {
        request->read[index]->readers--;
        request->read[index] = NULL;
        sim->counts.drops++;
    }
    lease_drop(&sim->store, &request->lease, index);
}

static void set_burst(sim *sim, client *client, bool on) {
    client->burst = on;
    client->account.lane.unbudgeted = on && sim->setup.own_burst;
    sim->store.unbudgeted = false;
    for (size_t i = 0; !sim->setup.own_burst && i < CLIENTS; i++)
        sim->store.unbudgeted |= sim->clients[i].burst;
    threads_wake(sim, sim->now_ns);
}

void client_kill(sim *sim, client *client) {
    cells_close(client);
    for (size_t slot = 0; slot < REQUESTS; slot++)
        client_release(sim, client, slot);
    set_burst(sim, client, false);
    const account *account = &client->account;
    EXPECT(account->starting_count + account->held[TIER_ANY].refs + account->charges.count +
                       account->held[TIER_ANY].bytes + account_heap_bytes(account) +
                       account->prefetch_count + account->held[TIER_STAYING].bytes +
                       account->waitlist.count + account->room.undelivered_bytes +
                       account->leaving_count + account->overdue_count ==
                   0 &&
               !list_linked(&account->lane.in_queue),
           "a client that is gone has leases or queued work");
    account_free(&client->account);
    account_init(&client->account, &loop_resolver);
    client->mod = 0;
    client->keeps = false;
}

static void reconnect(sim *sim, client *client) {
    client_kill(sim, client);
    sim->counts.kills++;
    client->mod = one_in(sim, sim->setup.mod_odds) ? 1 + below(sim, MODS) : 0;
    client->keeps = one_in(sim, sim->setup.keep_odds);
    for (size_t i = 0; i < FILES; i++)
        client->kept_versions[i] = sim->files[i].version;
}

static urgency random_urgency(sim *sim) {
    urgency made = {.priority = (int32_t)below(sim, 5) - 2, .deadline_ns = NEVER_NS};
    if (one_in(sim, 4))
        made.deadline_ns = sim->now_ns + below(sim, NS_PER_S);
    made.waited = one_in(sim, 16);
    return made;
}

static void change_content(sim *sim) {
    file *changed = one_in(sim, 4) ? &sim->mod_files[below(sim, COUNT_OF(sim->mod_files))]
                                   : &sim->files[below(sim, FILES)];
    changed->version++;
    changed->damaged = sim->setup.read_fault_odds && one_in(sim, 8);
    if (sim->setup.unwatched && one_in(sim, 2))
        return;
    LIST_EACH (link, &sim->worlds.all)
        world_use_index(CONTAINER_OF(link, world, in_worlds), &sim->cell_index);
}

static void act(sim *sim, client *client) {
    size_t slot = below(sim, REQUESTS);
    uint64_t choice = below(sim, 100);
    request *held = client->requests[slot];
    if (client->stopped_ns > sim->now_ns)
        return;
    client_speak(sim, client);
    if (choice < 25) {
        file_set set = random_set(sim, choice < 18 ? 1 : below(sim, MOST_SET + 1));
        client_ask(sim, client, slot, set, random_urgency(sim));
    } else if (choice < 28 && held) {
        client_ask(sim, client, slot, held->set, random_urgency(sim));
    } else if (choice < 32 && held && held->ready) {
        copy_request(sim, client, held);
    } else if (choice < 38) {
        client_read_ahead(sim, client, slot % STREAM_SLOTS, below(sim, NS_PER_S));
    } else if (choice < 42 && held && held->ready) {
        request_drop(sim, held, below(sim, MOST_SET));
    } else if (choice < 58) {
        client_release(sim, client, slot);
    } else if (choice < 66 && held && held->lease.state != LEASE_FAILED) {
        lease_reschedule(&sim->store, &held->lease, random_urgency(sim));
    } else if (choice < 68) {
        set_burst(sim, client, one_in(sim, 8));
    } else if (choice < 70) {
        reconnect(sim, client);
    } else if (choice < 74) {
        change_content(sim);
    } else if (choice < 75 && one_in(sim, 4)) {
        client->stopped_ns = sim->now_ns + below(sim, 5 * NS_PER_S);
    } else {
        cells_play(sim, client);
    }
}

void clients_play(sim *sim) {
    if (one_in(sim, sim->setup.allocation_fault_odds))
        faults_arm(FAULT_ALLOCATION, 1 + below(sim, 24));
    for (uint64_t left = 1 + below(sim, 6); left > 0; left--)
        act(sim, &sim->clients[below(sim, CLIENTS)]);
    /* From within one slice to many ticks. */
    sim->play_ns = sim->now_ns + 1 + below(sim, (200 * NS_PER_MS) >> below(sim, 14));
}

void clients_expect_answered(const sim *sim) {
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++) {
        for (size_t slot = 0; slot < REQUESTS; slot++) {
            const request *asked = each->requests[slot];
            EXPECT(!asked || asked->ready || asked->failed, "a request is never answered");
        }
        /* A world also holds what it has prefetched, which no client reads. */
        EXPECT(each->account.held[TIER_REAL].bytes == client_read_bytes(each),
               "a client is not charged once for each blob");
        if (each->has_world)
            cells_expect_settled(sim, each);
    }
    EXPECT(sim->live_loads == 0, "a load is never finished");
}
