#include "src/scene/prefabs/prefab.h"

#include "protocol/texture.h"

#include <stdlib.h>

/* Room is kept for a request that waits, which holds up others. So most retries do not wait. The
 * few that do can make far cells leave. */
enum { RETRIES_PER_WAIT = 32 };
#define RETRY_NS (250 * NS_PER_MS)

const client_view *prefab_own_asset(const assetd_scene *scene, const prefab_pool *pool,
                                    const char *path) {
    for (size_t i = 0; i < pool->asset_count; i++) {
        const client_view *view = scene_view(scene, pool->assets[i]);
        if (view && strcmp(view_name(view), path) == 0)
            return view;
    }
    return NULL;
}

/* Replaces a cell's member with the pool's own handle, in the same form. */
static bool keep_asset(assetd_scene *scene, prefab_pool *pool, assetd_asset *asset, error *error) {
    const client_view *member = pool->origin_cell ? scene_view(scene, *asset) : NULL;
    if (!member)
        return true;
    const client_view *own = prefab_own_asset(scene, pool, view_name(member));
    if (own) {
        asset->id = own->id;
        return true;
    }
    if (!array_reserve(&pool->assets, &pool->asset_capacity, pool->asset_count + 1, sizeof *asset))
        return fail_no_memory(error);
    acquire_spec spec = view_spec(member);
    *asset = scene_acquire(scene, &spec, view_name(member));
    if (asset->id == 0)
        return scene_take_error(scene, error);
    pool->assets[pool->asset_count++] = *asset;
    return true;
}

assetd_status prefab_load_status(assetd_scene *scene, const prefab_pool *pool) {
    assetd_status status =
        pool->lease.id != 0 ? assetd_view(scene->client, pool->lease, NULL, NULL) : ASSETD_OK;
    for (size_t i = 0; i < pool->asset_count && status == ASSETD_OK; i++)
        status = assetd_view(scene->client, pool->assets[i], NULL, NULL);
    return status;
}

/* Its own assets, and last its lease, which may be NULL. */
static client_request *request_at(const assetd_scene *scene, const prefab_pool *pool,
                                  size_t index) {
    const client_view *view =
        scene_view(scene, index < pool->asset_count ? pool->assets[index] : pool->lease);
    return view ? view->parent : NULL;
}

bool prefab_is_loading(const assetd_scene *scene, const prefab_pool *pool) {
    bool is_loading = false;
    for (size_t i = 0; i <= pool->asset_count; i++) {
        const client_request *request = request_at(scene, pool, i);
        if (request && request->status > ASSETD_PENDING)
            return false;
        is_loading |= request && request->status == ASSETD_PENDING;
    }
    return is_loading;
}

bool prefab_retry(assetd_scene *scene, prefab_pool *pool) {
    bool is_open = false, is_due = pool->retry_ns && deadline_passed(pool->retry_ns);
    pool->retry_ns = is_due ? 0 : pool->retry_ns;
    for (size_t i = 0; i <= pool->asset_count; i++) {
        client_request *request = request_at(scene, pool, i);
        is_open |=
            request && (request->status == ASSETD_PENDING || status_lacks_room(request->status));
        if (!request || !status_lacks_room(request->status))
            continue;
        /* The daemon took a waiting scene for blocked, and so did not ask its cells to leave. */
        if (request->waited)
            client_request_retry(scene->client, request, false);
        else if (is_due)
            client_request_retry(scene->client, request,
                                 (request->retry_count + 1) % RETRIES_PER_WAIT != 0);
        else if (!pool->retry_ns)
            pool->retry_ns = stopwatch_now_ns() + RETRY_NS;
    }
    return is_open;
}

void prefab_set_waited(assetd_scene *scene, const prefab_pool *pool, bool waited) {
    for (size_t i = 0; i <= pool->asset_count; i++) {
        client_request *request = request_at(scene, pool, i);
        if (request && request->status == ASSETD_PENDING && request->retry_count == 0 &&
            request->waited != waited) {
            request->waited = waited;
            client_request_queue(scene->client, request);
        }
    }
}

uint32_t prefab_node(const prefab_pool *pool, const char *id) {
    for (uint32_t i = 0; i < pool->node_count; i++)
        if (strcmp(pool->templates[i].id, id) == 0)
            return i;
    return NO_NODE;
}

