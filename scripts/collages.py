"""Makes a multi-label data set: collages of one to three photos, tagged with their classes."""

import argparse
import csv
import random
from pathlib import Path

from PIL import Image, ImageOps

TILE = 160


def collage(photos: list[Path], draw: random.Random) -> Image.Image:
    picture = Image.new("RGB", (2 * TILE, 2 * TILE), "grey")
    for photo, place in zip(photos, draw.sample(range(4), len(photos)), strict=True):
        tile = ImageOps.fit(Image.open(photo).convert("RGB"), (TILE, TILE))
        picture.paste(tile, (place % 2 * TILE, place // 2 * TILE))
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="holds <split>/<class>/<photo>")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    # A split has as many collages as photos, and only its own photos.
    for split in sorted(path for path in arguments.source.glob("[!.]*") if path.is_dir()):
        draw = random.Random(split.name)
        photos = sorted(split.glob("*/*.jpg"))
        (arguments.out / split.name).mkdir(parents=True)
        rows = [("path", "tags")]
        for number in range(len(photos)):
            chosen = draw.sample(photos, draw.randint(1, 3))
            path = f"{split.name}/{number}.jpg"
            collage(chosen, draw).save(arguments.out / path, quality=90)
            rows.append((path, "|".join(sorted({photo.parent.name for photo in chosen}))))
        with open(arguments.out / f"{split.name}.csv", "w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main()
