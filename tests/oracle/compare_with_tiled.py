"""Usage: compare_with_tiled.py BUILD FOLDER

Fetches the example maps of Debian's tiled package into FOLDER. Tiled exports each with templates,
types and properties resolved, and every object must agree with `assetctl import`. So must the
import of Tiled's own JSON copy of the map, and the size of the map as Tiled draws it. compare_tiles.py
does the same for tile layers, and for where tile objects are drawn.
"""

import json
import math
import os
import shutil
import struct
import sys
from collections import Counter
from pathlib import Path

from compare_tiles import compare_drawn_objects, compare_layers, encode_tiles, run, unproject

FLAGS = ["flip_x", "flip_y", "flip_diagonal", "rotate_120"]


def fetch_examples(folder):
    """The package is unpacked here, as a system may be set to leave /usr/share/doc out."""
    folder.mkdir(parents=True, exist_ok=True)
    if not list(folder.glob("tiled_*.deb")):
        run("apt-get", "download", "tiled", cwd=folder)
    shutil.rmtree(folder / "package", ignore_errors=True)
    run("dpkg-deb", "-x", max(folder.glob("tiled_*.deb")), folder / "package")
    examples = folder / "package/usr/share/doc/tiled/examples"
    run("gunzip", "-r", examples)
    return examples


def point_tiled_at(examples, folder):
    """Tiled 1.8 exports without a project, and looks for object types among its own settings."""
    for name in ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"]:
        os.environ[name] = str(folder / "home")
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    (folder / "home/tiled").mkdir(parents=True, exist_ok=True)
    shutil.copy(examples / "objecttypes.xml", folder / "home/tiled")


def write_own_maps(examples):
    """The examples have few groups, chunks, offsets, encodings, or changes to a template."""
    ids = [(1 + i * 7 % 48) | (i % 8) << 29 for i in range(256)]
    template = 'template="sticker-knight/map/templates/block.tx"'
    for kind, axis, encoding in [("orthogonal", "y", "zstd"), ("isometric", "y", "gzip"),
                                 ("staggered", "x", "zlib"), ("staggered", "y", "base64"),
                                 ("hexagonal", "x", "csv"), ("hexagonal", "y", "xml")]:
        attributes, tiles = encode_tiles(ids, encoding)
        chunks = "".join(f'<chunk x="{x}" y="{y}" width="16" height="16">{tiles}</chunk>'
                         for x, y in [(-16, 0), (16, -32)])
        file = examples / f"own-{kind}-{axis}.tmx"
        file.write_text(f"""
            <map orientation="{kind}" staggeraxis="{axis}" staggerindex="odd" hexsidelength="8"
                 infinite="1" width="15" height="15" tilewidth="32" tileheight="20">
             <tileset firstgid="1" source="desert.tsx"/>
             <tileset firstgid="49" name="t" tilewidth="24" tileheight="16" tilecount="132"
                      objectalignment="right">
              <tileoffset x="20" y="-10"/><image source="tmw_desert_spacing.png"/></tileset>
             <layer name="ground"><data {attributes}>{chunks}</data></layer>
             <group name="g" visible="0"><objectgroup name="o" offsetx="32" offsety="6">
              <object id="1" {template} x="100" y="120" width="10"/>
              <object id="2" {template} name="n" type="Fixture" x="90" y="80" width="5" height="6"
                      rotation="7"/>
              <object id="3" gid="1073741827" x="70" y="90"/>
              <object id="4" width="9" height="9"><text>a\nb</text><properties>
               <property name="door.to" type="object" value="1"/>
               <property name="k" value="1"/><property name="k" value="2"/>
               <property name="map" type="file" value="desert.tmx"/></properties></object>
              <object id="5" gid="50" x="110" y="100"/>
              <object id="6" gid="2147483698" x="130" y="100" width="48" height="8" rotation="30"/>
             </objectgroup></group>
            </map>""")
        yield file


def expected_properties(item, map_file, root):
    result = {}
    for each in item.get("properties", []):
        value = each["value"]
        if each["type"] == "object":
            value = {"object": str(value) if value else None}
        if each["type"] == "file" and (map_file.parent / value).is_file():
            value = {"asset": os.path.relpath(map_file.parent / value, root)}
        result[each["name"]] = float(value) if each["type"] == "float" else value
    return result


def expected_object(item, layer, offset, hidden):
    marked = [key for key in ["ellipse", "point", "polygon", "polyline", "text"] if item.get(key)]
    gid = item.get("gid", 0)
    return {
        "name": item["name"],
        "class": item.get("type") or item.get("class", ""),
        "layer": layer["name"],
        "at": [item["x"] + offset[0], item["y"] + offset[1]],
        "shape": "tile" if gid else (marked + ["rectangle"])[0],
        "size": [item["width"], item["height"]],
        "rotation": item["rotation"],
        "points": [[p["x"], p["y"]] for p in item.get("polygon") or item.get("polyline", [])],
        "tile": gid & 0x0FFFFFFF,
        "tile_flags": [flag for bit, flag in enumerate(FLAGS) if gid & 0x80000000 >> bit],
        "text": item.get("text", {}).get("text", ""),
        "hidden": hidden or not item["visible"],
    }


