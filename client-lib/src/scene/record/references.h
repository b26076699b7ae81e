/* Fields that refer to an object that is away.
 *
 * Such a field holds a handle that is not alive, and has a link, which remembers the object's name.
 * When the object arrives, the field gets its new handle. A link ends when the game writes another
 * value to the field, or when the field's owner despawns. */
#ifndef SCENE_RECORD_REFERENCES_H
#define SCENE_RECORD_REFERENCES_H

#include "src/scene/record/names.h"

static inline assetd_object reference_at(const char *place) {
    assetd_object held;
    memcpy(&held, place, sizeof held);
    return held;
}

/* The name of what a field of `owner` refers to, whether that is here or away. */
wire_reference reference_name(const assetd_scene *scene, const instance *owner, const char *place);

/* Makes a field refer to the name, now or when the object arrives. Fails only for lack of memory.
 */
bool reference_set(assetd_scene *scene, const instance *owner, char *place,
                   const wire_reference *name);

/* Links a field to the name, and leaves its value. */
bool reference_link(assetd_scene *scene, const instance *owner, char *place,
                    const wire_reference *name);

/* Remembers the name behind the handle of an object that is about to leave, in `departed`. */
bool references_note_departure(assetd_scene *scene, const instance *object, list *departed);

/* Links a field if it has such a handle. Fails only for lack of memory. */
bool reference_follow_departure(assetd_scene *scene, const instance *owner, char *place);

/* Forgets the first few dozen names in `departed`, which is not empty. */
void references_forget_departures(assetd_scene *scene, list *departed);

/* Sets the fields that waited for this object. */
void references_arrive(assetd_scene *scene, const instance *object);

/* Ends the links of one object's fields, or all links. */
void references_forget(assetd_scene *scene, const instance *owner);
void references_clear(assetd_scene *scene);

#endif
