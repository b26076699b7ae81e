#include "namespace/names.h"

#include <stdlib.h>
#include <string.h>

void names_init(names *names) {
    *names = (struct names){0};
    list_init(&names->stale);
}

void names_free(names *names) {
    table_free(&names->by_spec);
}

typedef struct name_key {
    const space *space;
    const request_spec *spec;
} name_key;

static uint64_t hash_key(name_key key) {
    return request_spec_hash(key.spec) + hash_number(key.space->id);
}

static bool has_key(const void *item, const void *wanted) {
    const request_name *name = item;
    const name_key *key = wanted;
    return name->space == key->space && request_specs_are_equal(&name->spec, key->spec);
}

request_name *names_get(names *names, space *space, const request_spec *spec) {
    name_key key = {space, spec};
    uint64_t hash = hash_key(key);
    request_name *name = table_find(&names->by_spec, hash, has_key, &key);
    if (name)
        return names_retain(name);
    size_t text_bytes = strlen(spec->name) + 1;
    name = malloc(sizeof *name + text_bytes);
    if (!name || !table_add(&names->by_spec, hash, name)) {
        free(name);
        return NULL;
    }
    *name = (request_name){.space = space_retain(space), .spec = *spec, .ref_count = 1};
    name->spec.name = memcpy(name->text, spec->name, text_bytes);
    list_init(&name->requests);
    list_append(&space->names, &name->in_names);
    return name;
}

request_name *names_retain(request_name *name) {
    name->ref_count++;
    return name;
}

void names_release(names *names, request_name *name) {
    if (--name->ref_count > 0)
        return;
    table_remove(&names->by_spec, hash_key((name_key){name->space, &name->spec}), name);
    list_remove(&name->in_names);
    path_list_release(name->paths);
    space_release(name->space);
    free(name);
}

void names_mark_stale(names *names, request_name *name) {
    list_remove(&name->in_names);
    list_append(&names->stale, &name->in_names);
}

void names_mark_all_stale(names *names, space *space) {
    list_splice(&names->stale, &space->names);
}

request_name *names_take_stale(names *names) {
    list *link = list_take(&names->stale);
    if (!link)
        return NULL;
    request_name *name = CONTAINER_OF(link, request_name, in_names);
    list_append(&name->space->names, link);
    return names_retain(name);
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
