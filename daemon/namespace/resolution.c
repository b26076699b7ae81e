#include "namespace/resolution.h"

#include "core/lease.h"
#include "files/origin.h"

#include <stdlib.h>
#include <string.h>

uint64_t request_spec_hash(const request_spec *spec) {
    return hash_text(spec->name) + spec->kind + ((uint64_t)spec->form << 8) +
           hash_bytes(&spec->delivery, sizeof spec->delivery) +
           hash_number(hash_number(spec->range.offset_bytes) + spec->range.size_bytes);
}

bool request_specs_are_equal(const request_spec *a, const request_spec *b) {
    return a->kind == b->kind && a->form == b->form && a->range.is_set == b->range.is_set &&
           a->range.is_streamed == b->range.is_streamed &&
           a->range.offset_bytes == b->range.offset_bytes &&
           a->range.size_bytes == b->range.size_bytes &&
           memcmp(&a->delivery, &b->delivery, sizeof a->delivery) == 0 &&
           strcmp(a->name, b->name) == 0;
}

static path_list *create_path_list(size_t size_bytes) {
    path_list *made = malloc(sizeof *made + size_bytes);
    if (made)
        *made = (path_list){.ref_count = 1, .size_bytes = size_bytes};
    return made;
}

path_list *path_list_of_one(const char *path) {
    path_list *made = create_path_list(strlen(path) + 3);
    if (made) {
        made->records[0] = made->records[made->size_bytes - 1] = 0;
        memcpy(made->records + 1, path, made->size_bytes - 2);
    }
    return made;
}

path_list *path_list_retain(path_list *paths) {
    paths->ref_count++;
    return paths;
}

void path_list_release(path_list *paths) {
    if (paths && --paths->ref_count == 0)
        free(paths);
}

const char *path_list_next(const path_list *paths, size_t *cursor, bool *has_needs) {
    const char *record = paths->records + *cursor;
    if (has_needs)
        *has_needs = record[0];
    const char *file = path_list_file(record + 1);
    *cursor += (size_t)(file - record) + strlen(file) + 1;
    return record + 1;
}

/* Tells the loose files apart that one path can mean in different namespaces. */
static uint64_t place_of(const origin *origin) {
    if (!origin->roots)
        return 0;
    return hash_number(hash_number(hash_text(origin->name) + origin->opened.st_ino) +
                       origin->prefix_bytes);
}

/* The family tells the store which other blobs may stand for this one. A zip's entry goes by its
 * checksum, and so does a blueprint, whose version is a hash of its bytes. A loose file has no
 * checksum, and goes by its path. A client that keeps a version must get exactly its own loose
 * file, so that file has no family. */
void source_describe(const blob_source *source, const snapshot *snapshot, wanted *wanted) {
    const entry *entry = &source->entry;
    bool is_loose = entry->origin->kind == ORIGIN_DIRECTORY;
    family_kind of_path = source->range.is_set || snapshot->kept_base ? FAMILY_NONE : FAMILY_PATH;
    uint64_t member =
        is_loose ? place_of(entry->origin) + asset_path_hash(entry->path, false) : entry->version;
    blob_key key = source_key(source);
    uint64_t part =
        key.recipe.packed + hash_number(hash_number(key.range_offset) + key.range_bytes);
    *wanted = (struct wanted){.key = key,
                              .size_bytes = source_size_bytes(source),
                              .shape = source->info.shape,
                              .version = entry->version,
                              .family_kind = entry->flaw ? FAMILY_NONE
                                             : is_loose  ? of_path
                                                         : FAMILY_CHECKSUM,
                              .family = part + member,
                              .is_streamed = source->range.is_streamed,
                              .path = entry->path,
                              .path_hash = hash_text(entry->path),
                              .source = source};
}

blob_source *resolution_sources(const resolution *resolution) {
    return (blob_source *)(void *)resolution->sources.data;
}

void resolution_describe(const resolution *resolution, const snapshot *snapshot, size_t index,
                         wanted *wanted) {
    blob_source *source = &resolution_sources(resolution)[index];
    source_recall(source);
    source_describe(source, snapshot, wanted);
}

/* One walk over a set's members. */
typedef struct gathering {
    const request_spec *spec;
    bool is_kept;
    size_t seen_count;
    set_summary summary;
    resolution *resolution; /* or NULL, for only the summary */
    buffer records;
} gathering;

static void add_to_summary(set_summary *summary, const blob_source *source) {
    uint64_t path_hash = hash_text(source->entry.path);
    blob_key key = source_key(source);
    summary->version += member_version(path_hash, source->entry.version);
    summary->keys_hash += member_version(path_hash, hash_bytes(&key, sizeof key));
}

/* A kept file never gives way to a newer one, so its client has nothing to check. */
static bool add_record(buffer *records, const entry *entry) {
    const origin *origin = entry->origin;
    buffer_add(records, &(char){entry->has_needs ? 1 : 0}, 1);
    buffer_add(records, entry->path, strlen(entry->path) + 1);
    if (origin->kind == ORIGIN_DIRECTORY && !entry->is_kept)
        buffer_printf(records, "%s/%s", origin->real_path->text,
                      entry->path + origin->prefix_bytes);
    return buffer_add(records, "", 1);
}

