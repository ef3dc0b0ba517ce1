"""The peer for `trainer bench loader` on videos: the steps of VideoMAE V2's training pipeline.

Those are decord on one thread, RandAugment in Pillow on whole frames, and then normalising,
cropping and flipping as float tensors.
"""

import argparse
import json
import random
import time
from pathlib import Path
from typing import Any

import decord
import numpy as np
import torch
from PIL import Image
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, rand_augment_transform
from torch.nn.functional import interpolate
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.functional import to_tensor


def load_clip(file: Path, config: dict[str, Any]) -> torch.Tensor:
    video, augmentation = config["video"], config["augmentation"]
    reader = decord.VideoReader(str(file), num_threads=1)
    span = min(video["num_frames"] * video["sampling_rate"], len(reader))
    end = random.randint(span, len(reader))
    indices = np.linspace(end - span, end - 1, video["num_frames"]).astype(int)
    frames = [Image.fromarray(frame) for frame in reader.get_batch(indices).asnumpy()]

    policy = rand_augment_transform(augmentation["aa"], {"interpolation": Image.Resampling.BICUBIC})
    seed = random.getrandbits(32)
    tensors = []
    for frame in frames:
        random.seed(seed)  # one draw for the whole clip
        np.random.seed(seed)
        tensors.append(to_tensor(policy(frame)))
    clip = torch.stack(tensors).permute(0, 2, 3, 1)
    clip = (clip - torch.tensor(IMAGENET_DEFAULT_MEAN)) / torch.tensor(IMAGENET_DEFAULT_STD)
    clip = clip.permute(3, 0, 1, 2)
    top, left, height, width = RandomResizedCrop.get_params(
        clip, augmentation["scale"], augmentation["ratio"]
    )
    clip = interpolate(
        clip[..., top : top + height, left : left + width],
        augmentation["img_size"],
        mode="bilinear",
    )
    return clip.flip(-1) if random.random() < augmentation["hflip"] else clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs=2, help="bench loader")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--images", type=int, required=True, help="how many clips")
    arguments = parser.parse_args()
    config = json.loads((arguments.folder / "config.yaml").read_text())
    # The split is laid out as copy/class/video.
    files = sorted(Path(config["data_loader"]["data_path"], "train").glob("*/*/*"))
    torch.set_num_threads(1)
    random.seed(config["seed"])
    start = time.process_time()
    for index in range(arguments.images):
        load_clip(files[index % len(files)], config)
    print(json.dumps({"images_per_cpu_s": arguments.images / (time.process_time() - start)}))


if __name__ == "__main__":
    main()
