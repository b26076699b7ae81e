#include "src/scene/record/values.h"

#include "src/assets/requests/members.h"
#include "src/scene/prefabs/pool.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct {
    const char *prefix;
    acquire_spec spec;
} forms[] = {{"/bytes/", {.form = FORM_BYTES}},  {"/image/", {.form = FORM_IMAGE}},
             {"/sound/", {.form = FORM_SOUND}},  {"/texture/", {.form = FORM_TEXTURE}},
             {"/group/", {.kind = LEASE_GROUP}}, {"/range/", {.flags = ACQUIRE_RANGE}}};

/* The asset with the path that the object has from its prefab or its cell, or NULL. */
static const client_view *needed(const assetd_scene *scene, const instance *owner,
                                 const char *path) {
    const prefab_pool *pool = owner->root ? owner->root->pool : NULL;
    const client_view *own = pool ? prefab_own_asset(scene, pool, path) : NULL,
                      *lease = scene_view(scene, pool ? pool->lease : owner->cell->lease);
    if (own || !lease || lease->parent->status != ASSETD_OK)
        return own;
    const client_member *member = members_find(lease->parent, path);
    return member ? &member->view : NULL;
}

const char *asset_name(assetd_scene *scene, const instance *owner, assetd_asset asset) {
    const client_view *view = scene_view(scene, asset);
    if (!view)
        return asset.id == 0 ? "" : NULL;
    acquire_spec spec = view_spec(view);
    const client_view *own = needed(scene, owner, view_name(view));
    acquire_spec own_spec = own ? view_spec(own) : spec;
    if (own && spec_recipe(&own_spec).packed == spec_recipe(&spec).packed &&
        spec.kind == LEASE_ASSET && !spec.flags)
        return view_name(view);
    buffer *name = &scene->record.field_text;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const acquire_spec *known = &forms[i].spec;
        if (known->kind != spec.kind || known->form != spec.form || known->flags != spec.flags)
            continue;
        buffer_clear(name);
        buffer_printf(name, "%s", forms[i].prefix);
        if (spec.flags)
            buffer_printf(name, "%" PRIu64 "+%" PRIu64 "/", spec.offset_bytes, spec.size_bytes);
        if (spec.form == FORM_TEXTURE)
            buffer_printf(name, "%d+%d/", spec.max_side, spec.linear);
        return buffer_printf(name, "%s", view_name(view)) ? name->data : NULL;
    }
    return NULL;
}

/* Returns the path. A name with no form is from a prefab or a cell that once needed the asset. */
static const char *parse_name(const char *name, acquire_spec *spec) {
    *spec = (acquire_spec){0};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t length = strlen(forms[i].prefix);
        if (strncmp(name, forms[i].prefix, length) != 0)
            continue;
        *spec = forms[i].spec;
        if (!spec->flags && spec->form != FORM_TEXTURE)
            return name + length;
        char *end;
        uint64_t first = strtoull(name + length, &end, 10), second = strtoull(end, &end, 10);
        if (spec->flags) {
            spec->offset_bytes = first;
            spec->size_bytes = second;
        } else {
            spec->max_side = (uint16_t)first;
            spec->linear = second != 0;
        }
        return end + (*end == '/');
    }
    return name;
}

/* What the object holds for the field, which starts with no pool. NULL when out of memory. */
static held_asset *hold_for(instance *owner, const char *place) {
    instance_extras *extras = instance_ensure_extras(owner);
    for (size_t i = 0; extras && i < extras->asset_count; i++)
        if (extras->assets[i].place == place)
            return &extras->assets[i];
    if (!extras || !array_reserve(&extras->assets, &extras->asset_capacity, extras->asset_count + 1,
                                  sizeof(held_asset)))
        return NULL;
    extras->assets[extras->asset_count] = (held_asset){.place = place};
    return &extras->assets[extras->asset_count++];
}

bool asset_named(assetd_scene *scene, const component *own, const assetd_field *field,
                 const char *name, assetd_asset *asset, error *error) {
    const client_view *view = needed(scene, own->owner, name);
    if (view || !*name) {
        asset->id = view ? view->id : 0;
        return true;
    }
    acquire_spec spec;
    const char *path = parse_name(name, &spec);
    prefab_pool *pool = prefab_pool_ref_asset(scene, name, &spec, path, error);
    if (!pool)
        return false;
    held_asset *held = hold_for(own->owner, component_place(own, field));
    if (!held) {
        prefab_pool_unref(scene, pool);
        return fail_no_memory(error);
    }
    if (held->pool)
        prefab_pool_unref(scene, held->pool);
    held->pool = pool;
    *asset = pool->lease;
    return pool->status <= ASSETD_PENDING || pool->lacks_room ||
           FAIL(error, pool->status, "%s", pool->failure.text);
}

bool asset_is_lent(const assetd_scene *scene, const instance *owner, assetd_asset asset) {
    for (size_t i = 0; owner->extras && i < owner->extras->asset_count; i++)
        if (owner->extras->assets[i].pool->lease.id == asset.id)
            return true;
    const client_view *view = scene_view(scene, asset);
    return view && (view_is_member(view) || view == needed(scene, owner, view_name(view)));
}