const void *prefab_image(const node_template *source, const component_type *type) {
    for (size_t i = 0; i < source->component_count; i++)
        if (source->components[i].type == type)
            return source->components[i].image;
    return NULL;
}

static void *image_for(node_template *source, component_type *type) {
    size_t at = 0;
    while (at < source->component_count && component_before(source->components[at].type, type))
        at++;
    if (at < source->component_count && source->components[at].type == type)
        return source->components[at].image;
    if (!array_reserve(&source->components, &source->component_capacity,
                       source->component_count + 1, sizeof(template_component)))
        return NULL;
    void *image = malloc(type->size_bytes + 1);
    if (!image)
        return NULL;
    memmove(&source->components[at + 1], &source->components[at],
            (source->component_count++ - at) * sizeof(template_component));
    source->components[at] =
        (template_component){type, memcpy(image, type->blank, type->size_bytes)};
    return image;
}

/* A cell's text must be copied, and a prefab's lasts as long as the pool. */
static bool keep_text(assetd_scene *scene, const prefab_pool *pool, const char **text,
                      error *error) {
    return !pool->origin_cell || (*text = text_set_add(&scene->map_texts, *text)) ||
           fail_no_memory(error);
}

static bool add_reference(assetd_scene *scene, prefab_pool *pool, uint32_t node,
                          const resolved_value *resolved, char *image, error *error) {
    uint32_t target = (uint32_t)resolved->value.integer - pool->origin_node;
    template_reference added = {resolved->key.type, resolved->key.field->offset, node,
                                target < pool->node_count ? target : NO_NODE, resolved->value.text};
    if (!array_reserve(&pool->references, &pool->reference_capacity, pool->reference_count + 1,
                       sizeof added))
        return fail_no_memory(error);
    if (!keep_text(scene, pool, &added.mapped_id, error))
        return false;
    pool->references[pool->reference_count++] = added;
    memcpy(image + added.offset, &(uint64_t){pool->reference_count}, sizeof(uint64_t));
    return true;
}

static bool add_value(prefab_pool *pool, field_resolver *resolver, uint32_t node, uint32_t index,
                      error *error) {
    assetd_scene *scene = resolver->scene;
    resolved_value resolved;
    assetd_value *value = &resolved.value;
    if (!resolver_value(resolver, pool->origin_node + node, index, &resolved, error))
        return false;
    if (!resolved.key.type)
        return true;
    void *image = image_for(&pool->templates[node], resolved.key.type);
    if (!image)
        return fail_no_memory(error);
    if ((value->kind == ASSETD_VALUE_TEXT && !keep_text(scene, pool, &value->text, error)) ||
        (value->kind == ASSETD_VALUE_ASSET && !keep_asset(scene, pool, &value->asset, error)) ||
        !resolver_store(resolver, pool->origin_node + node, &resolved, image, error))
        return false;
    return value->kind != ASSETD_VALUE_OBJECT || value->integer < 0 ||
           add_reference(scene, pool, node, &resolved, image, error);
}

static bool add_node(prefab_pool *pool, field_resolver *resolver, uint32_t index, error *error) {
    assetd_node node;
    if (!resolver_node(resolver, pool->origin_node + index, &node, error) ||
        !keep_text(resolver->scene, pool, &node.id, error) ||
        !keep_text(resolver->scene, pool, &node.prefab, error))
        return false;
    /* An id is counted from the top: "chief" is "", and "chief/axe" is "axe". */
    size_t top_bytes = pool->origin_cell ? strnlen(node.id, strlen(pool->origin_id) + 1) : 0;
    node_template *added = &pool->templates[index];
    *added = (node_template){.id = node.id + top_bytes,
                             .prefab = node.prefab,
                             .mapped_id = node.id,
                             .parent = node.parent - (int32_t)pool->origin_node,
                             .end = MIN(index + 1 + node.descendant_count, pool->node_count)};
    memcpy(added->at, node.at, sizeof node.at);
    memcpy(added->rotation, node.rotation, sizeof node.rotation);
    memcpy(added->scale, node.scale, sizeof node.scale);
    for (uint32_t value = 0; value < node.value_count; value++)
        if (!add_value(pool, resolver, index, value, error))
            return false;
    return true;
}

