"""Does trainer's main job from JPEG files, as a user would, and fails on anything amiss."""

import argparse
import json
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image

FALLBACK = re.compile(r"^.*(failed its check|too little memory|without a CUDA graph).*$", re.M)
UPDATES_REPLAY = "Updates now run as a CUDA graph"
INFERENCE_REPLAYS = "Inference now runs as a CUDA graph"
# AMP takes a run down another path, and the demo has only 600 validation images.
MOST_POINTS_OFF = 6
DINOV2 = "vit_base_patch14_dinov2"


class Job:
    """Runs trainer's commands, and goes on past a failure to find the others."""

    def __init__(self, program: str, on_gpu: bool) -> None:
        self.program, self.on_gpu = program, on_gpu
        self.failures: list[str] = []

    def require(self, holds: bool, what: str) -> None:
        print(f"{'ok' if holds else 'FAILED':8}{what}", flush=True)
        if not holds:
            self.failures.append(what)

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        command = [self.program, *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def finish(self, title: str, process: subprocess.Popen[str], *lines: str) -> str:
        """Requires success, no fallback, and these lines in the log. Returns the output."""
        output, log = process.communicate()
        print(f"--- {title}\n{log}", flush=True)
        self.require(process.returncode == 0, f"{title} ends well")
        self.check_log(title, log, *lines)
        return output

    def check_log(self, title: str, log: str, *lines: str) -> None:
        self.require(not FALLBACK.search(log), f"{title} has no fallback")
        for line in lines:
            if self.on_gpu or "CUDA graph" not in line:
                self.require(line in log, f"{title} logs '{line}'")

    def run(self, title: str, arguments: list[object], *lines: str) -> str:
        return self.finish(title, self.start(*arguments), *lines)

    def stop_in_third_epoch(self, arguments: list[object]) -> None:
        process = self.start(*arguments)
        log = ""
        while process.stderr and log.count("done in") < 2 and (line := process.stderr.readline()):
            log += line
        process.terminate()
        log += process.communicate()[1]
        print(f"--- stopped\n{log}", flush=True)
        self.require(process.returncode == 128 + signal.SIGTERM, "a signal stops the training")
        self.check_log("the training", log, UPDATES_REPLAY)


def demo_in_jpeg(job: Job, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    job.run("init", ["init", folder, "--demo"])
    for file in list(folder.glob("data/*/*/*.png")):
        Image.open(file).save(file.with_suffix(".jpg"), quality=95)
        file.unlink()


def top1_of(scores: str) -> float:
    return float(json.loads(scores)["top1"]) if scores else float("nan")


def train_and_ship(job: Job, scratch: Path) -> None:
    folder, reference = scratch / "main", scratch / "main-on-cpu"
    demo_in_jpeg(job, folder)
    shutil.rmtree(reference, ignore_errors=True)
    shutil.copytree(folder, reference)
    on_cpu = job.start("--folder", reference, "device=cpu", "threads=1")
    run: list[object] = ["--folder", folder, "amp=true", "data_loader.vbatch_size=100"]
    job.stop_in_third_epoch(run)
    job.run("the resumed training", run, "Resuming", UPDATES_REPLAY)
    top1 = top1_of(job.run("eval", ["eval", *run], INFERENCE_REPLAYS))

    lines = job.run("predict", ["predict", *run, folder / "data/val"], INFERENCE_REPLAYS)
    answers = [json.loads(line) for line in lines.splitlines()]
    right = sum(Path(each["path"]).parent.name == each["top"][0]["label"] for each in answers)
    share = 100 * right / max(len(answers), 1)
    job.require(abs(share - top1) < 0.5, f"predict's top-1, {share:.1f}, is eval's, {top1:.1f}")
    for form, file in (("timm", "model.safetensors"), ("onnx", "model.onnx")):
        job.run(f"export for {form}", ["export", *run, "--format", form, "--out", folder / form])
        job.require((folder / form / file).exists(), f"there is a {file}")

    job.finish("the CPU's training", on_cpu)
    cpus = top1_of(job.run("the CPU's eval", ["eval", "--folder", reference, "device=cpu"]))
    job.require(top1 > cpus - MOST_POINTS_OFF, f"top-1, {top1:.1f}, is near the CPU's, {cpus:.1f}")


def save_random_dinov2(file: Path) -> None:
    """With its usual LayerScale of 1e-5, all pictures would get the same features."""
    import timm
    import torch

    torch.save(timm.create_model(DINOV2, img_size=224, init_values=0.1).state_dict(), file)


def probe_and_embed(job: Job, scratch: Path, photos: Path) -> None:
    folder = scratch / "dinov2"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    save_random_dinov2(folder / "random.pth")
    config = {
        "amp": job.on_gpu,
        "data_loader": {"data_path": str(photos.resolve()), "batch_size": 64 if job.on_gpu else 8},
        "model": {"name": DINOV2, "initial_checkpoint": "random.pth"},
        "augmentation": {"img_size": 224},
        "finetune": {"probe": "first"},
        "solver": {"epochs": 1, "warmup_epochs": 0},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    job.run("DINOv2-base, from random weights", ["--folder", folder], UPDATES_REPLAY)
    # A GPU needs many photos to get going.
    repeats = 10 if job.on_gpu else 1
    start = time.perf_counter()
    embed: list[object] = ["embed", "--folder", folder, "--out", folder / "embedded"]
    job.run("embed", embed + [photos / "train"] * repeats, INFERENCE_REPLAYS)
    seconds = time.perf_counter() - start
    count = repeats * len(list(photos.glob("train/*/*")))
    print(f"embed took {seconds:.1f} s for {count} photos, with its start: {count / seconds:.0f}/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--gpu", action="store_true", help="require CUDA graphs")
    parser.add_argument("--dinov2", type=Path, metavar="PHOTOS", help="probe and embed instead")
    arguments = parser.parse_args()
    job = Job(arguments.program, arguments.gpu)
    if arguments.dinov2:
        probe_and_embed(job, arguments.scratch, arguments.dinov2)
    else:
        train_and_ship(job, arguments.scratch)
    sys.exit("\n".join(f"FAILED  {failure}" for failure in job.failures) or None)


if __name__ == "__main__":
    main()
