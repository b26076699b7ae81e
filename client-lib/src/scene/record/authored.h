/* What a prefab or a map gave an object, to compare with what the object has now. */
#ifndef SCENE_RECORD_AUTHORED_H
#define SCENE_RECORD_AUTHORED_H

#include "src/scene/data/wire.h"
#include "src/scene/state/instance.h"

/* Reads its authored position. Call this before the others. Their answers last until the next
 * object is opened, or a hook runs. */
void authored_open(const instance *object, double at[3]);

/* The bytes of a field that is no reference. */
const char *authored_value(const component *component, const assetd_field *field);

wire_reference authored_reference(const component *component, const assetd_field *field);

/* Whether a field still has its authored value. */
bool authored_is_current(assetd_scene *scene, const component *component,
                         const assetd_field *field);

#endif
