#include "index/path.h"
#include "mounts/mount.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_MATCHES = 4096 };

static int upper_case(char letter) {
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : (unsigned char)letter;
}

/* As id Tech sorts its packs: in upper case, which puts `_` after the letters. */
static int compare_names(const struct dirent **first, const struct dirent **second) {
    const char *a = (*first)->d_name, *b = (*second)->d_name;
    size_t at = 0;
    while (a[at] && upper_case(a[at]) == upper_case(b[at]))
        at++;
    return a[at] || b[at] ? upper_case(a[at]) - upper_case(b[at]) : strcmp(a, b);
}

/* Such as the Finder's `._pak0.pk3`, and a download that is not finished. */
static int is_not_hidden(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* Returns the count of `names`, or -1. */
static int read_folder(const char *spec, const char *folder, const roots *roots,
                       struct dirent ***names, error *error) {
    int opened = roots_open(roots, *folder ? folder : ".", O_RDONLY | O_DIRECTORY);
    int count = opened < 0 ? -1 : scandirat(opened, ".", names, is_not_hidden, compare_names);
    if (count < 0 && errno == EXDEV)
        roots_deny(spec, error);
    else if (count < 0)
        error_set(error,
                  errno == ENOENT   ? ASSETD_NOT_FOUND
                  : errno == EACCES ? ASSETD_DENIED
                                    : ASSETD_IO,
                  "%s: cannot read the pattern's folder: %s", spec,
                  errno == ENOENT && strchr(folder, '*') ? "only the last name may have a *"
                                                         : strerror(errno));
    if (opened >= 0)
        close(opened);
    return count;
}

static bool add_matches(const char *spec, const char *folder, const path_pattern *pattern,
                        const mount_placing *placing, buffer *specs, error *error) {
    struct dirent **names;
    int count = read_folder(spec, folder, placing->roots, &names, error);
    if (count < 0)
        return false;
    size_t matches = 0, most = placing->most_matches ? placing->most_matches : MOST_MATCHES;
    for (int i = 0; i < count; i++) {
        if (pattern_test(pattern, names[i]->d_name).matches && ++matches <= most)
            buffer_printf(specs, "%s%s%s%c", folder, names[i]->d_name,
                          spec + mount_location_bytes(spec), '\0');
        free(names[i]);
    }
    free(names);
    if (matches > most)
        return FAIL(error, ASSETD_LIMIT, "%s: the pattern has %zu matches, and the limit is %zu",
                    spec, matches, most);
    return matches > 0 || FAIL(error, ASSETD_NOT_FOUND, "%s: nothing matches the pattern", spec);
}

bool mount_matches(const char *spec, const mount_placing *placing, bool ignore_case, buffer *specs,
                   error *error) {
    char location[PATH_MAX];
    snprintf(location, sizeof location, "%.*s", (int)mount_location_bytes(spec), spec);
    char *slash = strrchr(location, '/'), *name = slash ? slash + 1 : location;
    if (!strchr(name, '*') || strlen(name) > NAME_MAX || access(location, F_OK) == 0)
        return buffer_add(specs, spec, strlen(spec) + 1) || fail_no_memory(error);
    path_pattern pattern;
    pattern_compile(&pattern, name, ignore_case);
    *name = '\0';
    return add_matches(spec, location, &pattern, placing, specs, error) &&
           (!specs->failed || fail_no_memory(error));
}
