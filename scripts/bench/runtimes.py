"""Times trainer's forward pass beside ONNX Runtime and OpenVINO, which run its own export."""

import argparse
import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import timm
import torch

MODELS = ["resnet50", "efficientnet_b0", "mobilenetv3_large_100", "vit_small_patch14_dinov2"]
SIDE = 224
THREADS = len(os.sched_getaffinity(0))


def call(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout.decode()


def export(trainer: Path, model: str, folder: Path) -> Path:
    (folder / "config.yaml").write_text(
        f"device: cpu\nmodel: {{name: {model}, num_classes: 1000}}\n"
        f"augmentation: {{img_size: {SIDE}}}\n"
    )
    weights = folder / "weights.pth"
    torch.save(timm.create_model(model, num_classes=1000).state_dict(), weights)
    options = ["--folder", folder, "--checkpoint", weights, "--out", folder]
    call(trainer, "export", "--format", "onnx", *options)
    return folder / "model.onnx"


def peers(file: Path, batch: int, precision: str) -> list[Callable[[], object]]:
    """Each at its best: with the batch size fixed, on all cores. ONNX Runtime has no bfloat16."""
    feed = {"images": np.random.default_rng(0).standard_normal((batch, 3, SIDE, SIDE), "float32")}
    core = openvino.Core()
    model = core.read_model(file)
    model.reshape([batch, 3, SIDE, SIDE])
    hints = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": THREADS}
    request = core.compile_model(model, "CPU", hints).create_infer_request()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_free_dimension_override_by_name("batch", batch)
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(file, options)
    return [functools.partial(request.infer, feed), functools.partial(session.run, None, feed)]


def passes_per_second(work: Callable[[], object], seconds: float) -> float:
    work()
    passes, start = 0, time.perf_counter()
    while passes < 2 or time.perf_counter() - start < seconds:
        work()
        passes += 1
    return passes / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1, help="for each side in a round")
    arguments = parser.parse_args()
    ratios: dict[str, list[float]] = {"f32": []}
    if torch.cpu._is_avx512_bf16_supported():
        ratios["bf16"] = []
    for model in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            file = export(arguments.trainer, model, Path(folder))
            for precision, batch in [(one, batch) for one in ratios for batch in (1, 16)]:
                others = peers(file, batch, precision)
                keys = [f"amp={precision == 'bf16'}", f"data_loader.batch_size={batch}"]
                rounds = []
                for _ in range(arguments.rounds):
                    best = batch * max(passes_per_second(one, arguments.seconds) for one in others)
                    images = max(2 * batch, round(best * arguments.seconds))
                    bench = ["bench", "predict", "--folder", folder, "--images", images, *keys]
                    rounds.append(
                        json.loads(call(arguments.trainer, *bench))["images_per_s"] / best
                    )
                ratios[precision].append(statistics.median(rounds))
                print(
                    f"{model}, {precision}, batch {batch}: {ratios[precision][-1]:.2f}", flush=True
                )
    for precision, found in ratios.items():
        print(f"Geometric mean in {precision}: {statistics.geometric_mean(found):.2f}")


if __name__ == "__main__":
    main()
