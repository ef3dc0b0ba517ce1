"""Weight files and scripted models for trainer to read, and what timm makes of them."""

import json
from pathlib import Path

import networks
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from timm.data import create_transform


def tiny_files(folder):
    state = {"w": torch.ones(2, 3), "n": torch.tensor(4)}
    torch.save(state, f"{folder}/legacy.pth", _use_new_zipfile_serialization=False)
    save_file(state, f"{folder}/a.safetensors")


def logits_of(model, image, mode="RGB", **preprocessing):
    pixels = create_transform(**preprocessing)(Image.open(image).convert(mode))
    return model.eval()(pixels[None])[0].detach()


def hub_folder(folder, image):
    """A model as the hub has it, with preprocessing that is not its default."""
    model = networks.create("resnet18", num_classes=9)
    card = {"input_size": [3, 40, 40], "crop_pct": 0.8, "crop_mode": "squash"}
    card |= {"interpolation": "bilinear", "mean": [0.2, 0.3, 0.4], "std": [0.5, 0.6, 0.7]}
    Path(folder).mkdir(parents=True)
    save_file(model.state_dict(), f"{folder}/model.safetensors")
    config = {"architecture": "resnet18", "pretrained_cfg": card}
    Path(folder, "config.json").write_text(json.dumps(config))
    return logits_of(model, image, **card)


def cached_by_python(cache, repository, name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name, cache_dir=cache, local_files_only=True)


def absent_to_python(cache, repository, name):
    from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

    return int(try_to_load_from_cache(repository, name, cache) is _CACHED_NO_EXIST)


def adapted(file, name, options):
    """timm's own adaptation of the weights to other channels and another size."""
    torch.save(networks.create(name).state_dict(), file)
    overlay = {"file": file, "custom_load": False}
    return timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay=overlay, **options
    ).state_dict()


def script(file, name, classes):
    torch.jit.script(networks.create(name, num_classes=classes)).save(file)


def script_with_padded_pool(file, classes):
    nn = torch.nn
    torch.manual_seed(0)
    body = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.SiLU(), nn.AvgPool2d(3, 2, padding=1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, classes)]
    torch.jit.script(nn.Sequential(*body, *head)).save(file)


def logits_of_snapshot(file, name, image, size, mode="RGB", **options):
    snapshot = torch.load(file, weights_only=True)
    model = timm.create_model(name, num_classes=6, **options)
    model.load_state_dict(snapshot["state_dict"])
    preprocessing = snapshot["trainer"]["preprocessing"]
    assert preprocessing["input_size"][1:] == size
    return logits_of(model, image, mode, **preprocessing)


def plain_logits(model, image):
    return logits_of(model, image, input_size=32, crop_pct=1)


def wrapped(folder, image):
    """One resnet18, as several frameworks save it."""
    model = networks.create("resnet18", num_classes=3)
    state = model.state_dict()

    def under(prefix):
        return {prefix + name: tensor for name, tensor in state.items()}

    split = {("head." if n.startswith("fc.") else "backbone.") + n: t for n, t in state.items()}
    files = {
        "lightning.ckpt": {"state_dict": under("net.") | {"criterion.weight": torch.ones(3)}},
        "mmpretrain.pth": {"meta": {"epoch": 9}, "state_dict": split},
        "dropout.pth": {name.replace("fc.", "fc.1."): tensor for name, tensor in state.items()},
        "averaged.pth": torch.optim.swa_utils.AveragedModel(model).state_dict(),
        "two.pth": under("student.") | under("teacher."),
        "neck.pth": split | {"neck.weight": torch.ones(512, 512)},
    }
    for name, content in files.items():
        torch.save(content, Path(folder, name))
    return plain_logits(model, image)


def described(folder, image):
    """Files that say something of themselves."""
    raw, ema = (networks.create("resnet18", num_classes=3) for _ in range(2))
    ema.fc.bias.data += 1
    torch.save(
        {"state_dict": raw.state_dict(), "state_dict_ema": ema.state_dict()}, f"{folder}/ema.pth"
    )
    padded = networks.create("tf_efficientnet_b0", num_classes=3)
    torch.save(
        {"arch": "tf_efficientnet_b0", "state_dict": padded.state_dict()}, f"{folder}/arch.pth"
    )
    binary = networks.create("resnet18", num_classes=1)
    torch.save(binary.state_dict(), f"{folder}/sigmoid.pth")
    Path(folder, "arguments").mkdir()
    save_file(raw.state_dict(), f"{folder}/arguments/model.safetensors")
    card = {"architecture": "resnet18", "model_args": {"act_layer": "gelu"}, "pretrained_cfg": {}}
    Path(folder, "arguments/config.json").write_text(json.dumps(card))
    models = {"ema": ema, "arch": padded, "sigmoid": binary}
    return {name: plain_logits(model, image) for name, model in models.items()}


def not_finite(folder, image):
    state = networks.create("resnet18", num_classes=6).state_dict()
    state["conv1.weight"][0] = float("nan")
    torch.save(state, f"{folder}/nan.pth")


def efficientnet(folder, image):
    torch.save(timm.create_model("efficientnet_b0").state_dict(), f"{folder}/b0.pth")


def pre_logits(file, name, images, **arguments):
    """Saves a model's weights. Its features of these pictures, which have its size."""
    model = networks.create(name, num_classes=5, **arguments).eval()
    save_file(model.state_dict(), file)
    size, card = Image.open(images[0]).width, model.pretrained_cfg
    transform = create_transform(size, crop_pct=1, mean=card["mean"], std=card["std"])
    pixels = torch.stack([transform(Image.open(image).convert("RGB")) for image in images])
    return model.forward_head(model.forward_features(pixels), pre_logits=True).detach()
