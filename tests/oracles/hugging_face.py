"""Tiny models that Transformers saves, and what it computes with them."""

import json
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

transformers.logging.set_verbosity_error()
transformers.utils.logging.disable_progress_bar()

LABELS = {"id2label": {0: "cat", 1: "dog", 2: "eel"}}
ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8}
# With an epsilon that shows.
VIT = ENCODER | {"intermediate_size": 72, "image_size": 32, "layer_norm_eps": 1e-2}
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
STAGES = {"depths": [1, 2, 1, 1], "hidden_sizes": [16, 32, 64, 128]}

# Each family's config and processor, and a picture's size that this need not resize. So the pixels
# are equal, and a crop in another place shows.
CROP = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
SQUARE = {"size": {"height": 32, "width": 32}}
CONVNEXT = "ConvNext", {"size": {"shortest_edge": 32}, "crop_pct": 0.8}, (47, 40)
FAMILIES = {
    "ViT": (VIT | {"hidden_act": "gelu_new"}, "ViT", SQUARE | {"do_normalize": False}, (32, 32)),
    "DeiT": (VIT, "DeiT", CROP | {"size": {"height": 36, "width": 36}}, (36, 36)),
    "Dinov2WithRegisters": (
        ENCODER | {"image_size": 56, "num_register_tokens": 2},
        "Bit",
        CROP,
        (39, 32),
    ),
    "Dinov2For": (ENCODER | {"image_size": 56, "use_swiglu_ffn": True}, "Bit", CROP, (32, 39)),
    "Dinov2": (ENCODER | {"image_size": 56}, "Bit", CROP, (32, 39)),
    "CLIP": (VIT, "CLIP", CROP, (43, 32)),
    "Siglip": (VIT, "Siglip", SQUARE, (32, 32)),
    "ResNet": (STAGES, *CONVNEXT),
    "ConvNext": (STAGES | {"layer_norm_eps": 1e-2}, *CONVNEXT),
    "VideoMAE": (VIT | {"num_frames": 4, "tubelet_size": 1}, "VideoMAE", CROP, (32, 32)),
}

# Transformers imports on first use, which takes seconds. Here that happens once for all answers.
PROCESSORS = {
    name: getattr(transformers, f"{name}ImageProcessorPil") for _, name, _, _ in FAMILIES.values()
}
transformers.ViTModel(transformers.ViTConfig(**VIT))


def create(kind, options):
    model_class = getattr(transformers, kind)
    if model_class.config_class.sub_configs.get("vision_config"):
        options = {"vision_config": options, "text_config": TEXT | {"vocab_size": 4}}
    model = model_class(model_class.config_class(**options, **LABELS)).eval()
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            scale = tensor[0].numel() ** -0.5 if tensor.dim() > 1 else 0.2
            is_factor = tensor.dim() == 1 and not name.endswith(("bias", "mean"))
            tensor.normal_(float(is_factor), scale)
    return model


@torch.no_grad()
def save(folder, kind, **changes):
    """In shards, with photo.jpg. The features are what the head takes, or the pooled ones."""
    options, processor, settings, size = next(v for k, v in FAMILIES.items() if kind.startswith(k))
    model = create(kind, options | changes)
    model.save_pretrained(folder, max_shard_size="40KB")
    processor = PROCESSORS[processor](**settings)
    processor.save_pretrained(folder)
    noise = np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(noise).save(f"{folder}/photo.jpg")
    if kind.startswith("VideoMAE"):
        clips = torch.randn(2, 4, 3, 32, 32)
        return {"clips": clips.transpose(1, 2), "logits": model(clips).logits}

    pixels = processor(Image.open(f"{folder}/photo.jpg"), return_tensors="pt")["pixel_values"]
    if kind == "CLIPModel":
        pooled = model.vision_model(pixels).pooler_output
        return {"features": pooled, "logits": model.visual_projection(pooled)}
    if "Classification" not in kind:
        output = getattr(model, "vision_model", model)(pixels)
        pooled = output.last_hidden_state[:, 0] if kind == "ViTModel" else output.pooler_output
        return {"features": pooled.flatten(1), "logits": None}
    taken = []
    if hasattr(model, "classifier") and not kind.startswith("DeiT"):
        model.classifier.register_forward_pre_hook(lambda _, inputs: taken.append(inputs[0]))
    logits = model(pixels).logits
    return {"features": taken[0].flatten(1) if taken else None, "logits": logits}


def save_processors(folder, nested):
    """Adds the files that Transformers 5 prefers, and returns the means that it then reads."""
    images = transformers.VideoMAEImageProcessorPil(image_mean=[0.1] * 3, **CROP)
    videos = transformers.VideoMAEVideoProcessor(image_mean=[0.2] * 3, **CROP)
    videos.save_pretrained(folder)
    videos.image_mean = [0.3] * 3
    parts = {"image_processor": images, "video_processor": videos}
    config = {name: json.loads(parts[name].to_json_string()) for name in nested}
    Path(folder, "processor_config.json").write_text(json.dumps(config))
    read = {"images": type(images), "videos": type(videos)}
    return {name: kind.from_pretrained(folder).image_mean[0] for name, kind in read.items()}


def wsd(lr, floor, warmup, decay, updates, shape):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=lr)
    schedule = transformers.get_wsd_schedule(
        optimizer, warmup, decay, updates, decay_type=shape, min_lr_ratio=floor
    )
    rates = [lr * schedule.lr_lambdas[0](update) for update in range(updates)]
    return torch.tensor(rates, dtype=torch.float64)
