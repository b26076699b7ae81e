#include "index/index.h"

#include "base/file_version.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool holds(size_t size_bytes, uint64_t offset, uint64_t count, size_t item_bytes) {
    return offset % 8 == 0 && offset < size_bytes &&
           count <= (size_bytes - 1 - offset) / item_bytes;
}

static bool open_tree(index_reader *index, size_t size_bytes, size_t at) {
    const index_header *header = (const void *)index->bytes;
    const index_mount *mount = &index->mounts[at];
    if (mount->kind > INDEX_UNWATCHED || mount->spec_offset >= size_bytes ||
        mount->prefix_offset >= size_bytes || mount->folder_offset >= size_bytes ||
        !holds(size_bytes, mount->nodes_offset, mount->node_bytes, 1) ||
        !holds(size_bytes, mount->slots_offset, mount->slot_count, sizeof(tree_slot)))
        return false;
    index->has_unwatched |= mount->kind == INDEX_UNWATCHED;
    index->trees[at] = (tree){.nodes = index->bytes + mount->nodes_offset,
                              .node_bytes = (size_t)mount->node_bytes,
                              .slots = (const void *)(index->bytes + mount->slots_offset),
                              .slot_count = (size_t)mount->slot_count,
                              .seed = header->seed,
                              .ignore_case = header->ignore_case != 0};
    return true;
}

bool index_open(index_reader *index, const void *bytes, size_t size_bytes) {
    const index_header *header = bytes;
    *index = (index_reader){0};
    if (size_bytes <= sizeof *header || ((const char *)bytes)[size_bytes - 1] != '\0' ||
        header->format != INDEX_FORMAT || header->mount_count == 0 ||
        header->folds_accents != asset_path_folds_accents() ||
        !holds(size_bytes, sizeof *header, header->mount_count, sizeof(index_mount)))
        return false;
    *index = (index_reader){.bytes = bytes,
                            .mounts = (const void *)(header + 1),
                            .trees = calloc(header->mount_count, sizeof(tree)),
                            .count = header->mount_count};
    bool usable = index->trees != NULL;
    for (size_t i = 0; usable && i < index->count; i++)
        usable = open_tree(index, size_bytes, i);
    if (!usable)
        index_close(index);
    return usable;
}

void index_close(index_reader *index) {
    free(index->trees);
    *index = (index_reader){0};
}

bool index_is_covered(const index_reader *index) {
    const index_mount *top = index->count > 0 ? &index->mounts[index->count - 1] : NULL;
    return top && top->kind == INDEX_UNWATCHED && !index->bytes[top->prefix_offset];
}

static bool is_directory_over(const index_reader *index, size_t at, const char *path) {
    const index_mount *mount = &index->mounts[at];
    return mount->kind != INDEX_ZIP &&
           asset_path_overlaps(index->bytes + mount->prefix_offset, path);
}

/* The watch may not have come to a change yet. */
static bool is_as_on_disk(const index_reader *index, size_t at, const tree_node *file) {
    const index_mount *mount = &index->mounts[at];
    if (mount->folder_offset == 0)
        return true;
    const char *folder = index->bytes + mount->folder_offset;
    const char *name =
        file->path + strnlen(file->path, strlen(index->bytes + mount->prefix_offset));
    char path[PATH_MAX];
    if (strlen(folder) + strlen(name) + 1 >= sizeof path)
        return false;
    stpcpy(stpcpy(stpcpy(path, folder), "/"), name);
    return file_has_version(path, file->version);
}

/* A folder hides no file, so the search goes on below one. */
index_answer index_stat(const index_reader *index, const char *asked, index_entry *entry) {
    asset_path path;
    path[0] = '\0';
    if (index->count == 0 || asset_path_append(path, asked, NULL))
        return INDEX_ASK_DAEMON;
    tree_key key = tree_key_of(index->trees, path);
    index_answer answer = INDEX_MISSING;
    for (size_t i = index->count; i-- > 0;) {
        const tree_node *node = tree_resolve(&index->trees[i], key);
        if (is_directory_over(index, i, path) && (!node || strcmp(node->path, path) != 0))
            return INDEX_ASK_DAEMON;
        if (!node || (!node->is_file && answer == INDEX_FOUND))
            continue;
        *entry = (index_entry){node, index->bytes + index->mounts[i].spec_offset};
        answer = INDEX_FOUND;
        if (node->is_file)
            return is_as_on_disk(index, i, node) ? INDEX_FOUND : INDEX_ASK_DAEMON;
    }
    /* The near match may lie in any mount. */
    return answer == INDEX_MISSING && index->has_unwatched ? INDEX_ASK_DAEMON : answer;
}

/* Case is set aside, since the daemon may ignore it. */
static bool may_be_in(int parent, const char *name, const char *path) {
    if (!*path)
        return true;
    int file = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = file >= 0 ? fdopendir(file) : NULL;
    if (!folder)
        return file >= 0 ? (close(file), true) : errno != ENOTDIR && errno != ENOENT;
    const char *end = strchrnul(path, '/');
    bool found = false;
    for (const struct dirent *item; !found && (item = readdir(folder));)
        found = asset_path_overlaps(item->d_name, path) &&
                may_be_in(file, item->d_name, end + (*end == '/'));
    closedir(folder);
    return found;
}

static bool may_be_on_disk(const index_reader *index, size_t at, const char *path) {
    const index_mount *mount = &index->mounts[at];
    if (mount->folder_offset == 0 || !is_directory_over(index, at, path))
        return false;
    const char *folder = index->bytes + mount->folder_offset;
    struct stat status;
    if (stat(folder, &status) != 0 || status.st_ino != mount->folder_inode)
        return mount->kind == INDEX_UNWATCHED;
    for (const char *prefix = index->bytes + mount->prefix_offset; *path && *prefix;) {
        asset_path_next(&prefix, true);
        asset_path_next(&path, true);
    }
    return may_be_in(AT_FDCWD, folder, path + (*path == '/'));
}

bool index_may_have(const index_reader *index, const char *asked) {
    asset_path path;
    path[0] = '\0';
    bool found = index->count == 0 || asset_path_append(path, asked, NULL);
    for (size_t i = 0; !found && i < index->count; i++)
        found = tree_resolve(&index->trees[i], tree_key_of(index->trees, path)) ||
                may_be_on_disk(index, i, path);
    return found;
}

void index_describe_miss(const index_reader *index, const char *asked, error *error) {
    asset_path path;
    miss miss = {path, true, index->trees, index->count,
                 index->count == 1 && index->mounts[0].kind != INDEX_ZIP};
    if (asset_path_clean(path, asked, error))
        near_describe_miss(&miss, SIZE_MAX, error);
}

bool index_list(const index_reader *index, const char *pattern, listing *listing) {
    error ignored;
    if (index->count == 0 ||
        !listing_start(listing, pattern, index->trees[0].ignore_case, true, &ignored))
        return false;
    bool done = true;
    for (size_t i = 0; done && index->has_unwatched && i < index->count; i++)
        done = index->mounts[i].kind != INDEX_UNWATCHED ||
               !is_directory_over(index, i, listing->folder);
    for (size_t i = 0; done && i < index->count; i++)
        done = listing_gather(listing, &index->trees[i], i, &ignored);
    if (done)
        listing_merge(listing);
    else
        listing_free(listing);
    return done;
}
