#include "support/maps.h"

#include "base/array.h"
#include "support/files.h"
#include "support/manifests.h"

static const char PROJECT[] =
    "{'objectTypesFile': 'types.xml', 'propertyTypes': [\n"
    " {'name': 'Mood', 'type': 'enum', 'values': ['calm']},\n"
    " {'name': 'Vec', 'type': 'class', 'members': [{'name': 'x', 'type': 'float', 'value': 0},\n"
    "                                              {'name': 'y', 'type': 'float', 'value': 9}]},\n"
    " {'name': 'Body', 'type': 'class', 'members': [\n"
    "  {'name': 'mass', 'type': 'float', 'value': 1},\n"
    "  {'name': 'on', 'type': 'object', 'value': 0},\n"
    "  {'name': 'thud', 'type': 'file', 'value': 'art/thud.wav'},\n"
    "  {'name': 'speed', 'type': 'class', 'propertyType': 'Vec', 'value': {'x': 7}}]}]}\n";

static const char TYPES[] =
    "<objecttypes><objecttype name='orc'>\n"
    " <property name='a' default='class'/><property name='b' default='class'/>\n"
    " <property name='c' default='class'/><property name='d' default='class'/>\n"
    " <property name='voice.cry' type='file' default=''/>\n"
    "</objecttype></objecttypes>\n";

static const char TILESET[] =
    "<tileset name='units' tilewidth='16' tileheight='24' tilecount='4' columns='4'>\n"
    " <image source='units.png'/>\n"
    " <tile id='2' class='orc'><properties>\n"
    "  <property name='a' value='tile'/><property name='b' value='tile'/>\n"
    "  <property name='c' value='tile'/></properties>\n"
    "  <objectgroup><object id='1' width='3'/></objectgroup></tile>\n"
    "</tileset>\n";

static const char TEMPLATE[] =
    "{'type': 'template', 'tileset': {'firstgid': 1, 'source': 'units.tsx'},\n"
    " 'object': {'name': 'grunt', 'gid': 2147483651, 'rotation': 90, 'properties': [\n"
    "  {'name': 'a', 'type': 'string', 'value': 'template'},\n"
    "  {'name': 'b', 'type': 'string', 'value': 'template'}]}}\n";

static const char XML_MAP[] =
    "<?xml version='1.0' encoding='UTF-8'?>\n"
    "<map orientation='orthogonal' width='4' height='3' tilewidth='16' tileheight='8'>\n"
    " <tileset firstgid='1' name='props' objectalignment='center'>\n"
    "  <tile id='5'><image width='10' height='20' source='..\\art\\tree.png'/></tile></tileset>\n"
    " <tileset firstgid='10' source='../art/units.tsx'/>\n"
    " <layer name='ground' width='3' height='1'><data encoding='csv'>6,0,11</data></layer>\n"
    " <imagelayer name='sky'><image source='../art/ciél.png'/></imagelayer>\n"
    " <group name='outer' offsetx='100' offsety='200'>\n"
    "  <objectgroup name='units' offsetx='10' offsety='20.5'>\n"
    "   <object id='1' template='../art/grunt.tj' x='1' y='2'><properties>\n"
    "    <property name='a' value='object'/>\n"
    "    <property name='health.points' type='int' value='50'/></properties></object>\n"
    "   <object id='2' gid='6' x='0.1' y='0'/>\n"
    "  </objectgroup></group>\n"
    " <objectgroup name='notes' visible='0'>\n"
    "  <object id='3' name='fée' type='ghost' width='4' height='5'><ellipse/><properties>\n"
    "   <property name='body' type='class' propertytype='Body'><properties>\n"
    "    <property name='mass' type='float' value='2'/>\n"
    "    <property name='on' type='object' value='1'/></properties></property>\n"
    "   <property name='lit' type='bool' value='true'/>\n"
    "   <property name='memo' type='file' value='unwritten.lua'/>\n"
    "   <property name='poem'>one\ntwo</property>\n"
    "   <property name='tint' type='color' value='#ff102030'/></properties></object>\n"
    "  <object id='4'><polygon points='0,0 1.5,-2 3,4'/></object>\n"
    "  <object id='5'><text wrap='1'>a &amp; b</text></object>\n"
    "  <object><point/></object>\n"
    " </objectgroup>\n"
    "</map>\n";

