/* An object's state, as the values of the record's entries. */
#ifndef SCENE_RECORD_VALUES_H
#define SCENE_RECORD_VALUES_H

#include "src/scene/data/wire.h"
#include "src/scene/state/instance.h"

/* asset_fields.c: the names of the assets in an object's fields. An asset that the object's prefab
 * or cell needs goes by its path. Any other has its form in front, as in "/image/ui/flag.png". */

/* "" for a zero handle. NULL for one that is dead or is no content, and when out of memory. A name
 * lasts until the next that has a form. */
const char *asset_name(assetd_scene *scene, const instance *owner, assetd_asset asset);

/* The reverse, for a field. The handle lasts as long as the object, and may still be loading. */
bool asset_named(assetd_scene *scene, const component *own, const assetd_field *field,
                 const char *name, assetd_asset *asset, error *error);

/* Whether the scene has the handle, and may end it when the object ends. */
bool asset_is_lent(const assetd_scene *scene, const instance *owner, assetd_asset asset);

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

/* state_write.c: writes an object's state as entries of the record. It writes only
 * what differs from the prefab or the map, so a patch reaches the rest. Fields with any flag of
 * `skip` are left out. */

/* Writes a STATE entry and returns true, unless there is nothing to say and never was. */
bool state_write_mapped(assetd_scene *scene, buffer *out, instance *object, uint64_t skip);

/* Writes a root's SPAWN entry, and a DESPAWN entry for each child that is gone. `first` is for a
 * spawn that the clients have not heard of. */
void state_write_spawn(assetd_scene *scene, buffer *out, const instance *root, uint64_t skip,
                       bool first);

/* Writes a FIELDS entry with one component's synced fields. */
void state_write_synced(assetd_scene *scene, buffer *out, const component *component);

/* Writes a SPAWN or STATE entry again, with the values of a FIELDS entry in place of its own. */
void state_merge(buffer *out, const wire_entry *old, wire_reader fields);

/* Copies entries that were written earlier. */
void state_copy(const assetd_scene *scene, buffer *out, wire_reader entries, uint64_t skip);

/* state_read.c: gives an object the state that an entry of the record has for it. A value that no
 * longer fits, as in an old saved game, leaves the authored value in its place, and the game is
 * told. The object then carries that value, under its own headings, into its next entry. */

typedef enum read_scope {
    READ_ASSETS,     /* only to ask for those that the object lacks */
    READ_REFERENCES, /* the same, and the references, for `awake` */
    READ_EVERYTHING, /* into an object whose fields have just been set to their authored values */
    READ_SYNCED, /* into an object in play: synced fields, switches, and positions but a root's */
    READ_FIELDS  /* the same from a FIELDS entry, which leaves the rest as it is */
} read_scope;

/* `top` is a mapped object or a root. This calls no `enable` or `disable`. */
void state_read(assetd_scene *scene, instance *top, wire_reader values, read_scope scope);

#endif
