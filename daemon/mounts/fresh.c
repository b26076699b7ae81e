
#include "files/doubts.h"
#include "files/loose.h"
#include "mounts/directory.h"

#include <errno.h>
#include <string.h>

enum { STAT_NS = 2000 };

static int stat_code(const mount *mount, const lookup *lookup, const char *name,
                     struct stat *status) {
    return (lookup->quick ? loose_stat_cached : loose_stat)(mount->origin, name, status) ? 0
                                                                                         : errno;
}

/* Sets `code` to 0 or an errno. Returns false only when a quick lookup gives up. */
static bool ask_disk(const mount *mount, lookup *lookup, const char *name, struct stat *status,
                     int *code, error *error) {
    if (!lookup_spend(lookup, STAT_NS, error))
        return false;
    *code = stat_code(mount, lookup, name, status);
    if (lookup->quick && *code == EAGAIN)
        return lookup_give_up(lookup, error);
    /* With no watch to notice, the whole directory may have been removed and made again. */
    bool is_gone = *code == ENOENT || *code == ESTALE || (*code == 0 && status->st_nlink == 0);
    if (!is_gone || mount->options.watched || !origin_is_removed(mount->origin))
        return true;
    if (lookup->quick)
        return lookup_give_up(lookup, error);
    if (origin_reopen_directory(mount->origin))
        *code = stat_code(mount, lookup, name, status);
    return true;
}

bool fresh_entry(const mount *mount, lookup *lookup, const tree_node *node, entry *entry,
                 error *error) {
    *entry = mount_entry(mount, node);
    if (!node->is_file || mount_is_zip(mount) || mount->is_frozen || !mount->options.watched)
        return true;
    struct stat status;
    if (!lookup_spend(lookup, STAT_NS, error))
        return false;
    int code = stat_code(mount, lookup, directory_name(mount, node->path), &status);
    if (code == EAGAIN && lookup->quick && lookup->overtakes_watch)
        return lookup_give_up(lookup, error);
    if (code != 0 || version_of_file(&status) == node->version)
        return true;
    doubts_send(mount->origin, node->path);
    tree_node now = {0};
    if (lookup->overtakes_watch && !fresh_stat(mount, lookup, node->path, &now, error))
        return false;
    if (now.is_file) {
        *entry = mount_entry(mount, &now);
        entry->path = node->path;
    }
    return true;
}

bool fresh_stat(const mount *mount, lookup *lookup, const char *path, tree_node *node,
                error *error) {
    const char *name = directory_name(mount, path);
    *node = (tree_node){0};
    struct stat status;
    int code;
    if (!name)
        return true;
    if (!ask_disk(mount, lookup, name, &status, &code, error))
        return false;
    if (code != 0)
        return loose_is_absent(code) || loose_fail(mount->origin, name, code, error);
    /* A watch serves a file only once it is finished. */
    if (mount->options.watched && S_ISREG(status.st_mode)) {
        if (lookup->quick)
            return lookup_give_up(lookup, error);
        if (writers_of(loose_open_waiting(mount->origin, name)) != WRITERS_NONE)
            return true;
    }
    node->is_file = S_ISREG(status.st_mode);
    node->is_folder = S_ISDIR(status.st_mode);
    directory_describe(node, &status);
    return true;
}

fresh_tree fresh_begin(mount *mount, lookup *lookup) {
    return (fresh_tree){.mount = mount, .lookup = lookup, .held = mount_hold_tree(mount)};
}

bool fresh_check(void *user, const tree_node *folder, error *error) {
    fresh_tree *fresh = user;
    const char *name = directory_name(fresh->mount, folder->path);
    struct stat status;
    int code;
    if (!name)
        return true;
    if (!ask_disk(fresh->mount, fresh->lookup, name, &status, &code, error))
        return false;
    if (code == 0 && version_of_file(&status) == folder->version)
        return true;
    if (fresh->lookup->quick)
        return lookup_give_up(fresh->lookup, error);
    if (!fresh->copy && !(fresh->copy = owned_tree_copy(fresh->held)))
        return fail_no_memory(error);
    return directory_reread(fresh->mount, fresh->copy, folder->path, error);
}

bool fresh_check_along(fresh_tree *fresh, const char *path, size_t most_children, error *error) {
    const tree *tree = &fresh->held->view;
    asset_path above;
    for (const char *end = path; end; end = *end ? strchr(end + 1, '/') : NULL) {
        *(char *)mempcpy(above, path, (size_t)(end - path)) = '\0';
        const tree_node *node = tree_first_spelling(tree, tree_key_of(tree, above));
        if (!node)
            break;
        for (; node; node = tree_next_spelling(tree, node))
            if (node->is_folder && node->child_count <= most_children &&
                !fresh_check(fresh, node, error))
                return false;
    }
    return true;
}

bool fresh_commit(fresh_tree *fresh, bool checked) {
    owned_tree *copy = fresh->copy;
    fresh->copy = NULL;
    if (!copy || !checked) {
        owned_tree_release(copy);
        return false;
    }
    owned_tree_seal(copy);
    mount_replace_tree(fresh->mount, copy);
    owned_tree_release(fresh->held);
    fresh->held = copy;
    return true;
}
