#include "mounts/drafts.h"

#include "base/array.h"

#include <stdlib.h>

static layer *find_copy(const drafts *drafts, uint32_t id) {
    for (size_t i = 0; i < drafts->count; i++)
        if (drafts->copies[i].id == id)
            return &drafts->copies[i];
    return NULL;
}

mount *drafts_newest(const drafts *drafts, uint32_t id) {
    const layer *found = find_copy(drafts, id);
    found = found ? found : catalog_layer_by_id(drafts->catalog, id);
    return found ? found->mount : NULL;
}

mount *drafts_edit(drafts *drafts, uint32_t id, bool reopen, error *error) {
    if (!array_reserve(&drafts->copies, &drafts->capacity, drafts->count + 1, sizeof(layer))) {
        fail_no_memory(error);
        return NULL;
    }
    layer *earlier = find_copy(drafts, id);
    if (earlier && !reopen)
        return earlier->mount;
    if (earlier)
        owned_tree_seal(earlier->mount->tree);
    mount *copy = mount_copy(drafts_newest(drafts, id), reopen, error);
    if (copy && earlier) {
        copy->tree->changed |= earlier->mount->tree->changed;
        mount_release(earlier->mount);
        earlier->mount = copy;
    } else if (copy) {
        drafts->copies[drafts->count++] = (layer){.mount = copy, .id = id};
    }
    return copy;
}

bool drafts_commit(drafts *drafts) {
    bool changed = false;
    for (size_t i = 0; i < drafts->count; i++) {
        mount *copy = drafts->copies[i].mount;
        layer *layer = catalog_layer_by_id(drafts->catalog, drafts->copies[i].id);
        if (copy->tree->changed) {
            owned_tree_seal(copy->tree);
            mount_release(layer->mount);
            layer->mount = mount_retain(copy);
            changed = true;
        }
        mount_release(copy);
    }
    free(drafts->copies);
    *drafts = (struct drafts){0};
    return changed;
}
