"""Simulates labelling in the order of `predict --page`, beside labelling at random.

The data has train/ and test/, with a folder for each class. The true labels stand in for a person.
"""

import argparse
import csv
import json
import random
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

FIRST_LABELS = 5


def call(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout.decode()


def write_labels(table: Path, files: list[Path]) -> None:
    with table.open("w", newline="") as out:
        csv.writer(out).writerows([("path", "label"), *((one, one.parent.name) for one in files)])


def files_on(page: Path) -> list[Path]:
    (data,) = re.findall(r'id="data">(.*?)</script>', page.read_text())
    return [Path(one["path"]) for one in json.loads(data)["pictures"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    trainer, data = arguments.trainer, arguments.data.resolve()
    classes = [sorted(one.iterdir()) for one in sorted((data / "train").iterdir())]
    gains = []
    with tempfile.TemporaryDirectory() as temporary:
        folder, table, page = (Path(temporary, name) for name in ("exp", "labels.csv", "page.html"))
        call(trainer, "init", folder, "--data", data, "--recipe", "probe")

        def score_with(files: list[Path]) -> float:
            write_labels(table, files)
            call(trainer, "--folder", folder, "--restart", f"data_loader.train_split={table}")
            return float(json.loads((folder / "test.json").read_text())["top1"])

        for seed in range(arguments.seeds):
            draw = random.Random(seed)
            first = [one for files in classes for one in draw.sample(files, FIRST_LABELS)]
            others = [one for files in classes for one in files if one not in first]
            start = score_with(first)
            call(trainer, "predict", "--folder", folder, "--page", page, *others)
            ordered = score_with(first + files_on(page)[: arguments.labels])
            by_lot = score_with(first + draw.sample(others, arguments.labels))
            gains.append(ordered - by_lot)
            print(f"From {start:.1f}: {ordered:.1f} in order, {by_lot:.1f} at random", flush=True)
    print(f"The order gains {statistics.mean(gains):.1f} points of test top-1")


if __name__ == "__main__":
    main()
