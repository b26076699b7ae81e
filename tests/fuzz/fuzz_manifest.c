/* Any bytes, as a manifest beside another one. */
#include "support/files.h"
#include "support/manifests.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes) {
    static loaded base;
    if (!base.catalog) {
        enter_scratch();
        write_text("content/a", "a");
        write_text("content/d/b", "b");
        write_json("other.json", "{'version': 1, 'prefabs': {'r': {'children': [{'id': 'c'}]}}}");
        base = manifests_load("other.json", true);
    }
    write_file("m.json", bytes, size_bytes);
    manifests_try(base.catalog, (const char *[]){"m.json", "other.json"}, 2);
    return 0;
}
