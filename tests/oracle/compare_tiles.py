"""Compares what a game gets from a real daemon with Tiled's tiles, and with what Tiled draws."""

import base64
import gzip
import json
import math
import struct
import subprocess
import time
import zlib

from PIL import Image, ImageChops

FLIP_X, FLIP_Y, FLIP_DIAGONAL, ID_MASK = 0x80000000, 0x40000000, 0x20000000, 0x0FFFFFFF


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def zstd(data, *options):
    return subprocess.run(["zstd", "-c", *options], input=data, capture_output=True, check=True).stdout


def encode_tiles(ids, encoding):
    """Returns the attributes of a <data> element, and its content."""
    if encoding == "xml":
        return "", "".join(f'<tile gid="{id}"/>' for id in ids)
    if encoding == "csv":
        return 'encoding="csv"', ",".join(map(str, ids))
    compress = {"base64": bytes, "zlib": zlib.compress, "gzip": gzip.compress, "zstd": zstd}[encoding]
    text = base64.b64encode(compress(struct.pack(f"<{len(ids)}I", *ids))).decode()
    return 'encoding="base64"' + ("" if encoding == "base64" else f' compression="{encoding}"'), text


def decode_tiles(data, compression):
    if isinstance(data, list):
        return data
    expand = {"": bytes, "zlib": zlib.decompress, "gzip": gzip.decompress,
              "zstd": lambda packed: zstd(packed, "-d")}[compression]
    return [id for id, in struct.iter_unpack("<I", expand(base64.b64decode(data)))]


def all_layers(group):
    for layer in group.get("layers", []):
        yield layer
        yield from all_layers(layer)


def walk(build, map_file, root, folder):
    socket = folder / "socket"
    socket.unlink(missing_ok=True)
    with subprocess.Popen([build / "assetd", "--socket", socket, "--mount", root, "--manifest", map_file,
                           "--set", "cache.size=off"],
                          stderr=subprocess.DEVNULL) as daemon:
        try:
            while not socket.exists() and daemon.poll() is None:
                time.sleep(0.01)
            events = run(build / "assetctl", "--socket", socket, "walk", "--tilemaps", "--radius", 1e6, "0,0")
        finally:
            daemon.terminate()
    return json.loads(events.splitlines()[0])["tilemap"]


def placed_tiles(chunks, first_ids):
    """By column and row: the tileset, the index in it, and the flags. Tiled's export may number
    the tilesets anew."""
    result = {}
    for (left, top), width, ids in chunks:
        for i, id in enumerate(ids):
            if id & ID_MASK:
                tileset = sum(first <= id & ID_MASK for first in first_ids) - 1
                result[left + i % width, top + i // width] = (
                    tileset, (id & ID_MASK) - first_ids[tileset], id & ~ID_MASK)
    return result


def our_tiles(tilemap, layer):
    return placed_tiles([(chunk["at"], chunk["size"][0], chunk["tiles"]) for chunk in layer["chunks"]],
                        [tileset["first_id"] for tileset in tilemap["tilesets"]])


def their_tiles(exported, layer):
    chunks = [((chunk["x"], chunk["y"]), chunk["width"],
               decode_tiles(chunk["data"], layer.get("compression", "")))
              for chunk in layer.get("chunks", [layer] if "data" in layer else [])]
    return placed_tiles(chunks, [tileset["firstgid"] for tileset in exported["tilesets"]])


def rasterize(exported, file, folder):
    file.write_text(json.dumps(exported))
    run("tmxrasterizer", "--no-smoothing", file, folder / "drawn.png")
    return Image.open(folder / "drawn.png").convert("RGBA")


def cut_tile(tile, flags, root):
    image = Image.open(root / tile["image"]["path"]).convert("RGBA")
    (left, top), (width, height) = tile["at"], tile["size"]
    image = image.crop((left, top, left + width, top + height))
    key = bytes.fromhex(tile["image"]["transparent_color"][1:])
    image.putdata([(0, 0, 0, 0) if key[0] and pixel[:3] == tuple(key[1:]) else pixel
                   for pixel in image.getdata()])
    for flag, turn in [(FLIP_DIAGONAL, Image.TRANSPOSE), (FLIP_X, Image.FLIP_LEFT_RIGHT),
                       (FLIP_Y, Image.FLIP_TOP_BOTTOM)]:
        image = image.transpose(turn) if flags & flag else image
    return image


def draw_layer(tilemap, tiles, size, root):
    """An orthogonal layer, from nothing but what a game is given."""
    canvas, cut = Image.new("RGBA", size), {}
    first = [min(place[axis] for place in tiles) if tilemap["infinite"] else 0 for axis in (0, 1)]
    for (column, row), (number, index, flags) in sorted(tiles.items(), key=lambda item: item[0][::-1]):
        tileset = tilemap["tilesets"][number]
        id = tileset["first_id"] + index
        if (id, flags) not in cut:
            cut[id, flags] = cut_tile(tilemap["tiles"][str(id)], flags, root)
        image = cut[id, flags]
        x = (column - first[0]) * tilemap["tile_size"][0] + tileset["offset"][0]
        y = (row - first[1] + 1) * tilemap["tile_size"][1] + tileset["offset"][1] - image.height
        canvas.alpha_composite(image, (max(x, 0), max(y, 0)), (max(-x, 0), max(-y, 0)))
    return canvas


