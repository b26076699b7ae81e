"""make_island.py FOLDER: paints the walker's tiles, and lays out its world as Tiled saves one."""

import json
import math
import random
import struct
import sys
import zlib
from pathlib import Path

TILE, MAP_COLUMNS, MAP_ROWS = 16, 20, 15
MAPS_ACROSS, MAPS_DOWN = range(-2, 6), range(-3, 3)
PROP_WIDTH, PROP_HEIGHT = 48, 56
SHADOW = (20, 40, 50, 70)
dice = random.Random(7)


class Image:
    def __init__(self, width, height):
        self.rows = [[(0, 0, 0, 0)] * width for _ in range(height)]
        self.width, self.height, self.left = width, height, 0

    def box(self, x, y, width, height, colour):
        for row in self.rows[y : y + height]:
            row[self.left + x : self.left + x + width] = [(*colour, 255)[:4]] * width

    def oval(self, x, y, across, down, colour):
        for dy in range(-down, down + 1):
            half = round(across * math.sqrt(1 - (dy / (down + 0.5)) ** 2))
            self.box(x - half, y + dy, 2 * half, 1, colour)

    def save(self, path):
        def chunk(body):
            return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

        pixels = b"".join(b"\0" + bytes(part for dot in row for part in dot) for row in self.rows)
        header = b"IHDR" + struct.pack(">II5B", self.width, self.height, 8, 6, 0, 0, 0)
        chunks = header, b"IDAT" + zlib.compress(pixels), b"IEND"
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


# The ground


def height(x, y):
    """Of the corner at x, y, in tiles. The sea is below 0."""
    dome = 1 - ((x - 40) / 58) ** 2 - (y / 30) ** 2
    bay = 1.25 * math.exp(-(((x - 64) / 13) ** 2) - ((y - 13) / 9) ** 2)
    return dome - bay + 0.07 * math.sin(x / 3.1 + y / 4.3) + 0.06 * math.sin(y / 2.3 - x / 5.7)


def off_road(x, y):
    return abs(y + 3 * math.sin(x / 9) ** 2 + x / 40)


def is_wood(x, y):
    thick = math.sin(x / 6 + 0.4) + math.sin(y / 4 - x / 11) + off_road(x, y) / 6
    return height(x, y) > 0.45 and off_road(x, y) > 3 and thick > 0.9


# From the bottom up: a layer's name, where it lies, and the colours of its body, specks and rim.
TERRAINS = [
    ("sea", lambda x, y: True, (43, 108, 168), (66, 134, 190), (43, 108, 168)),
    ("shoal", lambda x, y: height(x, y) > -0.1, (70, 160, 200), (120, 196, 222), (56, 134, 184)),
    ("sand", lambda x, y: height(x, y) > 0.1, (236, 214, 156), (218, 192, 134), (232, 246, 246)),
    ("grass", lambda x, y: height(x, y) > 0.32, (124, 188, 92), (148, 204, 104), (88, 150, 78)),
    ("wood", is_wood, (92, 162, 84), (76, 144, 78), (108, 176, 88)),
    ("road", lambda x, y: off_road(x, y) < 0.95 and height(x, y) > 0.4,
     (204, 168, 116), (182, 146, 100), (160, 150, 88)),
]
LOOKS = 3


