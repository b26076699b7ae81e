/* Gives an object the state that an entry of the record has for it. A value that no longer fits, as
 * in an old saved game, leaves the authored value in its place, and the game is told. */
#ifndef SCENE_RECORD_STATE_READ_H
#define SCENE_RECORD_STATE_READ_H

#include "src/scene/data/wire.h"
#include "src/scene/state/instance.h"

typedef enum read_scope {
    READ_REFERENCES, /* for `awake` */
    READ_EVERYTHING, /* into an object whose fields have just been set to their authored values */
    READ_SYNCED, /* into an object in play: synced fields, switches, and positions but a root's */
    READ_FIELDS  /* the same from a FIELDS entry, which leaves the rest as it is */
} read_scope;

/* `top` is a mapped object or a root. This calls no `enable` or `disable`. */
void state_read(assetd_scene *scene, instance *top, wire_reader values, read_scope scope);

#endif
