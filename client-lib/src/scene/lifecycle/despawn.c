
#include "src/scene/lifecycle/lifecycle.h"

static void advance_tree(assetd_scene *scene, instance *top, life_stage stage) {
    assetd_call call = {.scene = scene};
    for (instance *at = top; at; at = instance_next(top, at)) {
        life_describe(at, &call);
        call.reason = at->reason;
        life_advance_all(scene, at, stage, &call);
    }
}

/* Takes its place in the pool now, before `destroy` hooks can change what is there. */
HOT bool reserve_place_in_pool(instance *root) {
    prefab_pool *pool = root->pool;
    bool kept =
        (pool->idle_count < pool->max || root->respawning) && prefab_instance_can_live_again(root);
    pool->idle_count += kept;
    return kept;
}

static void destroy_what_is_not_pooled(assetd_scene *scene, instance *top) {
    for (instance *at = top; at; at = instance_next(top, at)) {
        if (!at->root) {
            assetd_call call = {.scene = scene, .reason = at->reason};
            life_describe(at, &call);
            life_advance_all(scene, at, LIFE_DESTROY, &call);
        } else if (at->root == at) {
            at->pooling = reserve_place_in_pool(at);
            if (!at->pooling)
                prefab_instance_run_destroy(scene, at);
        }
    }
}

static void empty_extras(assetd_scene *scene, instance_extras *extras) {
    while (extras->asset_count > 0)
        prefab_pool_unref(scene, extras->assets[--extras->asset_count].pool);
    buffer_clear(&extras->arguments);
    buffer_clear(&extras->carried);
}

HOT void release(assetd_scene *scene, instance *ended) {
    if (ended->calls)
        deferred_drop_calls(scene, ended);
    if (ended->extras)
        empty_extras(scene, ended->extras);
    list_remove(&ended->sibling);
    scene->info.objects--;
    ended->state = INSTANCE_IDLE;
    handle_end(&ended->handle.id);
}

HOT void release_root(assetd_scene *scene, instance *root, bool pooling) {
    if (root->replica)
        replica_despawned(scene, root->replica);
    else if (root->shared_id)
        spawned_forget(&scene->record, root);
    else
        list_remove(&root->in_scene);
    root->shared_id = 0;
    release(scene, root);
    if (!pooling)
        prefab_instance_free(scene, root);
    else if (!root->respawning)
        prefab_instance_push_idle(root);
}

static void release_tree(assetd_scene *scene, instance *top) {
    for (instance *at = top; at;) {
        for (instance *child; (child = instance_first_child(at));)
            at = child;
        instance *above = at == top ? NULL : at->parent;
        if (at->root == at)
            release_root(scene, at, at->pooling);
        else
            release(scene, at);
        if (!at->root)
            instance_free(scene, at);
        at = above;
    }
}

static void finish_tree(assetd_scene *scene, instance *top) {
    if (scene->record.keeps_changes)
        changes_note_despawn(scene, top);
    for (life_stage stage = LIFE_DESPAWN_SERVER; stage <= LIFE_DISABLE; stage++)
        advance_tree(scene, top, stage);
    destroy_what_is_not_pooled(scene, top);
    release_tree(scene, top);
}

HOT bool is_leaf(const instance *top) {
    return top->root == top && list_empty(&top->children);
}

/* What finish_tree does, for the common case and without its walks. */
HOT void finish_leaf(assetd_scene *scene, instance *root) {
    if (scene->record.keeps_changes)
        changes_note_despawn(scene, root);
    assetd_call *call = &scene->despawn_call;
    life_describe(root, call);
    call->reason = root->reason;
    component *first = root->components;
    if (first && !first->next && first->spawned_on_client) {
        life_despawn_only_component(scene, first, call);
    } else {
        life_advance_all(scene, root, LIFE_DESPAWN_SERVER, call);
        life_advance_all(scene, root, LIFE_DESPAWN_CLIENT, call);
        life_advance_all(scene, root, LIFE_DISABLE, call);
    }
    bool pooling = reserve_place_in_pool(root);
    if (!pooling)
        prefab_instance_run_destroy(scene, root);
    release_root(scene, root, pooling);
}

void despawn_doomed(assetd_scene *scene) {
    for (instance *top; (top = scene->doomed);) {
        if (!(scene->doomed = top->next_doomed))
            scene->doomed_tail = &scene->doomed;
        if (is_leaf(top))
            finish_leaf(scene, top);
        else
            finish_tree(scene, top);
    }
}

static bool note_destroyed(assetd_scene *scene, const instance *mapped) {
    if (mapped->cell->discarding)
        return true;
    mapped_state *state = scene_cell_note_destroyed(scene, mapped->cell, instance_id(mapped));
    if (!state)
        return false;
    changes_note_gone(scene, &state->name);
    return true;
}

assetd_status assetd_despawn(assetd_scene *scene, assetd_object object) {
    instance *top = scene_live(scene, object);
    if (!top)
        return scene_stale_object(scene, object);
    if (scene->options.role == ASSETD_ROLE_CLIENT && instance_is_shared(top))
        return scene_fail(scene, ASSETD_DENIED, "only the server despawns a shared object");
    if (scene->depth == 0 && is_leaf(top)) {
        top->state = INSTANCE_DOOMED;
        top->reason = ASSETD_DESPAWN_ASKED;
        scene_enter(scene);
        finish_leaf(scene, top);
        scene_leave(scene);
        return ASSETD_OK;
    }
    if (!top->root && !note_destroyed(scene, top))
        return scene_no_memory(scene);
    life_end(scene, top, ASSETD_DESPAWN_ASKED);
    return ASSETD_OK;
}

static void doom_if_root(assetd_scene *scene, instance *object) {
    if (object && !object->parent)
        life_doom(scene, object, ASSETD_DESPAWN_QUIT);
}

static void doom_everything(assetd_scene *scene) {
    LIST_EACH (at, &scene->local_spawns)
        doom_if_root(scene, CONTAINER_OF(at, instance, in_scene));
    LIST_EACH (at, &scene->record.replicas)
        doom_if_root(scene, CONTAINER_OF(at, replica, in_record)->object);
    LIST_EACH (at, &scene->record.spawned)
        doom_if_root(scene, CONTAINER_OF(at, instance, in_scene));
    LIST_EACH (cell, &scene->held_cells)
        LIST_EACH (at, &CONTAINER_OF(cell, scene_cell, link)->roots)
            doom_if_root(scene, CONTAINER_OF(at, instance, sibling));
}

void despawn_everything(assetd_scene *scene) {
    /* This scene_enter has no scene_leave: the queue is only a list of every root. */
    scene_enter(scene);
    scene->quitting = true;
    doom_everything(scene);
    LIST_EACH (at, &scene->pools)
        CONTAINER_OF(at, prefab_pool, link)->max = 0;
    for (life_stage stage = LIFE_DESPAWN_SERVER; stage <= LIFE_DISABLE; stage++)
        for (instance *top = scene->doomed; top; top = top->next_doomed)
            advance_tree(scene, top, stage);
    for (instance *top = scene->doomed; top; top = top->next_doomed)
        destroy_what_is_not_pooled(scene, top);
    LIST_EACH (at, &scene->pools)
        for (instance *root = CONTAINER_OF(at, prefab_pool, link)->idle; root;
             root = root->next_root)
            prefab_instance_run_destroy(scene, root);
}
