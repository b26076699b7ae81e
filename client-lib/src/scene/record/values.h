/* An object's state, as the values of the record's entries. */
#ifndef SCENE_RECORD_VALUES_H
#define SCENE_RECORD_VALUES_H

#include "src/scene/data/wire.h"
#include "src/scene/state/instance.h"

/* authored.c: what a prefab or a map gave an object, to compare with what the object has now. */

/* Reads its authored position. Call this before the others. Their answers last until the next
 * object is opened, or a hook runs. */
void authored_open(const instance *object, double at[3]);

/* The bytes of a field that is no reference. */
const char *authored_value(const component *component, const assetd_field *field);

wire_reference authored_reference(const component *component, const assetd_field *field);

/* Whether a field still has its authored value. */
bool authored_is_current(assetd_scene *scene, const component *component,
                         const assetd_field *field);

/* state_write.c: writes an object's state as entries of the record. A persistent scene writes only
 * what differs from the prefab or the map, so a patch reaches the rest. Fields with any flag of
 * `skip` are left out. */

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

/* state_read.c: gives an object the state that an entry of the record has for it. A value that no
 * longer fits, as in an old saved game, leaves the authored value in its place, and the game is
 * told. */

typedef enum read_scope {
    READ_REFERENCES, /* for `awake` */
    READ_EVERYTHING, /* into an object whose fields have just been set to their authored values */
    READ_SYNCED, /* into an object in play: synced fields, switches, and positions but a root's */
    READ_FIELDS  /* the same from a FIELDS entry, which leaves the rest as it is */
} read_scope;

/* `top` is a mapped object or a root. This calls no `enable` or `disable`. */
void state_read(assetd_scene *scene, instance *top, wire_reader values, read_scope scope);

#endif
