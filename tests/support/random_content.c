#include "support/random_content.h"

#include "base/array.h"
#include "support/files.h"
#include "support/zips.h"

#include <stddef.h>

#define PICK(state, choices) (choices)[random_next(state) % COUNT_OF(choices)]

static const char *const folders[] = {"gfx", "GFX", "gfx.d", "caf\u00e9", "cafe\u0301", "__MACOSX"};
static const char *const files[] = {"wall.png", "Wall.png", "wall.tga", "ball.png", "._wall.png"};

static const char *random_folder(uint64_t *state) {
    const char *path = "";
    for (uint64_t depth = random_next(state) % 3; depth > 0; depth--)
        path = format("%s%s/", path, PICK(state, folders));
    return path;
}

const char *random_path(uint64_t *state, bool is_pattern) {
    static const char *const patterns[] = {"*", "**", "w*", "**/*.png", "*/W*", "g**l.tga", "gfx"};
    static const char *const others[] = {"", "gfx", "wal.png", "./wall.png", "../up"};
    const char *folder = random_folder(state);
    if (is_pattern)
        return format("%s%s", folder, PICK(state, patterns));
    return format("%s%s", folder,
                  random_next(state) % 3 ? PICK(state, files) : PICK(state, others));
}

static void write_mount(uint64_t *state, const char *name, bool is_directory) {
    zip_builder zip = {0};
    for (size_t i = 0; i < 25; i++) {
        const char *folder = random_folder(state);
        /* Only a zip can have a file with the name of a folder. */
        const char *path =
            format("%s%s", folder, i == 0 && !is_directory ? "gfx" : PICK(state, files));
        if (is_directory)
            write_pattern(format("%s/%s", name, path), 0, i);
        else
            zip_add(&zip, (zip_item){path, .size_bytes = i, .dos_time = (uint32_t)i << 25});
    }
    if (!is_directory)
        zip_write(&zip, name);
}

const char *random_mounts(uint64_t *state, int round) {
    static const char *const prefixes[] = {"", "", "::gfx", "::GFX/gfx.d"};
    const char *specs = "";
    for (int i = 0; i < 3; i++) {
        const char *name = format("mount-%d-%d", round, i);
        write_mount(state, name, round % 2 && i == round / 2 % 3);
        specs = format("%s%s%s%s", specs, i ? " " : "", name, PICK(state, prefixes));
    }
    return specs;
}
