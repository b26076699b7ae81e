#include "src/scene/state/scene.h"

#include <stdarg.h>

enum { COMPONENTS_PER_SWEEP_STEP = 256 };

assetd_status scene_fail(assetd_scene *scene, assetd_status status, const char *format, ...) {
    if (!scene)
        return ASSETD_INVALID;
    error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, status, format, arguments);
    va_end(arguments);
    return assetd_set_error(scene->client, status, error.text);
}

assetd_status scene_no_memory(assetd_scene *scene) {
    return scene_fail(scene, ASSETD_NO_MEMORY, "out of memory");
}

assetd_status scene_stale_object(assetd_scene *scene, assetd_object object) {
    return scene_fail(scene, ASSETD_STALE, "%s",
                      object.id ? "the object is not alive" : "the object's handle is zero");
}

assetd_status scene_stale_type(assetd_scene *scene) {
    return scene_fail(scene, ASSETD_STALE, "the type's handle is not from assetd_register");
}

bool scene_take_error(const assetd_scene *scene, error *error) {
    return FAIL(error, assetd_last_status(scene->client), "%s", assetd_last_error(scene->client));
}

assetd_status scene_check_outside_hooks(assetd_scene *scene, const char *call) {
    if (!scene)
        return ASSETD_INVALID;
    if (scene->depth > 0)
        return scene_fail(scene, ASSETD_IN_HOOK, "%s cannot be called from a hook", call);
    return ASSETD_OK;
}

void scene_emit(assetd_scene *scene, assetd_scene_event event) {
    if (!scene->options.on_event)
        return;
    event.scene = scene;
    event.user = scene->options.user;
    if (!event.message)
        event.message = "";
    scene_enter(scene);
    scene->options.on_event(&event);
    scene_leave(scene);
}

void scene_emit_problem(assetd_scene *scene, const char *name, const error *error) {
    scene_emit(scene, (assetd_scene_event){.kind = ASSETD_SCENE_RECORD_PROBLEM,
                                           .status = error->status,
                                           .name = name,
                                           .message = error->text});
}

bool scene_sweep(assetd_scene *scene, component_sweep *sweep,
                 bool (*wanted)(const component_type *type),
                 bool (*visit)(assetd_scene *scene, const component *component, void *user),
                 void *user) {
    size_t visited = 0;
    for (; sweep->type < scene->type_count; sweep->type++) {
        if (!sweep->block && wanted(scene->types[sweep->type]))
            sweep->block = scene->types[sweep->type]->blocks;
        for (; sweep->block; sweep->block = sweep->block->next, sweep->index = 0) {
            for (; sweep->index < sweep->block->used; sweep->index++) {
                const component *component = &sweep->block->components[sweep->index];
                if ((visited++ % COMPONENTS_PER_SWEEP_STEP == 0 &&
                     !frame_budget_grant(&scene->tearing_down)) ||
                    (component->owner && !visit(scene, component, user)))
                    return false;
            }
        }
    }
    return true;
}
