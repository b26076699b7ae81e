#include "server/resolution.h"

#include "content/origin.h"
#include "core/lease.h"

#include <stdlib.h>
#include <string.h>

uint64_t request_spec_hash(const request_spec *spec) {
    return hash_text(spec->name) + spec->kind;
}

bool request_specs_are_equal(const request_spec *a, const request_spec *b) {
    return a->kind == b->kind && strcmp(a->name, b->name) == 0;
}

static path_list *create_path_list(size_t size_bytes) {
    path_list *made = malloc(sizeof *made + size_bytes);
    if (made)
        *made = (path_list){.ref_count = 1, .size_bytes = size_bytes};
    return made;
}

path_list *path_list_of_one(const char *path) {
    path_list *made = create_path_list(strlen(path) + 2);
    if (made) {
        made->records[0] = 0;
        memcpy(made->records + 1, path, made->size_bytes - 1);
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
    *cursor += strlen(record + 1) + 2;
    return record + 1;
}

static blob_key key_of(const entry *entry) {
    return (blob_key){.device = entry->device,
                      .inode = entry->inode,
                      .file_version = entry->file_version,
                      .offset = entry->offset,
                      .entry_version = entry->version + entry->method};
}

/* A loose file has no checksum. A blueprint's version is a hash of its bytes, which serves as one.
 * With no watch to announce a change, those who hold a loose file at one time share one version. */
void entry_describe(const entry *entry, const snapshot *snapshot, wanted *wanted) {
    uint64_t path_hash = hash_text(entry->path);
    bool is_loose = entry->origin->kind == ORIGIN_DIRECTORY;
    family_kind of_path = snapshot->watched ? FAMILY_PATH : FAMILY_PINNED_PATH;
    *wanted =
        (struct wanted){.key = key_of(entry),
                        .size_bytes = entry->size_bytes,
                        .version = entry->version,
                        .family_kind = is_loose      ? of_path
                                       : entry->flaw ? FAMILY_NONE
                                                     : FAMILY_CHECKSUM,
                        .family = is_loose ? asset_path_hash(entry->path, false) : entry->version,
                        .generation = snapshot->generation,
                        .path = entry->path,
                        .path_hash = path_hash,
                        .source = entry};
}

static entry *entries_of(const resolution *resolution) {
    return (entry *)(void *)resolution->entries.data;
}

void resolution_describe(const resolution *resolution, const snapshot *snapshot, size_t index,
                         wanted *wanted) {
    entry_describe(&entries_of(resolution)[index], snapshot, wanted);
}

static bool add_to_summary(void *user, const entry *entry, error *error) {
    (void)error;
    set_summary *summary = user;
    uint64_t path_hash = hash_text(entry->path);
    blob_key key = key_of(entry);
    summary->version += member_version(path_hash, entry->version);
    summary->keys_hash += member_version(path_hash, hash_bytes(&key, sizeof key));
    return true;
}

static bool expand(const snapshot *snapshot, const request_spec *spec, lookup *lookup,
                   entry_visitor *visit, void *user, error *error) {
    lookup->catalog = snapshot->catalog;
    lookup->gave_up = lookup->unwatched = lookup->unwatched_pattern = false;
    return spec->kind == LEASE_MOUNT ||
           manifest_expand(snapshot->manifest, lookup, spec->kind, spec->name, visit, user, error);
}

set_summary resolve_summary(const snapshot *snapshot, const request_spec *spec) {
    set_summary summary = {0};
    lookup lookup;
    error error;
    lookup.quick = false;
    summary.exists = expand(snapshot, spec, &lookup, add_to_summary, &summary, &error);
    return summary;
}

typedef struct gathering {
    resolution *resolution;
    buffer records;
} gathering;

static bool add_member(void *user, const entry *entry, error *error) {
    gathering *gathering = user;
    resolution *resolution = gathering->resolution;
    resolution->count++;
    add_to_summary(&resolution->summary, entry, error);
    buffer_add(&gathering->records, &(char){entry->has_needs ? 1 : 0}, 1);
    return (buffer_add(&gathering->records, entry->path, strlen(entry->path) + 1) &&
            buffer_add(&resolution->entries, entry, sizeof *entry)) ||
           fail_no_memory(error);
}

/* The entries' paths were only borrowed, so they are pointed at the list. */
static bool keep_paths(resolution *resolution, const buffer *records, error *error) {
    resolution->paths = create_path_list(records->size_bytes);
    if (!resolution->paths)
        return fail_no_memory(error);
    if (records->size_bytes > 0)
        memcpy(resolution->paths->records, records->data, records->size_bytes);
    for (size_t i = 0, cursor = 0; i < resolution->count; i++)
        entries_of(resolution)[i].path = path_list_next(resolution->paths, &cursor, NULL);
    return true;
}

bool resolve(resolution *resolution, const snapshot *snapshot, const request_spec *spec,
             bool quick) {
    gathering gathering = {.resolution = resolution};
    lookup lookup;
    error error;
    lookup.quick = quick;
    bool exists = expand(snapshot, spec, &lookup, add_member, &gathering, &error) &&
                  keep_paths(resolution, &gathering.records, &error);
    buffer_free(&gathering.records);
    if (exists) {
        resolution->summary.exists = true;
        resolution->repeats = !lookup.unwatched_pattern;
        return true;
    }
    buffer_free(&resolution->entries);
    *resolution = (struct resolution){0};
    if (lookup.gave_up)
        return false;
    resolution->cause = strdup(error.text);
    resolution->status = resolution->cause ? error.status : ASSETD_NO_MEMORY;
    return true;
}

void resolution_free(resolution *resolution, background *background) {
    background_free(background, resolution->entries.data, resolution->entries.size_bytes);
    path_list_release(resolution->paths);
    free(resolution->cause);
}
