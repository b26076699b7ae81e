/* Apart from manifests.c, which fuzzers link without the wrapped allocator. */
#include "support/faults.h"
#include "support/manifests.h"
#include "support/test.h"

static bool add_version(void *sum, const entry *entry, error *error) {
    (void)error;
    *(uint64_t *)sum += entry->version;
    return true;
}

static uint64_t version_with_tilemap(const loaded *loaded, const char *cell) {
    uint64_t sum = 0;
    error error;
    REQUIRE(manifest_expand_with_tilemap(loaded->manifest, &(lookup){.catalog = loaded->catalog},
                                         cell, add_version, &sum, &error));
    return sum;
}

/* An image that cannot be measured only gets a warning. */
static void require_same(const loaded *clean, const loaded *tried, const char *cell) {
    manifests_require_same_cell(clean, tried, cell);
    REQUIRE(version_with_tilemap(clean, cell) == version_with_tilemap(tried, cell) ||
            strstr(manifest_warnings(tried->manifest), "Input/output error"));
}

void manifests_load_with_faults(const char *file, const char *cell) {
    loaded clean = manifests_load(file, false);
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        uint64_t nth = 0;
        for (bool came = true; came;) {
            buffer problems = {0};
            loaded tried = clean;
            faults_arm(kind, ++nth);
            tried.manifest = load_without_roots(&file, 1, clean.catalog, &problems);
            came = faults_disarm(kind);
            if (tried.manifest)
                require_same(&clean, &tried, cell);
            else
                REQUIRE_TEXT(problems.data,
                             kind == FAULT_READ ? "Input/output error" : "out of memory");
            manifest_destroy(tried.manifest);
            buffer_free(&problems);
        }
        REQUIRE(nth > 1);
    }
    manifests_free(&clean);
}
