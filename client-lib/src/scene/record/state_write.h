/* Writes an object's state as entries of the record. A persistent scene writes only what differs
 * from the prefab or the map, so a patch reaches the rest. Fields with any flag of `skip` are left
 * out. */
#ifndef SCENE_RECORD_STATE_WRITE_H
#define SCENE_RECORD_STATE_WRITE_H

#include "src/scene/data/wire.h"
#include "src/scene/state/instance.h"

/* Writes a STATE entry and returns true, unless nothing differs and nothing ever did. */
bool state_write_mapped(assetd_scene *scene, buffer *out, instance *object, uint64_t skip);

/* Writes a root's SPAWN entry, and a DESPAWN entry for each child that is gone. `first` has the
 * arguments of a first spawn, and is otherwise NULL. */
void state_write_spawn(assetd_scene *scene, buffer *out, const instance *root, uint64_t skip,
                       const wire_reader *first);

/* Writes a FIELDS entry with one component's synced fields. */
void state_write_synced(assetd_scene *scene, buffer *out, const component *component);

/* Writes a SPAWN or STATE entry again, with the values of a FIELDS entry in place of its own. */
void state_merge(buffer *out, const wire_entry *old, wire_reader fields);

/* Copies entries that were written earlier. */
void state_copy(const assetd_scene *scene, buffer *out, wire_reader entries, uint64_t skip);

#endif
