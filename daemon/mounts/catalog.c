#include "mounts/catalog.h"

#include "base/array.h"
#include "base/table.h"
#include "files/encoding.h"
#include "files/loose.h"
#include "mounts/mount.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool catalog_choose_code_page(catalog_options *options, const char *name, error *error) {
    snprintf(options->code_page, sizeof options->code_page, "%s", name);
    return encoding_of_code_page(options->code_page, error) != NULL;
}

catalog *catalog_create(const catalog_options *options) {
    catalog *catalog = calloc(1, sizeof *catalog);
    if (catalog && options)
        catalog->options = *options;
    return catalog;
}

catalog *catalog_copy(const catalog *from) {
    catalog *copy = catalog_create(&from->options);
    if (!copy || !array_reserve(&copy->layers, &copy->capacity, from->count + 1, sizeof(layer))) {
        free(copy);
        return NULL;
    }
    for (; copy->count < from->count; copy->count++) {
        copy->layers[copy->count] = from->layers[copy->count];
        mount_retain(copy->layers[copy->count].mount);
    }
    return copy;
}

void catalog_destroy(catalog *catalog) {
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->count; i++)
        mount_release(catalog->layers[i].mount);
    free(catalog->layers);
    free(catalog);
}

static mount *share_or_open(const char *spec, const catalog_options *options,
                            const mount_placing *placing, error *error) {
    const catalog *previous = placing->previous;
    for (size_t i = 0; previous && i < previous->count; i++)
        if (mount_is_zip(previous->layers[i].mount) &&
            mount_is_current(previous->layers[i].mount, spec, options))
            return mount_retain(previous->layers[i].mount);
    return mount_open(spec, placing->roots, options, error);
}

bool catalog_insert(catalog *catalog, mount *mount, size_t at, uint32_t *first_id, error *error) {
    static _Atomic uint32_t last_id;
    if (!mount)
        return false;
    if (!array_reserve(&catalog->layers, &catalog->capacity, catalog->count + 1, sizeof(layer))) {
        mount_release(mount);
        return fail_no_memory(error);
    }
    layer added = {.mount = mount};
    do
        added.id = ++last_id;
    while (added.id == 0 || catalog_layer_by_id(catalog, added.id));
    added.first_id = *first_id = *first_id ? *first_id : added.id;
    memmove(&catalog->layers[at + 1], &catalog->layers[at], (catalog->count++ - at) * sizeof added);
    catalog->layers[at] = added;
    return true;
}

bool catalog_mount(catalog *catalog, const char *spec, const mount_placing *placing, uint32_t *id,
                   error *error) {
    static const mount_placing on_top;
    placing = placing ? placing : &on_top;
    buffer specs = {0};
    bool done = mount_matches(spec, placing, catalog->options.ignore_case, &specs, error);
    size_t at = placing->below ? 0 : catalog->count;
    uint32_t first_id = 0;
    for (size_t next = 0; done && next < specs.size_bytes; next += strlen(specs.data + next) + 1)
        done = catalog_insert(catalog,
                              share_or_open(specs.data + next, &catalog->options, placing, error),
                              at++, &first_id, error);
    buffer_free(&specs);
    if (!done)
        catalog_unmount(catalog, first_id);
    else if (id)
        *id = first_id;
    return done;
}

bool catalog_is_current(const catalog *catalog, const char *spec, const roots *roots) {
    buffer specs = {0};
    error ignored;
    bool is_same = mount_matches(spec, &(mount_placing){.roots = roots},
                                 catalog->options.ignore_case, &specs, &ignored);
    size_t at = 0;
    for (size_t next = 0; is_same && next < specs.size_bytes; next += strlen(specs.data + next) + 1)
        is_same = at < catalog->count && mount_is_current(catalog->layers[at++].mount,
                                                          specs.data + next, &catalog->options);
    buffer_free(&specs);
    return is_same && at == catalog->count;
}

void catalog_unmount(catalog *catalog, uint32_t id) {
    size_t kept = 0;
    for (size_t i = 0; i < catalog->count; i++) {
        if (catalog->layers[i].first_id == id)
            mount_release(catalog->layers[i].mount);
        else
            catalog->layers[kept++] = catalog->layers[i];
    }
    catalog->count = kept;
}

void catalog_move(catalog *catalog, uint32_t id, bool below) {
    layer *layers = catalog->layers;
    for (size_t i = 0, low_count = 0; i < catalog->count; i++) {
        layer each = layers[i];
        if ((each.first_id == id) != below)
            continue;
        memmove(&layers[low_count + 1], &layers[low_count], (i - low_count) * sizeof each);
        layers[low_count++] = each;
    }
}

bool catalog_stack(catalog *catalog, const struct catalog *from, bool below) {
    if (!array_reserve(&catalog->layers, &catalog->capacity, catalog->count + from->count + 1,
                       sizeof(layer)))
        return false;
    for (size_t i = 0; i < from->count && !below; i++)
        catalog_unmount(catalog, from->layers[i].id);
    layer *at = catalog->layers + (below ? 0 : catalog->count);
    for (const layer *each = from->layers; each < from->layers + from->count; each++) {
        if (catalog_layer_by_id(catalog, each->id))
            continue;
        memmove(at + 1, at, (size_t)(catalog->layers + catalog->count++ - at) * sizeof *at);
        *at++ = *each;
        mount_retain(each->mount);
    }
    return true;
}

