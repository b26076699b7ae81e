#include "socket/listener.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_own(const char *folder) {
    struct stat about;
    return lstat(folder, &about) == 0 && S_ISDIR(about.st_mode) && about.st_uid == geteuid() &&
           !(about.st_mode & (S_IWGRP | S_IWOTH));
}

bool own_folder_find(char folder[PATH_MAX], bool make) {
    const char *runtime = getenv("XDG_RUNTIME_DIR"), *temporary = getenv("TMPDIR");
    /* After `su`, the variable may still name another user's folder. */
    if (runtime && *runtime == '/' && is_own(runtime))
        snprintf(folder, PATH_MAX, "%s/assetd", runtime);
    else
        snprintf(folder, PATH_MAX, "%s/assetd-%u",
                 temporary && *temporary == '/' ? temporary : P_tmpdir, geteuid());
    if (make)
        mkdir(folder, 0700);
    return is_own(folder);
}
