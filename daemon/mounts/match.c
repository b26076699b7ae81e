/* catalog_match: a listing of every mount's tree, in which unwatched folders are asked afresh. */
#include "base/array.h"
#include "index/listing.h"
#include "mounts/directory.h"
#include "mounts/mount.h"
#include "system/region.h"

#include <string.h>

enum { MOUNT_NS = 150 };

typedef struct matching {
    lookup *lookup;
    region nodes; /* of the hits in unwatched directories, which are not those of their trees */
    listing listing;
} matching;

static bool gather(matching *matching, const tree *tree, size_t layer, error *error) {
    lookup *lookup = matching->lookup;
    listing *listing = &matching->listing;
    listing->work_ns = MOUNT_NS;
    if (lookup->quick)
        listing->most_work_ns = LOOKUP_QUICK_NS - lookup->work_ns;
    bool done = listing_gather(listing, tree, layer, error);
    return lookup_spend(lookup, listing->work_ns, error) && done;
}

/* Replaces the hits from `first` on with what the disk has now. */
static bool stat_hits(matching *matching, const mount *mount, size_t first, error *error) {
    listing *listing = &matching->listing;
    size_t kept = first;
    for (size_t i = first; i < listing->count; i++) {
        listing_hit hit = listing->hits[i];
        tree_node *node = region_take(&matching->nodes, sizeof *node + strlen(hit.node->path) + 1);
        if (!node)
            return fail_no_memory(error);
        /* A link that now leads out is simply not listed. */
        if (!fresh_stat(mount, matching->lookup, hit.node->path, node, error) &&
            error->status != ASSETD_DENIED)
            return false;
        node->is_folder |= !directory_name(mount, hit.node->path);
        memcpy(node->path, hit.node->path, strlen(hit.node->path) + 1);
        if (node->is_file || (node->is_folder && listing->with_folders))
            listing->hits[kept++] = (listing_hit){node, hit.layer};
    }
    listing->count = kept;
    return true;
}

static bool gather_unwatched(matching *matching, mount *mount, size_t layer, error *error) {
    listing *listing = &matching->listing;
    size_t first = listing->count;
    matching->lookup->unwatched = matching->lookup->unwatched_pattern = true;
    fresh_tree fresh = fresh_begin(mount, matching->lookup);
    bool done = !*listing->folder || fresh_check_along(&fresh, listing->folder, SIZE_MAX, error);
    fresh_commit(&fresh, done);
    listing->enter = fresh_check;
    listing->user = &fresh;
    done = done && gather(matching, &fresh.held->view, layer, error);
    listing->enter = NULL;
    listing->user = NULL;
    if (fresh_commit(&fresh, done)) {
        listing->count = first;
        done = gather(matching, &fresh.held->view, layer, error);
    }
    done = done && stat_hits(matching, mount, first, error);
    owned_tree_release(fresh.held);
    return done;
}

static bool gather_all(matching *matching, error *error) {
    const catalog *catalog = matching->lookup->catalog;
    for (size_t i = 0; i < catalog->count; i++) {
        mount *mount = catalog->layers[i].mount;
        if (!asset_path_overlaps(mount->prefix, matching->listing.folder))
            continue;
        if (!(mount_is_unwatched(mount) ? gather_unwatched(matching, mount, i, error)
                                        : gather(matching, &mount->tree->view, i, error)))
            return false;
    }
    listing_merge(&matching->listing);
    return true;
}

bool catalog_match(lookup *lookup, const char *pattern, bool with_folders, entry_visitor *visit,
                   void *user, error *error) {
    const catalog *catalog = lookup->catalog;
    matching matching;
    matching.lookup = lookup;
    matching.nodes = (region){0};
    listing *listing = &matching.listing;
    lookup->work_ns = 0;
    if (!listing_start(listing, pattern, catalog->options.ignore_case, with_folders, error))
        return false;
    listing->names_finder_file |= lookup->with_finder_files;
    bool done = gather_all(&matching, error);
    if (done && listing->count == 0 && !with_folders && !listing->names_finder_file) {
        listing->names_finder_file = true;
        done = gather_all(&matching, error);
    }
    for (size_t i = 0; done && i < listing->count; i++) {
        const mount *mount = catalog->layers[listing->hits[i].layer].mount;
        entry entry;
        if (lookup->overtakes_watch)
            done = fresh_entry(mount, lookup, listing->hits[i].node, &entry, error);
        else
            entry = mount_entry(mount, listing->hits[i].node);
        done = done && visit(user, &entry, error);
    }
    listing_free(listing);
    region_free(&matching.nodes);
    return done;
}
