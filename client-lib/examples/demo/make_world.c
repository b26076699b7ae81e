/* make-demo-world FOLDER < map.txt > cells.json
 *
 * Cuts the map into cells, writes their assets into FOLDER, and prints their manifest. On the map,
 * `A` is a camp and `$` is a chest. */
#include "content.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char map[MAP_ROWS][MAP_COLUMNS + 8];

static void read_map(void) {
    for (int row = 0; row < MAP_ROWS; row++)
        if (!fgets(map[row], sizeof map[row], stdin) || strcspn(map[row], "\r\n") != MAP_COLUMNS)
            errx(1, "line %d of the map needs %d characters", row + 1, MAP_COLUMNS);
}

static void make_folder(const char *path) {
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        err(1, "%s", path);
}

static void write_asset(const char *path, const char tiles[CELL_TILES]) {
    static char bytes[LAND_BYTES];
    memcpy(bytes, tiles, CELL_TILES);
    content_fill(path, bytes);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, content_size_bytes(path), 1, file) != 1 || fclose(file) != 0)
        err(1, "%s", path);
}

/* Prints the object that stands here, if one does, and gives the ground under it. */
static char place_object(int column, int row) {
    char tile = map[row][column];
    const char *prefab = tile == 'A' ? "camp" : tile == '$' ? "chest" : NULL;
    if (!prefab)
        return tile;
    printf(",\n    {\"id\": \"%s-%d-%d\", \"prefab\": \"%s\", \"at\": [%d.5, %d]}", prefab, column,
           row, prefab, column, row * ROW_UNITS + 1);
    return '.';
}

static void write_cell(int across, int down) {
    int column = across * CELL_COLUMNS, row = down * CELL_ROWS, x = column, y = row * ROW_UNITS;
    char path[32], tiles[CELL_TILES];
    snprintf(path, sizeof path, "land/%d-%d", across, down);
    printf("  \"%d-%d\": {\"min\": [%d, %d], \"max\": [%d, %d], \"objects\": [\n", across, down, x,
           y, x + CELL_UNITS, y + CELL_UNITS);
    printf("    {\"id\": \"land\", \"at\": [%d, %d],"
           " \"components\": {\"land\": {\"ground\": {\"asset\": \"%s\"}}}}",
           x, y, path);
    for (int i = 0; i < CELL_TILES; i++)
        tiles[i] = place_object(column + i % CELL_COLUMNS, row + i / CELL_COLUMNS);
    printf("]}");
    write_asset(path, tiles);
}

int main(int argc, char **argv) {
    static const char *const models[] = {"models/player", "models/orc", "models/camp",
                                         "models/chest"};
    if (argc != 2)
        errx(2, "usage: make-demo-world FOLDER < map.txt > cells.json");
    read_map();
    make_folder(argv[1]);
    if (chdir(argv[1]) != 0)
        err(1, "%s", argv[1]);
    make_folder("land");
    make_folder("models");
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        write_asset(models[i], (char[CELL_TILES]){0});

    printf("{\"version\": 1, \"cells\": {");
    for (int i = 0; i < CELLS_ACROSS * CELLS_DOWN; i++) {
        printf(i ? ",\n" : "\n");
        write_cell(i / CELLS_DOWN, i % CELLS_DOWN);
    }
    printf("\n}}\n");
    if (fflush(stdout) != 0)
        err(1, "cannot write the manifest");
    return 0;
}