def differs(ours, theirs):
    """On grey, and but for the rounding of blended pixels."""
    grey = Image.new("RGBA", theirs.size, "grey")
    difference = ImageChops.difference(*(Image.alpha_composite(grey, each) for each in (ours, theirs)))
    return max(high for _, high in difference.getextrema()) > 2


def compare_layers(build, map_file, copy, root, folder, counts):
    """`copy` is Tiled's export of the map, with its tilesets embedded."""
    tilemap, exported = walk(build, map_file, root, folder), json.loads(copy.read_text())
    layers = list(all_layers(exported))
    if [layer["name"] for layer in layers] != [layer["name"] for layer in tilemap["layers"]]:
        return ["the layers differ"]
    wrong = []
    for ours, theirs in zip(tilemap["layers"], layers):
        tiles = our_tiles(tilemap, ours)
        counts["tiles"] += len(tiles)
        if tiles != their_tiles(exported, theirs):
            wrong.append(f"layer {ours['name']}: the tiles differ")
        elif tiles and tilemap["orientation"] == "orthogonal":
            alone = {**theirs, "visible": True, "opacity": 1, "offsetx": 0, "offsety": 0}
            drawn = rasterize({**exported, "layers": [alone]}, copy.with_name("alone.tmj"), folder)
            counts["drawn layers"] += 1
            if differs(draw_layer(tilemap, tiles, drawn.size, root), drawn):
                wrong.append(f"layer {ours['name']}: its pixels differ")
    return wrong


def project(exported, at):
    if exported["orientation"] != "isometric":
        return at
    width, height = exported["tilewidth"], exported["tileheight"]
    return (at[0] - at[1]) * width / height / 2 + exported["height"] * width / 2, (at[0] + at[1]) / 2


def unproject(exported, offset):
    if exported["orientation"] != "isometric":
        return offset
    across = offset[0] * exported["tileheight"] / exported["tilewidth"]
    return offset[1] + across, offset[1] - across


def our_corners(exported, ours):
    x, y = project(exported, ours["at"])
    (left, top), (width, height) = ours["points"][0], ours["size"]
    turn = math.radians(ours.get("rotation", 0))
    return [(x + a * math.cos(turn) - b * math.sin(turn), y + a * math.sin(turn) + b * math.cos(turn))
            for a in (left, left + width) for b in (top, top + height)]


def make_solid(exported, beside, folder):
    """Gives each tileset opaque images, so that what is drawn shows a tile's edges."""
    for tileset in exported["tilesets"]:
        tileset.pop("transparentcolor", None)
        for owner in (each for each in [tileset, *tileset.get("tiles", [])] if "image" in each):
            size = Image.open(beside / owner["image"]).size
            owner["image"] = str(folder / f"solid-{size[0]}x{size[1]}.png")
            Image.new("RGB", size, "white").save(owner["image"])


def objects_alone(group, offset=(0, 0)):
    """A layer for each object, with the offsets of its groups."""
    for layer in group.get("layers", []):
        inner = (offset[0] + layer.get("offsetx", 0), offset[1] + layer.get("offsety", 0))
        for item in layer.get("objects", []):
            yield {"type": "objectgroup", "visible": True, "opacity": 1, "offsetx": inner[0],
                   "offsety": inner[1], "objects": [{**item, "visible": True}]}
        yield from objects_alone(layer, inner)


def compare_drawn_objects(objects, copy, folder, counts):
    """Tiled draws each tile object alone. An empty layer with an offset widens the canvas on that
    side, so that an object which sticks out of the map is drawn whole."""
    exported = {**json.loads(copy.read_text()), "infinite": False}
    make_solid(exported, copy.parent, folder)
    wrong = []
    for ours, layer in zip(objects, objects_alone(exported)):
        if ours["shape"] != "tile":
            continue
        xs, ys = zip(*our_corners(exported, ours))
        before = [math.ceil(max(0, -min(xs), -layer["offsetx"])) + 8,
                  math.ceil(max(0, -min(ys), -layer["offsety"])) + 8]
        after = [max(0, math.ceil(max(xs)) - exported["width"] * exported["tilewidth"] // 2) + 8,
                 max(0, math.ceil(max(ys)) - exported["height"] * exported["tileheight"] // 2) + 8]
        margins = [{**layer, "objects": [], "offsetx": x, "offsety": y}
                   for x, y in [(-before[0], -before[1]), after]]
        image = rasterize({**exported, "layers": margins + [layer]}, copy.with_name("alone.tmj"), folder)
        box = image.getchannel("A").getbbox() or [math.inf] * 4
        drawn = [edge - before[i % 2] for i, edge in enumerate(box)]
        expected = [min(xs), min(ys), max(xs), max(ys)]
        counts["drawn objects"] += 1
        if any(abs(a - b) > 1 for a, b in zip(drawn, expected)):
            wrong.append(f"object {ours['id']}: Tiled draws it at {drawn}, not {expected}")
    return wrong