/* Finds the origin among its cell's nodes, where a patch may have moved it, and asks for its
 * prefab. */
static bool find_origin(prefab_pool *pool, const field_resolver *resolver, uint32_t *count,
                        error *error) {
    assetd_scene *scene = resolver->scene;
    uint32_t total = resolver->blueprint.node_count, first = pool->origin_node;
    for (uint32_t i = 0; i < total; i++) {
        assetd_node node;
        pool->origin_node = (first % total + i) % total;
        if (!resolver_node(resolver, pool->origin_node, &node, error))
            return false;
        if (strcmp(node.id, pool->origin_id) != 0)
            continue;
        *count = node.descendant_count + 1;
        if (!keep_text(scene, pool, &node.prefab, error))
            return false;
        pool->name = node.prefab;
        return !*pool->name || (pool->lease = scene_acquire(scene, NULL, pool->name)).id != 0 ||
               scene_take_error(scene, error);
    }
    return FAIL(error, ASSETD_NOT_FOUND, "cell \"%s\" has no object \"%s\" any more",
                pool->origin_cell, pool->origin_id);
}

static bool build(prefab_pool *pool, field_resolver *resolver, error *error) {
    uint32_t count = resolver->blueprint.node_count;
    if (!pool->origin_cell) {
        pool->max = resolver->blueprint.pool_max;
        pool->left_to_warm = MIN(resolver->blueprint.pool_warm, pool->max);
    } else if (!find_origin(pool, resolver, &count, error)) {
        return false;
    }
    pool->templates = calloc(count, sizeof *pool->templates);
    pool->members = calloc(count, sizeof(struct instance *));
    if (!pool->templates || !pool->members)
        return fail_no_memory(error);
    pool->node_count = count;
    for (uint32_t i = 0; i < count; i++)
        if (!add_node(pool, resolver, i, error))
            return false;
    return true;
}

bool prefab_build(assetd_scene *scene, prefab_pool *pool, assetd_asset lease, error *error) {
    field_resolver resolver;
    bool built =
        resolver_open(&resolver, scene, lease, pool->origin_cell ? "cell" : "prefab", error) &&
        build(pool, &resolver, error);
    resolver_close(&resolver);
    return built;
}

void prefab_free(assetd_scene *scene, prefab_pool *pool) {
    if (pool->lease.id != 0)
        assetd_release(scene->client, pool->lease);
    for (size_t i = 0; i < pool->asset_count; i++)
        assetd_release(scene->client, pool->assets[i]);
    free(pool->assets);
    for (uint32_t i = 0; i < pool->node_count; i++) {
        for (size_t k = 0; k < pool->templates[i].component_count; k++)
            free(pool->templates[i].components[k].image);
        free(pool->templates[i].components);
    }
    free(pool->templates);
    free(pool->members);
    free(pool->references);
}

/* Gives the client the scene's sound format and `max_side`, and returns the delivery to put back.
 */
static delivery use_formats(assetd_scene *scene) {
    delivery before = scene->client->delivery;
    scene->client->delivery.rate_hz = scene->delivery.rate_hz;
    scene->client->delivery.channels = scene->delivery.channels;
    if (before.images == ASSETD_DELIVER_TEXTURES)
        scene->client->delivery.max_side = texture_side_limit(scene->options.max_side);
    return before;
}

assetd_world *scene_create_world(assetd_scene *scene, assetd_world_options options) {
    options.cells_only = true;
    options.priority = scene->options.priority;
    options.max_side = scene->options.max_side;
    delivery before = use_formats(scene);
    assetd_world *world;
    assetd_status status = assetd_world_create(scene->client, &options, &world);
    scene->client->delivery = before;
    return status == ASSETD_OK ? world : NULL;
}

assetd_asset scene_acquire(assetd_scene *scene, const acquire_spec *spec, const char *name) {
    assetd_request options = {.priority = scene->options.priority};
    delivery before = use_formats(scene);
    assetd_asset asset = spec ? client_acquire(scene->client, spec, name, &options)
                              : assetd_acquire_blueprint(scene->client, name, &options);
    scene->client->delivery = before;
    return asset;
}