static const char JSON_MAP[] =
    "{'type': 'map', 'orientation': 'orthogonal', 'width': 4, 'height': 3, 'tilewidth': 16,\n"
    " 'tileheight': 8, 'tilesets': [\n"
    "  {'firstgid': 1, 'name': 'props', 'objectalignment': 'center', 'tiles': [\n"
    "   {'id': 5, 'image': '../art/tree.png', 'imagewidth': 10, 'imageheight': 20}]},\n"
    "  {'firstgid': 10, 'source': '../art/units.tsx'}],\n"
    " 'layers': [\n"
    "  {'name': 'ground', 'width': 3, 'height': 1, 'data': [6, 0, 11]},\n"
    "  {'name': 'sky', 'image': '../art/ciél.png'},\n"
    "  {'name': 'outer', 'offsetx': 100, 'offsety': 200, 'layers': [\n"
    "   {'name': 'units', 'offsetx': 10, 'offsety': 20.5, 'objects': [\n"
    "    {'id': 1, 'template': '../art/grunt.tj', 'x': 1, 'y': 2, 'properties': [\n"
    "     {'name': 'a', 'type': 'string', 'value': 'object'},\n"
    "     {'name': 'health.points', 'type': 'int', 'value': 50}]},\n"
    "    {'id': 2, 'gid': 6, 'x': 0.1, 'y': 0}]}]},\n"
    "  {'name': 'notes', 'visible': false, 'objects': [\n"
    "   {'id': 3, 'name': 'fée', 'class': 'ghost', 'width': 4, 'height': 5, 'ellipse': true,\n"
    "    'properties': [\n"
    "     {'name': 'body', 'type': 'class', 'propertytype': 'Body',\n"
    "      'value': {'mass': 2, 'on': 1}},\n"
    "     {'name': 'lit', 'type': 'bool', 'value': true},\n"
    "     {'name': 'memo', 'type': 'file', 'value': 'unwritten.lua'},\n"
    "     {'name': 'poem', 'type': 'string', 'value': 'one\\ntwo'},\n"
    "     {'name': 'tint', 'type': 'color', 'value': '#ff102030'}]},\n"
    "   {'id': 4, 'polygon': [{'x': 0, 'y': 0}, {'x': 1.5, 'y': -2}, {'x': 3, 'y': 4}]},\n"
    "   {'id': 5, 'text': {'text': 'a & b'}}, {'point': true}]}]}\n";

void write_maps(void) {
    static const char *const art[] = {"units.png", "tree.png", "ciél.png", "thud.wav", "orc.md3"};
    for (size_t i = 0; i < COUNT_OF(art); i++)
        write_text(format("content/art/%s", art[i]), art[i]);
    write_json("content/game.tiled-project", PROJECT);
    write_json("content/types.xml", TYPES);
    write_json("content/art/units.tsx", TILESET);
    write_json("content/art/grunt.tj", TEMPLATE);
    write_json("content/maps/camp.tmx", XML_MAP);
    write_json("content/maps/camp.tmj", JSON_MAP);
    write_json("prefabs.json", "{'version': 1, 'prefabs': {'orc': {'needs': ['art/orc.md3'],"
                               "'components': {'health': {'points': 10, 'most': 60}}}}}");
}

loaded load_map(const char *file, const char *text) {
    write_json(file, text);
    return manifests_load(file, false);
}

const char *cell_bounds(const loaded *loaded, size_t index) {
    manifests_check(loaded);
    const manifest_cell *cell = &loaded->manifest->cells[index];
    return format("%s %g,%g %g,%g", cell->name, cell->min[0], cell->min[1], cell->max[0],
                  cell->max[1]);
}
