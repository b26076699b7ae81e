#include "world/tiled/importer.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Removes "." and empty parts, and each ".." that has a folder before it. */
static char *tidy(char *path) {
    if (!path)
        return NULL;
    bool is_absolute = *path == '/';
    char *start = path + is_absolute, *floor = start, *out = start;
    for (const char *part = start; *part; part += *part == '/') {
        size_t length = strcspn(part, "/");
        bool is_up = length == 2 && part[0] == '.' && part[1] == '.';
        bool is_here = length == 0 || (length == 1 && *part == '.');
        if (is_up && (out > floor || is_absolute)) {
            while (out > floor && *--out != '/')
                continue;
        } else if (!is_here) {
            if (out > start)
                *out++ = '/';
            memmove(out, part, length);
            out += length;
            floor = is_up ? out : floor;
        }
        part += length;
    }
    *out = '\0';
    return path;
}

char *path_beside(region *region, const char *file, const char *reference) {
    if (!file || !reference)
        return NULL;
    int folder_bytes = *reference == '/' ? 0 : (int)(path_last_part(file) - file);
    char *path = region_printf(region, "%.*s%s", folder_bytes, file, reference);
    for (char *at = path ? path + folder_bytes : NULL; at && (at = strchr(at, '\\'));)
        *at = '/';
    return tidy(path);
}

char *path_absolute(region *region, const char *path) {
    char folder[PATH_MAX] = "";
    if (!path || (*path != '/' && !getcwd(folder, sizeof folder)))
        return NULL;
    return tidy(region_printf(region, "%s/%s", folder, path));
}

const char *path_last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path) {
    const char *name = path_last_part(path), *dot = strrchr(name, '.');
    return dot && dot > name ? dot : name + strlen(name);
}
