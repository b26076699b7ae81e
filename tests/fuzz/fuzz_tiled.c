/* The first byte picks a file of a whole Tiled project, and the rest takes its place. */
#include "base/array.h"
#include "support/files.h"
#include "support/manifests.h"
#include "support/maps.h"

#include <string.h>

static struct {
    const char *file, *loaded, *original;
} parts[] = {
    {"content/maps/camp.tmx", "content/maps/camp.tmx", NULL},
    {"content/maps/camp.tmj", "content/maps/camp.tmj", NULL},
    {"content/art/units.tsx", "content/maps/camp.tmx", NULL},
    {"content/art/grunt.tj", "content/maps/camp.tmx", NULL},
    {"content/game.tiled-project", "content/maps/camp.tmj", NULL},
    {"content/types.xml", "content/maps/camp.tmx", NULL},
    {"content/all.world", "all.world", NULL},
    {"content/tiles.tmx", "content/tiles.tmx", NULL},
    {"content/maps/propertytypes.json", "content/maps/camp.tmx", NULL},
};

static loaded base;

/* The project's own files are the seeds, and go into the corpus, which is the first operand. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *corpus = NULL;
    for (int i = 1; i < *argc && !corpus; i++)
        if (*(*argv)[i] == '/' && strstr((*argv)[i], "/corpus/"))
            corpus = (*argv)[i];
    enter_scratch();
    write_maps();
    write_json("content/1_2.tmx",
               "<map orientation='hexagonal' staggeraxis='x' tilewidth='8' tileheight='8'><layer>"
               "<data><chunk x='-1' y='0' width='2' height='2'/></data></layer></map>");
    write_json("content/all.world",
               "{'maps': [{'fileName': 'maps/camp.tmx', 'x': 1, 'y': 2}],"
               "'patterns': [{'regexp': '(\\\\d+)_(\\\\d+)', 'multiplierX': 8, 'offsetY': 1}]}");
    write_json(
        "content/tiles.tmx",
        "<map orientation='oblique' skewx='2' tilewidth='8' tileheight='8'><properties>"
        "<property name='a' type='list'><item type='object' value='1'/></property></properties>"
        "<tileset firstgid='1' tilewidth='2' tileheight='2'><image source='art/tree.png' "
        "width='4' height='4'/><tile id='1'><animation><frame tileid='0' duration='9'/>"
        "</animation></tile></tileset><group tintcolor='#102030'><layer width='1' height='1'>"
        "<data encoding='base64' compression='zlib'>eJxjZGBgAAAACAAC</data></layer></group>"
        "<layer width='1' height='1'><data encoding='base64' compression='zstd'>"
        "KLUv/SAEIQAAAQAAAA==</data></layer><layer><data><chunk width='1' height='1'><tile "
        "gid='2'/></chunk></data></layer></map>");
    write_json(
        "content/maps/propertytypes.json",
        "[{'name': 'ghost', 'useAs': ['object'], 'members': [{'name': 'a', 'value': [1]}]}]");
    base = manifests_load("prefabs.json", false);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i].original = read_file(parts[i].file, NULL);
        char pick = (char)(i + COUNT_OF(parts));
        if (corpus)
            write_text(format("%s/seed-%zu", corpus, i), format("%c%s", pick, parts[i].original));
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes) {
    if (size_bytes == 0)
        return 0;
    size_t pick = bytes[0] % COUNT_OF(parts);
    write_file(parts[pick].file, bytes + 1, size_bytes - 1);
    manifests_try(base.catalog, (const char *[]){parts[pick].loaded, "prefabs.json"}, 2);
    write_text(parts[pick].file, parts[pick].original);
    return 0;
}