static bool add_member(void *user, const entry *entry, error *error) {
    gathering *gathering = user;
    const request_spec *spec = gathering->spec;
    blob_source source = {
        .entry = *entry, .recipe = recipe_of(spec->form, spec->delivery), .range = spec->range};
    source.entry.is_kept = gathering->is_kept;
    bool is_named = gathering->seen_count++ == 0 && spec->kind == LEASE_ASSET;
    if (!is_named && spec->kind != LEASE_DERIVED &&
        !recipe_of_member(entry, spec->delivery, &source.recipe))
        return true;
    add_to_summary(&gathering->summary, &source);
    resolution *resolution = gathering->resolution;
    if (!resolution)
        return true;
    resolution->count++;
    resolution->lacks_sizes |= !source_recall(&source);
    return (add_record(&gathering->records, &source.entry) &&
            buffer_add(&resolution->sources, &source, sizeof source)) ||
           fail_no_memory(error);
}

static bool expand(const snapshot *snapshot, const request_spec *spec, lookup *lookup,
                   entry_visitor *visit, void *user, error *error) {
    lookup->catalog = snapshot->catalog;
    lookup->gave_up = lookup->unwatched = lookup->unwatched_pattern = false;
    lookup->with_finder_files = false;
    lookup->overtakes_watch = true;
    if (spec->range.is_set) {
        entry entry;
        return catalog_find(lookup, spec->name, &entry, error) && visit(user, &entry, error);
    }
    if (spec->kind == LEASE_CELL && spec->delivery.tilemaps)
        return manifest_expand_with_tilemap(snapshot->manifest, lookup, spec->name, visit, user,
                                            error);
    lease_kind kind = spec->kind == LEASE_DERIVED ? LEASE_ASSET : spec->kind;
    return kind == LEASE_MOUNT ||
           manifest_expand(snapshot->manifest, lookup, kind, spec->name, visit, user, error);
}

set_summary resolve_summary(const snapshot *snapshot, const request_spec *spec) {
    gathering gathering = {.spec = spec};
    lookup lookup;
    error error;
    lookup.quick = false;
    lookup.gives_no_hint = true;
    gathering.summary.exists = expand(snapshot, spec, &lookup, add_member, &gathering, &error);
    return gathering.summary;
}

/* The entries' paths were only borrowed, so they are pointed at the list. */
static bool keep_paths(resolution *resolution, const buffer *records, error *error) {
    resolution->paths = create_path_list(records->size_bytes);
    if (!resolution->paths)
        return fail_no_memory(error);
    if (records->size_bytes > 0)
        memcpy(resolution->paths->records, records->data, records->size_bytes);
    for (size_t i = 0, cursor = 0; i < resolution->count; i++)
        resolution_sources(resolution)[i].entry.path =
            path_list_next(resolution->paths, &cursor, NULL);
    return true;
}

bool resolve(resolution *resolution, const snapshot *snapshot, const request_spec *spec,
             bool quick) {
    gathering gathering = {
        .spec = spec, .is_kept = snapshot->kept_base != NULL, .resolution = resolution};
    lookup lookup;
    error error;
    lookup.quick = quick;
    lookup.gives_no_hint = resolution->gives_no_hint;
    bool exists = expand(snapshot, spec, &lookup, add_member, &gathering, &error) &&
                  keep_paths(resolution, &gathering.records, &error);
    buffer_free(&gathering.records);
    gathering.summary.exists = exists;
    if (exists) {
        resolution->summary = gathering.summary;
        resolution->repeats = !lookup.unwatched_pattern;
        return true;
    }
    buffer_free(&resolution->sources);
    path_list_release(resolution->paths);
    *resolution = (struct resolution){.gives_no_hint = lookup.gives_no_hint};
    if (lookup.gave_up)
        return false;
    resolution->cause = strdup(error.text);
    resolution->status = resolution->cause ? error.status : ASSETD_NO_MEMORY;
    return true;
}

void resolution_deliver(resolution *resolution, delivery delivery) {
    blob_source *sources = resolution_sources(resolution);
    path_list *paths = resolution->paths;
    size_t count = resolution->count;
    resolution->count = paths->size_bytes = 0;
    for (size_t i = 0, end = 0; i < count; i++) {
        size_t start = end;
        path_list_next(paths, &end, NULL);
        if (i > 0 && !recipe_of_member(&sources[i].entry, delivery, &sources[i].recipe))
            continue;
        blob_source *kept = &sources[resolution->count++];
        *kept = sources[i];
        kept->entry.path = (char *)memmove(paths->records + paths->size_bytes,
                                           paths->records + start, end - start) +
                           1;
        paths->size_bytes += end - start;
        resolution->lacks_sizes |= !source_recall(kept);
    }
}

void resolution_free(resolution *resolution, background *background) {
    background_free(background, resolution->sources.data, resolution->sources.size_bytes);
    path_list_release(resolution->paths);
    free(resolution->cause);
}
