/* Apart from manifests.c, which fuzzers link without the wrapped allocator. */
#include "support/faults.h"
#include "support/manifests.h"
#include "support/test.h"

void manifests_load_with_faults(const char *file, const char *cell) {
    loaded clean = manifests_load(file, false);
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        uint64_t nth = 0;
        for (bool came = true; came;) {
            buffer problems = {0};
            loaded tried = clean;
            faults_arm(kind, ++nth);
            tried.manifest = manifest_load(&file, 1, clean.catalog, &problems);
            came = faults_disarm(kind);
            if (tried.manifest)
                manifests_require_same_cell(&clean, &tried, cell);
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
