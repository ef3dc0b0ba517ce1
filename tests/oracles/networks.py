"""timm's models."""

import re

import timm
import torch
from timm.layers import convert_splitbn_model
from timm.models.resnet import BasicBlock, downsample_conv
from timm.optim import create_optimizer_v2
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


class WithoutInitialising(torch.overrides.TorchFunctionMode):
    """Even on the meta device, drawing the weights takes most of the time."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__.endswith("_") and not function.__name__.endswith("__"):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def layouts(names):
    answers = {}
    for name in names:
        if not timm.is_model(name):
            answers[name] = None
            continue
        # RegNet works out its widths with tensors, which need values.
        with torch.device("cpu" if name.startswith("regnet") else "meta"), WithoutInitialising():
            model = timm.create_model(name, num_classes=1000, device="meta").eval()
        # Counting is slow, and the deepest models only repeat the blocks of the others.
        repeats = re.search(r"(large|huge|giant|so400m).*(dino|lip)|regnet._(0[1-9]|[1-9])", name)
        counts = (len(model.state_dict()) < 400 or "res" in name) and not repeats
        with torch.device("meta"), FlopCounterMode(display=False) as counter:
            if counts:
                model(torch.empty(1, *model.pretrained_cfg["input_size"]))
        shapes = [f"{key} {list(value.shape)}" for key, value in model.state_dict().items()]
        card = model.pretrained_cfg
        heads = card["classifier"]
        answers[name] = card | {
            "heads": heads if isinstance(heads, str) else " ".join(heads),
            "hub_tag": card.get("tag", "") if card.get("hf_hub_id") else "",
            "shapes": "\n".join(shapes),
            "macs": counter.get_total_flops() // 2 if counts else None,
        }
    return answers


def small_resnet(depth, **options):
    """He et al.'s ResNet for CIFAR, which timm lacks, from timm's parts."""
    model = timm.create_model("resnet18", **options)
    model.conv1 = nn.Conv2d(3, 16, 3, padding=1, bias=False)
    model.bn1 = nn.BatchNorm2d(16)
    model.maxpool = model.layer4 = nn.Identity()
    for stage, width in enumerate([16, 32, 64]):
        blocks = [BasicBlock(width, width) for _ in range((depth - 2) // 6)]
        if stage > 0:
            blocks[0] = BasicBlock(width // 2, width, 2, downsample_conv(width // 2, width, 1, 2))
        setattr(model, f"layer{stage + 1}", nn.Sequential(*blocks))
    model.fc = nn.Linear(64, options["num_classes"])
    return model


def create(name, **options):
    """With random BatchNorms: timm's zero scales would hide the residual branches."""
    if name == "resnet14":
        model = small_resnet(14, **options)
    else:
        model = timm.create_model(name, **options)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.weight.data.uniform_(0.3, 0.7)
            module.bias.data.uniform_(-0.1, 0.1)
            module.running_var.uniform_(0.8, 1.2)
    for key, parameter in model.named_parameters():
        if "gamma" in key or ".grn." in key or key.endswith(("_token", "_bias")):
            parameter.data.uniform_(0.3, 0.7)
    return model


def copy_of(model):
    return {key: value.clone() for key, value in model.state_dict().items()}


def passes(name, pool, size, **arguments):
    """In float64, where no ReLU flips by rounding, so that gradients can be compared tightly."""
    sized = {"img_size": size} if name.startswith(("vit", "deit", "swin")) else {}
    undropped = {"drop_path_rate": 0.0} if name.startswith("swin") else {}
    model = create(name, num_classes=7, global_pool=pool, **sized, **undropped, **arguments)
    model.double()
    images = torch.randn(4, 3, size, size, dtype=torch.float64)
    answer = {"weights": copy_of(model), "images": images}
    answer["eval_logits"] = model.eval()(images).detach()
    answer["features"] = model.forward_features(images).detach()
    answer["pre_logits"] = model.forward_head(answer["features"], pre_logits=True).detach()
    answer["logits"] = model.train()(images)
    answer["logits"].square().mean().backward()
    answer["gradients"] = {key: value.grad for key, value in model.named_parameters()}
    return answer | {"after": model.state_dict()}


def regularised(name, seed):
    """The same seed gives the same masks, so dropout and drop-path can be compared exactly."""
    model = create(name, num_classes=7, drop_rate=0.3, drop_path_rate=0.5)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eps, module.momentum = 1e-2, 0.3
    answer = {"weights": copy_of(model), "images": torch.randn(8, 3, 48, 48)}
    torch.manual_seed(seed)
    return answer | {"logits": model(answer["images"]), "after": model.state_dict()}


def drop_block(seed):
    model = create("resnet18", num_classes=7, drop_block_rate=0.3)
    answer = {"weights": copy_of(model), "images": torch.randn(4, 3, 128, 128)}
    torch.manual_seed(seed)
    return answer | {"logits": model(answer["images"])}


def split_batch_norm():
    model = convert_splitbn_model(create("resnet14", num_classes=7), 2)
    answer = {"weights": copy_of(model), "images": torch.randn(8, 3, 16, 16)}
    return answer | {"logits": model(answer["images"]), "after": model.state_dict()}


def rates(name):
    with torch.device("meta"):
        model = timm.create_model(name)
    keys = {parameter: key for key, parameter in model.named_parameters()}

    def by_key(setting, **options):
        groups = create_optimizer_v2(model, "sgd", 1, weight_decay=1, **options).param_groups
        return {keys[p]: float(group[setting]) for group in groups for p in group["params"]}

    return {"decays": by_key("weight_decay"), "scales": by_key("lr_scale", layer_decay=0.5)}


def initial_spread(names):
    return {
        name: {
            key: value.float().abs().mean()
            for key, value in timm.create_model(name, num_classes=1000).state_dict().items()
        }
        for name in names
    }
