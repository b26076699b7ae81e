/* What sharing saves, and how much of the cap can really be leased. */
#include "base/array.h"
#include "bench/conveyor.h"
#include "bench/figures.h"
#include "bench/probe.h"
#include "bench/sharing.h"
#include "support/daemon.h"

#include <stdlib.h>
#include <string.h>

enum { SEEDS = 40, STEPS_TO_FILL = 1000 };
#define CAP_BYTES (64 * MIB)

/* The first `held` are leased, and the rest are not. */
typedef struct churn {
    assetd_client *client;
    struct slot {
        const corpus_file *file;
        assetd_asset asset;
    } * slots;
    size_t count, held, leased_bytes;
    uint64_t seed;
} churn;

static void swap_slots(churn *churn, size_t a, size_t b) {
    struct slot kept = churn->slots[a];
    churn->slots[a] = churn->slots[b];
    churn->slots[b] = kept;
}

/* What a file adds to those that are held. Identical files are in memory once. */
static size_t added_bytes(const churn *churn, const corpus_file *file) {
    for (size_t i = 0; i < churn->held; i++) {
        const corpus_file *held = churn->slots[i].file;
        if (held->size_bytes == file->size_bytes &&
            (file->size_bytes == 0 || memcmp(held->bytes, file->bytes, file->size_bytes) == 0))
            return 0;
    }
    return file->size_bytes;
}

static void release_any(churn *churn) {
    swap_slots(churn, random_next(&churn->seed) % churn->held, churn->held - 1);
    struct slot *slot = &churn->slots[--churn->held];
    const void *bytes;
    size_t size_bytes;
    require_ok(churn->client, assetd_view(churn->client, slot->asset, &bytes, &size_bytes));
    corpus_check(slot->file, bytes, size_bytes);
    assetd_release(churn->client, slot->asset);
    churn->leased_bytes -= added_bytes(churn, slot->file);
}

/* Leases a random file, after releasing enough random ones to stay under `level_bytes`. Gives the
 * file if it was refused. */
static const corpus_file *lease_any(churn *churn, size_t level_bytes) {
    size_t index = churn->held + random_next(&churn->seed) % (churn->count - churn->held);
    struct slot *slot = &churn->slots[index];
    while (churn->held > 0 && churn->leased_bytes + slot->file->size_bytes > level_bytes)
        release_any(churn);
    slot->asset = assetd_acquire(churn->client, slot->file->path, NULL);
    assetd_status status = assetd_wait(churn->client, slot->asset, -1);
    if (status == ASSETD_NO_ROOM)
        return slot->file;
    require_ok(churn->client, status);
    churn->leased_bytes += added_bytes(churn, slot->file);
    swap_slots(churn, index, churn->held++);
    return NULL;
}

static void fill_once(const corpus *game, uint64_t seed, series *leased, series *asked) {
    churn churn = {
        .client = launch(&(daemon_plan){.mounts = game->mounts[FORM_PACK], .cap_bytes = CAP_BYTES}),
        .slots = calloc(game->count, sizeof(struct slot)),
        .count = game->count,
        .seed = seed};
    REQUIRE(churn.slots);
    for (size_t i = 0; i < game->count; i++)
        churn.slots[i].file = &game->files[i];
    const corpus_file *refused = NULL;
    for (size_t step = 1; !refused; step++) {
        REQUIRE(churn.leased_bytes <= CAP_BYTES);
        refused = lease_any(&churn, CAP_BYTES / STEPS_TO_FILL * step);
    }
    series_add(leased, 100.0 * (double)churn.leased_bytes / CAP_BYTES);
    series_add(asked, 100.0 * (double)(churn.leased_bytes + refused->size_bytes) / CAP_BYTES);
    while (churn.held > 0)
        release_any(&churn);
    assetd_disconnect(churn.client);
    free(churn.slots);
}

static void measure_filling(const corpus *game) {
    series leased = {0}, asked = {0};
    for (size_t seed = 0; seed < bench_rounds(SEEDS); seed++)
        fill_once(game, seed, &leased, &asked);
    figure("filling: leased at the first refusal, of a 64 MiB cap, median", series_median(&leased),
           "%", AT_LEAST, 95, "%zu seeds: %s%%", leased.count, series_text(&leased));
    figure("filling: leased at the first refusal, of a 64 MiB cap, worst", series_at(&leased, 0),
           "%", AT_LEAST, 90, "with the refused asset added: %s%%", series_text(&asked));
}

int main(void) {
    enter_scratch();
    const corpus *game = corpus_open("openarena");
    corpus_pin(game);
    if (bench_wants("sharing"))
        measure_sharing("sharing", game);
    if (bench_wants("filling"))
        measure_filling(game);
    return 0;
}
