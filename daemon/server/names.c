#include "server/names.h"

#include <stdlib.h>
#include <string.h>

void names_init(names *names) {
    *names = (struct names){0};
    list_init(&names->current);
    list_init(&names->stale);
}

void names_free(names *names) {
    table_free(&names->by_spec);
}

static bool has_spec(const void *item, const void *spec) {
    return request_specs_are_equal(&((const request_name *)item)->spec, spec);
}

request_name *names_get(names *names, const request_spec *spec) {
    uint64_t hash = request_spec_hash(spec);
    request_name *name = table_find(&names->by_spec, hash, has_spec, spec);
    if (name)
        return names_retain(name);
    size_t text_bytes = strlen(spec->name) + 1;
    name = malloc(sizeof *name + text_bytes);
    if (!name || !table_add(&names->by_spec, hash, name)) {
        free(name);
        return NULL;
    }
    *name = (request_name){.spec = *spec, .ref_count = 1};
    name->spec.name = memcpy(name->text, spec->name, text_bytes);
    list_init(&name->requests);
    list_append(&names->current, &name->in_names);
    return name;
}

request_name *names_retain(request_name *name) {
    name->ref_count++;
    return name;
}

void names_release(names *names, request_name *name) {
    if (--name->ref_count > 0)
        return;
    table_remove(&names->by_spec, request_spec_hash(&name->spec), name);
    list_remove(&name->in_names);
    path_list_release(name->paths);
    free(name);
}

void names_mark_stale(names *names, request_name *name) {
    list_remove(&name->in_names);
    list_append(&names->stale, &name->in_names);
}

void names_mark_all_stale(names *names) {
    list_splice(&names->stale, &names->current);
}

request_name *names_take_stale(names *names) {
    list *link = list_take(&names->stale);
    if (!link)
        return NULL;
    list_append(&names->current, link);
    return names_retain(CONTAINER_OF(link, request_name, in_names));
}

path_list *names_share_paths(request_name *name, path_list *paths) {
    const path_list *known = name->paths;
    if (!known || known->size_bytes != paths->size_bytes ||
        memcmp(known->records, paths->records, paths->size_bytes) != 0) {
        path_list_release(name->paths);
        name->paths = path_list_retain(paths);
    }
    return path_list_retain(name->paths);
}