bool catalog_take_newer(catalog *catalog, const struct catalog *from) {
    bool any = false;
    for (size_t i = 0; i < catalog->count; i++) {
        layer *own = &catalog->layers[i];
        const layer *newer = catalog_layer_by_id(from, own->id);
        if (!newer || newer->mount == own->mount)
            continue;
        mount_release(own->mount);
        own->mount = mount_retain(newer->mount);
        any = true;
    }
    return any;
}

bool catalog_freeze(catalog *catalog, uint64_t *version, error *error) {
    *version = catalog->options.ignore_case;
    for (size_t i = 0; i < catalog->count; i++) {
        mount *frozen = mount_freeze(catalog->layers[i].mount, error);
        if (!frozen)
            return false;
        mount_release(catalog->layers[i].mount);
        catalog->layers[i].mount = frozen;
        *version = hash_number(*version + mount_version(frozen));
    }
    return true;
}

void catalog_share_frozen(catalog *catalog, const struct catalog *from) {
    for (size_t i = 0; i < catalog->count; i++) {
        mount *own = catalog->layers[i].mount;
        for (size_t j = 0; own->is_frozen && j < from->count; j++) {
            mount *other = from->layers[j].mount;
            if (other->is_frozen && mount_version(other) == mount_version(own) &&
                other->tree->folder_count == own->tree->folder_count &&
                strcmp(other->spec, own->spec) == 0)
                mount_replace_tree(own, other->tree);
        }
    }
}

layer *catalog_layer_by_id(const catalog *catalog, uint32_t id) {
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->layers[i].id == id)
            return &catalog->layers[i];
    return NULL;
}

mount *layer_draft(layer *layer, bool reopen, error *error) {
    mount *earlier = layer->original ? layer->mount : NULL;
    if (earlier && !reopen)
        return earlier;
    if (earlier)
        owned_tree_seal(earlier->tree);
    mount *draft = mount_copy(layer->mount, reopen, error);
    if (!draft)
        return NULL;
    if (earlier)
        draft->tree->changed |= earlier->tree->changed;
    else
        layer->original = layer->mount;
    mount_release(earlier);
    return layer->mount = draft;
}

bool catalog_commit_drafts(catalog *catalog) {
    bool changed = false;
    for (size_t i = 0; i < catalog->count; i++) {
        layer *each = &catalog->layers[i];
        if (each->original && each->mount->tree->changed) {
            owned_tree_seal(each->mount->tree);
            mount_release(each->original);
            changed = true;
        } else if (each->original) {
            mount_release(each->mount);
            each->mount = each->original;
        }
        each->original = NULL;
    }
    return changed;
}

size_t catalog_mount_count(const catalog *catalog) {
    return catalog->count;
}

mount_info catalog_mount_info(const catalog *catalog, size_t index) {
    mount *mount = catalog->layers[index].mount;
    owned_tree *held = mount_hold_tree(mount);
    mount_info info = {.spec = mount->spec,
                       .location = mount->location,
                       .prefix = mount->prefix,
                       .id = catalog->layers[index].id,
                       .is_zip = mount_is_zip(mount),
                       .entry_count = held->file_count,
                       .left_out = mount->left_out.data ? mount->left_out.data : ""};
    owned_tree_release(held);
    return info;
}

static bool path_of_real_file(const catalog *catalog, const char *real, char *path,
                              size_t path_bytes) {
    for (size_t i = catalog->count; i-- > 0;) {
        const mount *mount = catalog->layers[i].mount;
        const char *name =
            mount_is_zip(mount) ? NULL : path_below(mount->origin->real_path->text, real);
        asset_path joined;
        memcpy(joined, mount->prefix, strlen(mount->prefix) + 1);
        if (name && !asset_path_append(joined, name, NULL) && strlen(joined) < path_bytes &&
            catalog_mount_has(catalog, i, joined)) {
            memcpy(path, joined, strlen(joined) + 1);
            return true;
        }
    }
    return false;
}

/* The file's place may be in a mount while a link on the way leads elsewhere, so this resolves less
 * and less of it. */
bool catalog_path_of_file(const catalog *catalog, const char *file, char *path, size_t path_bytes) {
    char head[PATH_MAX];
    char real[2 * PATH_MAX];
    size_t length = strlen(file);
    if (length >= sizeof head)
        return false;
    for (size_t cut = length + 1; cut-- > 0;) {
        if (cut > 0 && cut < length && file[cut] != '/')
            continue;
        memcpy(head, file, cut);
        head[cut] = '\0';
        if (!realpath(cut > 0 ? head : *file == '/' ? "/" : ".", real))
            continue;
        char *end = real + strlen(real);
        if (cut == 0 && *file != '/')
            *end++ = '/';
        memcpy(end, file + cut, length - cut + 1);
        if (path_of_real_file(catalog, real, path, path_bytes))
            return true;
    }
    return false;
}