def paint_ground():
    """A row for each look of each terrain, and a column for each set of corners that it covers."""
    image = Image(16 * TILE, len(TERRAINS) * LOOKS * TILE)
    for row in range(len(TERRAINS) * LOOKS):
        body, speck, rim = TERRAINS[row // LOOKS][2:]
        for corners in range(1, 16):
            specks = {(dice.randrange(7), dice.randrange(TILE)) for _ in range(row % LOOKS * 2)}
            for x, y in ((x, y) for x in range(TILE) for y in range(TILE)):
                u, v = (x + 0.5) / TILE, (y + 0.5) / TILE
                weights = (1 - u) * (1 - v), u * (1 - v), (1 - u) * v, u * v
                cover = sum(weight for i, weight in enumerate(weights) if corners >> i & 1)
                cover += 0.05 * math.sin(u * 2 * math.tau) * math.cos(v * math.tau)
                if cover > 0.42:
                    colour = rim if cover < 0.54 else speck if (x // 2, y) in specks else body
                    image.box(corners * TILE + x, row * TILE + y, 1, 1, colour)
    return image


def ground_tile(terrain, x, y):
    covers = TERRAINS[terrain][1]
    corners = sum(covers(x + i % 2, y + i // 2) << i for i in range(4))
    return corners and 1 + (terrain * LOOKS + dice.randrange(LOOKS)) * 16 + corners


# What stands on it


def paint_tree(image, dark, middle, light):
    image.oval(26, 51, 13, 4, SHADOW)
    image.box(22, 38, 5, 14, (112, 76, 54))
    image.box(25, 38, 2, 14, (84, 56, 46))
    for shrink, colour in enumerate((dark, middle, light)):
        for x, y, radius in (16, 33, 9), (32, 33, 9), (24, 23, 11), (24, 33, 9):
            size = radius - shrink * shrink - shrink // 2 - (shrink > 0)
            image.oval(x - shrink, y - 2 * shrink, size, size - 1, colour)


def paint_pine(image):
    image.oval(26, 51, 11, 3, SHADOW)
    image.box(22, 44, 4, 8, (96, 64, 50))
    for top, spread in (28, 13), (19, 10), (10, 7):
        for dy in range(18):
            half = 1 + spread * dy // 17
            image.box(24 - half, top + dy, 2 * half, 1, (30, 92, 76))
            image.box(24 - half, top + dy, half * (dy < 16), 1, (48, 122, 86))


def paint_house(image, roof, tiles):
    image.box(8, 50, 39, 5, SHADOW)
    image.box(6, 32, 36, 20, (242, 228, 198))
    image.box(6, 32, 36, 3, (196, 176, 152))
    image.box(6, 50, 36, 2, (150, 140, 136))
    image.box(20, 39, 8, 13, (120, 76, 52))
    for x in 9, 32:
        image.box(x, 38, 7, 7, (120, 76, 52))
        image.box(x + 1, 39, 5, 5, (150, 208, 232))
    for dy in range(19):
        image.box(9 - dy // 3, 14 + dy, 30 + dy // 3 * 2, 1, tiles if dy % 4 == 2 else roof)
    image.box(31, 9, 5, 9, (140, 130, 130))


def paint_rock(image):
    image.oval(25, 52, 8, 2, SHADOW)
    image.oval(24, 49, 6, 4, (118, 122, 138))
    image.oval(23, 47, 4, 2, (170, 174, 184))


def paint_flowers(image):
    white, yellow, pink = (255, 250, 240), (250, 214, 84), (244, 140, 164)
    for x, y, colour in (17, 47, white), (24, 51, yellow), (29, 45, pink):
        image.box(x, y + 2, 1, 2, (64, 132, 70))
        image.box(x - 1, y, 3, 2, colour)


PROPS = {
    "oak": lambda image: paint_tree(image, (40, 104, 66), (62, 140, 72), (104, 176, 82)),
    "maple": lambda image: paint_tree(image, (168, 82, 48), (214, 126, 52), (240, 176, 76)),
    "pine": paint_pine,
    "cottage": lambda image: paint_house(image, (198, 82, 66), (160, 60, 58)),
    "inn": lambda image: paint_house(image, (82, 108, 160), (62, 82, 130)),
    "rock": paint_rock,
    "flowers": paint_flowers,
}


def paint_props():
    image = Image(PROP_WIDTH * len(PROPS), PROP_HEIGHT)
    for paint in PROPS.values():
        paint(image)
        image.left += PROP_WIDTH
    return image


def paint_hero():
    image = Image(16, 24)
    image.oval(8, 21, 6, 2, SHADOW)
    image.box(5, 18, 2, 4, (60, 46, 56))
    image.box(9, 18, 2, 4, (60, 46, 56))
    image.box(3, 11, 10, 7, (200, 48, 64))
    image.box(3, 15, 10, 1, (90, 50, 46))
    image.oval(8, 7, 4, 3, (250, 208, 168))
    image.box(7, 7, 1, 2, (40, 36, 56))
    image.box(10, 7, 1, 2, (40, 36, 56))
    image.box(5, 1, 6, 3, (54, 62, 112))
    image.box(2, 4, 12, 2, (40, 46, 90))
    return image


def prop_at(x, y):
    roll = dice.random()
    faces_road = 2 < off_road(x, y) <= 3 and off_road(x, y + 1) < off_road(x, y)
    if faces_road and x % 32 in (17, 21, 26, 30):
        return ("cottage", "inn")[x % 2] if height(x, y) > 0.45 else None
    if off_road(x, y) < 2 or height(x, y) < 0.18:
        return None
    if is_wood(x, y) and off_road(x, y) > 4.5 and roll < 0.24:
        return dice.choice(["oak", "oak", "pine", "pine", "pine", "maple"])
    return "rock" if roll > 0.988 else "flowers" if roll > 0.93 and height(x, y) > 0.42 else None


# The maps


def tileset(name, first_tile, image, width, height):
    columns = image.width // width
    return {"name": name, "firstgid": first_tile, "image": name + ".png", "columns": columns,
            "tilecount": columns * (image.height // height), "tilewidth": width,
            "tileheight": height, "imagewidth": image.width, "imageheight": image.height}


def lay_out_map(left, top, tilesets):
    spots = [(left + x, top + y) for y in range(MAP_ROWS) for x in range(MAP_COLUMNS)]
    size, shown = {"width": MAP_COLUMNS, "height": MAP_ROWS}, {"visible": True, "opacity": 1}
    layers = [{"type": "tilelayer", "name": terrain[0], **size, **shown,
               "data": [ground_tile(i, x, y) for x, y in spots]}
              for i, terrain in enumerate(TERRAINS)]
    objects = [{"id": i + 1, "type": kind, "gid": tilesets[1]["firstgid"] + list(PROPS).index(kind),
                "x": (x - left) * TILE - PROP_WIDTH // 2 + dice.randrange(-4, 5),
                "y": (y - top) * TILE + dice.randrange(8), "width": PROP_WIDTH,
                "height": PROP_HEIGHT, "visible": True}
               for i, (x, y) in enumerate(spots) if (kind := prop_at(x, y))]
    layers.append({"type": "objectgroup", "name": "props", **shown, "objects": objects})
    return {"type": "map", "version": "1.8", "orientation": "orthogonal", **size,
            "tilewidth": TILE, "tileheight": TILE, "tilesets": tilesets, "layers": layers}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    ground, props = paint_ground(), paint_props()
    for name, image in ("ground", ground), ("props", props), ("hero", paint_hero()):
        image.save(folder / f"{name}.png")
    tilesets = [tileset("ground", 1, ground, TILE, TILE)]
    tilesets.append(tileset("props", 1 + tilesets[0]["tilecount"], props, PROP_WIDTH, PROP_HEIGHT))
    maps = []
    for left, top in ((x * MAP_COLUMNS, y * MAP_ROWS) for x in MAPS_ACROSS for y in MAPS_DOWN):
        name = f"map_{left}_{top}.tmj"
        (folder / name).write_text(json.dumps(lay_out_map(left, top, tilesets)))
        maps.append({"fileName": name, "x": left * TILE, "y": top * TILE,
                     "width": MAP_COLUMNS * TILE, "height": MAP_ROWS * TILE})
    (folder / "island.world").write_text(json.dumps({"type": "world", "maps": maps}, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
