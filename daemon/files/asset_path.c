#include "files/asset_path.h"

#include "base/text.h"

#include <ctype.h>

const char *asset_path_drive_error(const char *path) {
    bool is_drive = isalpha((unsigned char)path[0]) && path[1] == ':' && path[2] == '/';
    return is_drive ? "begins with a drive, which leaves its mount" : NULL;
}

bool asset_path_is_utf8(const char *path) {
    while (*path) {
        size_t length = (unsigned char)*path < 0x80 ? 1 : text_character_bytes(path);
        if (length == 0)
            return false;
        path += length;
    }
    return true;
}
