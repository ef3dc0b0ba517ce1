"""Times a loaded trainer_cpp.Predictor beside the bare forward pass of the same run's model."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import trainer_cpp
from PIL import Image


def forward_milliseconds(folder: Path, calls: int) -> float:
    command = ["trainer", "bench", "predict", f"--folder={folder}", f"--images={calls}"]
    timing = subprocess.run([*command, "data_loader.batch_size=1"], check=True, capture_output=True)
    return 1000 / float(json.loads(timing.stdout)["images_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--calls", type=int, default=30, help="for each side in a round")
    arguments = parser.parse_args()
    image = Image.open(arguments.picture).convert("RGB")
    inputs = {"a path": arguments.picture, "a PIL image": image, "an array": np.asarray(image)}
    forward = []
    added: dict[str, list[float]] = {name: [] for name in inputs}
    with trainer_cpp.Predictor(arguments.folder) as predict:
        predict(image)
        for _ in range(arguments.rounds):
            forward.append(forward_milliseconds(arguments.folder, arguments.calls))
            for name, picture in inputs.items():
                start = time.perf_counter()
                for _ in range(arguments.calls):
                    predict(picture)
                each = 1000 * (time.perf_counter() - start) / arguments.calls
                added[name].append(each - forward[-1])
    print(f"The forward pass: {statistics.median(forward):.1f} ms")
    for name, times in added.items():
        print(f"Added for {name}, with decoding and resizing: {statistics.median(times):.1f} ms")


if __name__ == "__main__":
    main()