def expected_objects(root, group, offset=(0, 0), hidden=False):
    for layer in group.get("layers", []):
        inner = (offset[0] + layer.get("offsetx", 0), offset[1] + layer.get("offsety", 0))
        inner_hidden = hidden or not layer["visible"]
        for item in layer.get("objects", []):
            yield item, expected_object(item, layer, unproject(root, inner), inner_hidden)
        yield from expected_objects(root, layer, inner, inner_hidden)


def same(ours, theirs):
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=1e-9)
    return ours == theirs


def compare_object(ours, expected, properties):
    absent = {"name": "", "class": "", "layer": "", "size": [0, 0], "rotation": 0, "points": [],
              "tile": 0, "tile_flags": [], "text": "", "hidden": False}
    ours = {**absent, **ours}
    if ours["shape"] == "tile":
        ours["points"] = []  # Tiled does not export it, so it is compared as it is drawn.
    wrong = [f"{key} is {ours[key]}, not {value}"
             for key, value in expected.items() if not same(ours[key], value)]
    found = dict(ours.get("properties", {}))
    for component, fields in ours.get("components", {}).items():
        found.update({f"{component}.{field}": value for field, value in fields.items()})
    if json.dumps(found, sort_keys=True) != json.dumps(properties, sort_keys=True):
        wrong.append(f"properties are {found}, not {properties}")
    return wrong


def drawn_size(map_file, folder):
    """The rasterizer adds a margin for an object layer's offset too, so those layers go first."""
    def prune(group):
        group["layers"] = [prune(layer) for layer in group.get("layers", []) if "objects" not in layer]
        return group

    map_file.write_text(json.dumps(prune(json.loads(map_file.read_text()))))
    run("tmxrasterizer", map_file, folder / "drawn.png")
    return list(struct.unpack(">II", (folder / "drawn.png").read_bytes()[16:24]))


def compare_map(build, map_file, root, folder, counts):
    def imported(file):
        cells = json.loads(run(build / "assetctl", "import", "--root", root, file))["cells"]
        return next(iter(cells.values()))

    cell = imported(map_file)
    copy = map_file.with_name("exported.tmj")
    run("tiled", "--export-map", "json", map_file, copy)
    wrong = [] if imported(copy)["objects"] == cell["objects"] else ["its JSON copy differs"]
    run("tiled", "--export-map", "--detach-templates", "--resolve-types-and-properties", "json",
        map_file, copy)
    exported = json.loads(copy.read_text())
    theirs = list(expected_objects(exported, exported))
    if [str(item["id"]) for item, _ in theirs] != [ours["id"] for ours in cell["objects"]]:
        return wrong + ["the ids differ"]
    for ours, (item, expected) in zip(cell["objects"], theirs):
        properties = expected_properties(item, map_file, root)
        wrong += [f"object {ours['id']}: {line}" for line in compare_object(ours, expected, properties)]
        counts["objects"] += 1
        counts["properties"] += len(properties)
    # An isometric map's bounds also hold the axes along which its objects are placed.
    if not (exported["infinite"] and exported["orientation"] == "isometric"):
        size, drawn = [b - a for a, b in zip(cell["min"], cell["max"])], drawn_size(copy, folder)
        wrong += [] if size == drawn else [f"its size is {size}, not {drawn}"]
        counts["sizes"] += 1
    run("tiled", "--export-map", "--detach-templates", "--embed-tilesets", "json", map_file, copy)
    return (wrong + compare_layers(build, map_file, copy, root, folder, counts) +
            compare_drawn_objects(cell["objects"], copy, folder, counts))


def compare_maps(title, maps, build, examples, folder):
    counts = Counter()
    agreed = 0
    for map_file in maps:
        try:
            wrong = compare_map(build, map_file, examples, folder, counts)
        except RuntimeError as error:
            wrong = [str(error)]
        for line in wrong:
            print(f"{map_file.relative_to(examples)}: {line}")
        agreed += not wrong
    compared = ", ".join(f"{count} {what}" for what, count in counts.items())
    print(f"{agreed} of {len(maps)} {title} agree with Tiled; compared {compared}")
    return 0 < agreed == len(maps)


def main(build, folder):
    examples = fetch_examples(folder)
    point_tiled_at(examples, folder)
    maps = sorted(file for file in examples.rglob("*") if file.suffix in (".tmx", ".tmj", ".json"))
    results = [compare_maps("example maps", maps, build, examples, folder),
               compare_maps("own maps", list(write_own_maps(examples)), build, examples, folder)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
