/* What an object is called, in its blueprint and between processes.
 *
 * A mapped object's name is its cell and its id. A spawned object's is its root's shared id, and
 * its id in the prefab. A name never changes: an object that is split off keeps the name that it
 * had. */
#ifndef SCENE_RECORD_NAMES_H
#define SCENE_RECORD_NAMES_H

#include "src/scene/record/replica.h"

/* Its id in the blueprint that it was made from. */
const char *instance_id(const instance *instance);

/* The id of `at` as it was authored under `above`, or NULL if it was not. */
const char *instance_id_below(const instance *at, const instance *above);

/* The name of the prefab that its node was authored from, or "". */
const char *instance_prefab(const assetd_scene *scene, const instance *instance);

/* The member that has the id, live or not, or NULL. `root` may be NULL. */
instance *instance_member(instance *root, const char *id);

/* These name nothing for NULL, and for a local object. */
wire_reference name_of(const instance *object);
wire_reference name_of_node(const instance *root, uint32_t node);

/* The live object with the name, or NULL. */
instance *name_resolve(assetd_scene *scene, const wire_reference *name);

/* The first root after `shared_id` in the record's `spawned`, or the list's head. */
list *spawned_after(scene_record *record, uint64_t shared_id);

/* Takes a shared root that has no replica out of the record's `spawned`. */
HOT void spawned_forget(scene_record *record, instance *root) {
    list_remove(&root->in_scene);
    if (root->shared_id <= record->indexed_id)
        table_remove(&record->spawned_by_id, hash_number(root->shared_id), root);
}

#endif
