#include "bench/inputs.h"

#include "support/files.h"
#include "support/test.h"
#include "support/zips.h"

#include <stdio.h>
#include <unistd.h>

enum { FILES_A_FOLDER = 100, TEXT_BYTES = 64, PATH_BYTES = 4096 };

const char *numbered_path(size_t number) {
    static char path[TEXT_BYTES];
    snprintf(path, sizeof path, "files/set_%05zu/material_%07zu.tga", number / FILES_A_FOLDER,
             number);
    return path;
}

static const char *numbered_text(size_t number, size_t count, unsigned edition) {
    static char text[TEXT_BYTES];
    snprintf(text, sizeof text, "%zu.%u", number, number == count - 1 ? edition : 0);
    return text;
}

/* Returns a name to write the input under, or NULL if the input exists. */
static const char *begin(const char *path) {
    if (access(path, F_OK) == 0)
        return NULL;
    const char *partial = format("%s.partial", path);
    REQUIRE(shell("mkdir -p '%s' && rm -rf '%s'", built("bench-inputs"), partial).status == 0);
    return partial;
}

/* The sync keeps the disk's work out of the measurement that follows. */
static const char *finish(const char *partial, const char *path) {
    REQUIRE(rename(partial, path) == 0 && shell("sync -f '%s'", path).status == 0);
    return path;
}

const char *input_zip(size_t count, unsigned edition) {
    const char *path = built(format("bench-inputs/%zu-%u.zip", count, edition));
    const char *partial = begin(path);
    if (!partial)
        return path;
    zip_builder zip = {.zip64 = true};
    for (size_t i = 0; i < count; i++)
        zip_add_text(&zip, numbered_path(i), numbered_text(i, count, edition));
    zip_add_text(&zip, PING_PATH, PING_PATH);
    zip_write(&zip, partial);
    return finish(partial, path);
}

const char *input_pack(const char *name, void (*write_files)(void)) {
    const char *path = built(format("bench-inputs/%s", name));
    const char *partial = begin(path);
    if (!partial)
        return path;
    REQUIRE(shell("mkdir unpacked").status == 0 && chdir("unpacked") == 0);
    write_files();
    REQUIRE(chdir("..") == 0 &&
            shell("assetctl pack --level 3 '%s' unpacked && rm -r unpacked", partial).status == 0);
    return finish(partial, path);
}

static const char *folder_named(const char *name, size_t count, unsigned edition, bool empty) {
    const char *path = built(format("bench-inputs/%s", name));
    const char *partial = begin(path);
    if (!partial)
        return path;
    for (size_t i = 0; i < count; i++) {
        char file[PATH_BYTES];
        snprintf(file, sizeof file, "%s/%s", partial, numbered_path(i));
        write_text(file, empty ? "" : numbered_text(i, count, edition));
    }
    write_text(format("%s/" PING_PATH, partial), PING_PATH);
    return finish(partial, path);
}

const char *input_folder(size_t count, unsigned edition) {
    return folder_named(format("%zu-%u", count, edition), count, edition, false);
}

const char *input_empty_files(size_t count) {
    return folder_named(format("%zu-empty", count), count, 0, true);
}

const char *input_copy(const char *path, size_t number) {
    const char *copy = built(format("bench-inputs/copy-%zu-%s", number, basename(path)));
    const char *partial = begin(copy);
    if (!partial)
        return copy;
    REQUIRE(shell("cp --reflink=never '%s' '%s'", path, partial).status == 0);
    return finish(partial, copy);
}

void write_grid(const char *path, int columns, int rows, const char *needs) {
    buffer text = {0};
    buffer_printf(&text, "{\"version\": 1, \"cells\": {");
    for (int i = 0; i < columns * rows; i++) {
        int x = i % columns, y = i / columns;
        buffer_printf(&text,
                      "%s\"c%d\": {\"min\": [%d, %d], \"max\": [%d, %d], \"needs\": [\"%s\"]}",
                      i ? ",\n" : "", i, x, y, x + 1, y + 1, needs);
    }
    REQUIRE(buffer_printf(&text, "}}\n"));
    write_text(path, text.data);
    buffer_free(&text);
}
