"""Flips labels and plants edited copies in a copy of a folder, and scores `check --deep` on it."""

import argparse
import csv
import random
import shutil
import subprocess
from pathlib import Path

from PIL import Image

PLANTED = 20
TRAINER = Path(__file__).resolve().parents[2] / "build/trainer"


def save_edited(source: Path, target: Path, number: int, draw: random.Random) -> None:
    """In turn resized, cropped, recompressed, and all three."""
    picture = Image.open(source).convert("RGB")
    resizes, crops, recompresses = (number % 4 in (kind, 3) for kind in range(3))
    if crops:
        width, height = (int(side * draw.uniform(0.7, 0.95)) for side in picture.size)
        left, top = draw.randint(0, picture.width - width), draw.randint(0, picture.height - height)
        picture = picture.crop((left, top, left + width, top + height))
    if resizes:
        share = draw.uniform(0.3, 0.8)
        picture = picture.resize((int(picture.width * share), int(picture.height * share)))
    picture.save(target, quality=draw.randint(15, 50) if recompresses else 90)


def plant(data: Path, seed: int) -> tuple[dict[Path, str], dict[Path, Path]]:
    """Each flipped file's true class, and each copy's original."""
    draw = random.Random(seed)
    chosen = draw.sample(sorted((data / "train").glob("*/*")), 2 * PLANTED)
    classes = sorted(folder.name for folder in (data / "train").iterdir())
    splits = sorted(folder for folder in data.iterdir() if folder.is_dir())
    flipped, copies = {}, {}
    for file in chosen[:PLANTED]:
        wrong = draw.choice([name for name in classes if name != file.parent.name])
        flipped[file.rename(data / "train" / wrong / file.name)] = file.parent.name
    for number, file in enumerate(chosen[PLANTED:]):
        copy = draw.choice(splits) / file.parent.name / f"edited-{number}.jpg"
        save_edited(file, copy, number, draw)
        copies[copy] = file
    return flipped, copies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="holds train/ and other splits, of class folders")
    parser.add_argument("out", type=Path, help="a new folder for the experiment")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data = shutil.copytree(arguments.photos, arguments.out.resolve() / "data")
    flipped, copies = plant(data, arguments.seed)
    subprocess.run([TRAINER, "init", arguments.out, "--data", data, "--recipe=probe"], check=True)
    subprocess.run([TRAINER, "check", "--deep", "--folder", arguments.out], check=True)

    with (arguments.out / "check.csv").open() as table:
        rows = list(csv.DictReader(table))
    likely = {Path(row["path"]): row["likely"] for row in rows if row["finding"] == "suspect_label"}
    sets = {Path(row["path"]): row["group"] for row in rows if row["finding"] == "near_duplicate"}
    named = sum(likely.get(file) == name for file, name in flipped.items())
    paired = sum(copy in sets and sets[copy] == sets.get(file) for copy, file in copies.items())
    others = set(data.glob("*/*/*")) - {*flipped, *copies, *copies.values()}
    flagged = others & {Path(row["path"]) for row in rows}
    print(f"Flipped labels found: {len(flipped.keys() & likely.keys())}, {named} with the true one")
    print(f"Edited copies found: {paired}, each of {PLANTED}")
    print(f"Other files flagged: {len(flagged)} of {len(others)}")


if __name__ == "__main__":
    main()
