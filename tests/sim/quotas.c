/* The model of the limits: what a client may hold, when it may be refused, and that a refusal takes
 * nothing from anyone. */
#include "sim/sim.h"

static bool is_first_read(const client *client, const request *reader, size_t index) {
    LIST_EACH (link, &client->all) {
        const request *each = CONTAINER_OF(link, request, in_client);
        for (size_t i = 0; each->ready && i < each->set.count; i++)
            if (each->read[i] == reader->read[index])
                return each == reader && i == index;
    }
    return false;
}

uint64_t client_read_bytes(const client *client) {
    uint64_t bytes = 0;
    LIST_EACH (link, &client->all) {
        const request *each = CONTAINER_OF(link, request, in_client);
        for (size_t i = 0; each->ready && i < each->set.count; i++)
            bytes +=
                each->read[i] && is_first_read(client, each, i) ? each->read[i]->size_bytes : 0;
    }
    return bytes;
}

/* A prefetch gives way only at the end of a real lease's admission. */
void quotas_check(const sim *sim) {
    uint64_t quota_bytes = sim->setup.settings.client_bytes;
    for (const client *each = sim->clients; quota_bytes && each < sim->clients + CLIENTS; each++)
        EXPECT(client_read_bytes(each) <= quota_bytes &&
                   (each->account.starting_count > 0 ||
                    each->account.held[TIER_ANY].bytes <= quota_bytes),
               "a client holds more than its quota");
}

/* All quotas together are under half of the cap, which leaves enough for pages that are shared. */
void quotas_expect_crowded(const sim *sim, const request *refused) {
    const setup *setup = &sim->setup;
    uint64_t quota_bytes = setup->settings.client_bytes;
    EXPECT(!quota_bytes || quota_bytes * 2 * CLIENTS > setup->cap_bytes ||
               setup->page_bytes * KIB > setup->cap_bytes ||
               refused->lease.needed_bytes >= setup->cap_bytes,
           "a load fails for the cap, though every quota fits under it");
}

static size_t count_prefetches(const sim *sim) {
    size_t count = 0;
    for (const client *each = sim->clients; each < sim->clients + CLIENTS; each++)
        LIST_EACH (link, &each->all) {
            const lease *lease = &CONTAINER_OF(link, request, in_client)->lease;
            count += lease->prefetch && lease->ref_count > 0;
        }
    return count;
}

static bool may_share(const member *a, const member *b) {
    return a->file == b->file || (a->file->kin && a->file->kin == b->file->kin);
}

/* Whether the bytes that clients read, and those that only this request wants, pass the cap. */
static bool is_hopeless(const sim *sim, const request *asked) {
    uint64_t bytes = 0;
    bool shared[MOST_SET] = {false};
    LIST_EACH (link, &sim->copies) {
        const copy *each = CONTAINER_OF(link, copy, in_memory);
        bytes += each->readers ? each->size_bytes : 0;
        for (size_t i = 0; each->readers && i < asked->set.count; i++)
            shared[i] |= may_share(&each->member, &asked->members[i]);
    }
    for (size_t i = 0; i < asked->set.count; i++) {
        member smallest = asked->members[i];
        smallest.version = 2;
        for (size_t before = 0; before < i; before++)
            shared[i] |= may_share(&asked->members[before], &smallest);
        bytes += shared[i] ? 0 : member_bytes(&smallest);
    }
    return bytes > sim->setup.cap_bytes;
}

/* It counts a blob for each request that has it, and so only ever too much. */
static void expect_past_limit(const sim *sim, const request *refused) {
    uint64_t bytes = set_most_bytes(sim, refused->client, &refused->set);
    size_t refs = refused->set.count;
    LIST_EACH (link, &refused->client->all) {
        const lease *lease = &CONTAINER_OF(link, request, in_client)->lease;
        bytes += !lease->prefetch && lease->ref_count > 0 ? lease->total_bytes : 0;
        refs += lease->prefetch ? 0 : lease->ref_count;
    }
    const store_settings *settings = &sim->store.settings;
    EXPECT(refused->lease.limit == LIMIT_LEASES ? refs > settings->most_refs
                                                : bytes > settings->client_bytes,
           "a request is refused within its limits, or for its client's prefetch");
}

void quotas_admit(sim *sim, request *asked) {
    const lease *lease = &asked->lease;
    uint64_t evictions = sim->store.counts.evictions;
    size_t prefetches = count_prefetches(sim);
    lease_admit(&sim->store, &asked->lease, asked->set.count);
    bool dropped = count_prefetches(sim) < prefetches;
    if (lease->state != LEASE_FAILED) {
        sim->counts.gave_way += dropped;
        needs_check_admission(sim, asked);
        return;
    }
    bool limited = lease->limit == LIMIT_LEASES || lease->limit == LIMIT_CLIENT_BYTES;
    if (limited && !lease->prefetch && asked->client->account.waitlist.count == 0 && !lease->cell)
        expect_past_limit(sim, asked);
    /* For the heap, a client's prefetch gives way first. */
    dropped &= !sim->setup.settings.client_heap_bytes;
    if (limited || (lease->status == ASSETD_NO_ROOM && is_hopeless(sim, asked)))
        EXPECT(sim->store.counts.evictions == evictions && !dropped, "a refusal evicts");
}
