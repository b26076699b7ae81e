/* Finds what a missing path meant: the same in another case, or with one name on the way mistyped,
 * or with another extension, or counted from the wrong folder. */
#include "base/array.h"
#include "base/text.h"
#include "content/mount/directory.h"
#include "content/mount/stack.h"

#include <string.h>
#include <strings.h>

/* How many siblings one miss looks at: in one folder, and in all. */
enum { FOLDER_LOOKS = 1024, ALL_LOOKS = 4096, EXTENSION_DISTANCE = 3, FOLDER_DISTANCE = 4 };

typedef struct search {
    const char *path;
    bool with_folders;
    size_t looks_left;
    const char *best;
    size_t distance;
} search;

static const tree_node *live_twin(const mount *mount, const char *path, bool file, bool folder) {
    const tree_node *node = tree_first_twin(&mount->tree, tree_key_of(path));
    for (size_t looks = 0; node && looks < FOLDER_LOOKS; node = node->twin, looks++)
        if ((file && node->is_file) || (folder && node->is_folder))
            return node;
    return NULL;
}

/* Offers the path that goes through `sibling` and on with `rest`, if there is one. */
static void offer(search *search, const mount *mount, const char *sibling, const char *rest,
                  size_t distance) {
    asset_path path;
    memcpy(path, sibling, strlen(sibling) + 1);
    if ((search->best && distance >= search->distance) || asset_path_append(path, rest, NULL))
        return;
    const tree_node *node = live_twin(mount, path, true, search->with_folders);
    if (node && strcmp(node->path, search->path) != 0) {
        search->best = node->path;
        search->distance = distance;
    }
}

static bool differs_in_extension(const char *wanted, const char *name) {
    const char *dot = strrchr(wanted, '.');
    size_t stem = dot ? (size_t)(dot - wanted) : strlen(wanted);
    return stem > 0 && strncasecmp(wanted, name, stem) == 0 && name[stem] == '.';
}

static void search_siblings(search *search, const mount *mount, const tree_node *parent,
                            const char *wanted, const char *rest) {
    size_t offset = tree_name_offset(parent);
    size_t count = MIN(parent->folder->count, MIN(search->looks_left, FOLDER_LOOKS));
    search->looks_left -= count;
    for (size_t i = 0; i < count; i++) {
        const char *sibling = parent->folder->children[i]->path;
        near_match match = {.wanted = wanted};
        near_match_offer(&match, sibling + offset);
        if (match.best)
            offer(search, mount, sibling, rest, match.distance);
        else if (!*rest && differs_in_extension(wanted, sibling + offset))
            offer(search, mount, sibling, rest, EXTENSION_DISTANCE);
    }
}

/* Goes down as far as the folders exist, and looks among what is there. */
static void search_mount(search *search, const mount *mount) {
    asset_path path;
    memcpy(path, search->path, strlen(search->path) + 1);
    const tree_node *parent = mount->tree.root;
    char *name = path;
    for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
        *slash = '\0';
        const tree_node *below = live_twin(mount, path, false, true);
        if (!below) {
            search_siblings(search, mount, parent, name, slash + 1);
            return;
        }
        *slash = '/';
        parent = below;
    }
    search_siblings(search, mount, parent, name, "");
}

/* The path may start above the mount, as on the disk, or below the folder that a zip was made of.
 */
static void search_other_starts(search *search, const mount *mount) {
    for (const char *at = search->path; search->looks_left > 0 && (at = strchr(at, '/'));) {
        search->looks_left--;
        offer(search, mount, "", ++at, FOLDER_DISTANCE);
    }
    const tree_folder *top = mount->tree.root->folder;
    for (size_t i = 0; i < MIN(top->count, FOLDER_LOOKS) && search->looks_left > 0; i++) {
        search->looks_left--;
        if (top->children[i]->is_folder)
            offer(search, mount, top->children[i]->path, search->path, FOLDER_DISTANCE);
    }
}

const char *catalog_unmounted_zip(const catalog *catalog) {
    const mount *mount = catalog->mounts[0];
    const tree_folder *top = mount->tree.root->folder;
    if (catalog->count > 1 || mount_is_zip(mount))
        return NULL;
    for (size_t i = 0; i < MIN(top->count, FOLDER_LOOKS); i++) {
        const tree_node *node = top->children[i];
        const char *dot = node->is_file ? strrchr(node->path, '.') : NULL;
        if (dot && (strcasecmp(dot, ".zip") == 0 || strcasecmp(dot, ".pk3") == 0))
            return node->path;
    }
    return NULL;
}

const char *catalog_near_match(catalog *catalog, const char *path, bool with_folders) {
    search search = {.path = path, .with_folders = with_folders, .looks_left = ALL_LOOKS};
    error ignored;
    for (size_t i = catalog->count; i-- > 0 && !search.best;) {
        directory_refresh_along(catalog->mounts[i], path, FOLDER_LOOKS, &ignored);
        offer(&search, catalog->mounts[i], path, "", 0);
    }
    if (search.best)
        return search.best;
    for (size_t i = catalog->count; i-- > 0 && search.looks_left > 0;)
        search_mount(&search, catalog->mounts[i]);
    for (size_t i = catalog->count; i-- > 0 && !search.best;)
        search_other_starts(&search, catalog->mounts[i]);
    return search.best;
}
