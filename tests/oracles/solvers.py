"""timm's optimizers, schedules and losses."""

from functools import partial

import torch
from timm.data.mixup import mixup_target
from timm.loss import (
    BinaryCrossEntropy,
    JsdCrossEntropy,
    LabelSmoothingCrossEntropy,
    SoftTargetCrossEntropy,
)
from timm.optim import create_optimizer_v2, muon
from timm.scheduler import TanhLRScheduler, create_scheduler_v2
from timm.utils import dispatch_clip_grad
from torch import nn
from torch.nn import functional


def trajectories(cases):
    # timm orthogonalises in bfloat16, whose rounding would hide a fault.
    muon.zeropower_via_newtonschulz = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)
    answers = []
    for case in cases:
        model = nn.Sequential(nn.Conv2d(3, 5, 3), nn.LayerNorm(5), nn.Linear(5, 4))
        if case["opt"] == "adafactor":
            # Factored by channels, by the kernel's sides, two alike, and just too small for it.
            convolutions = nn.Conv2d(17, 20, 3), nn.Conv2d(2, 3, 17)
            model = nn.Sequential(*convolutions, *(nn.Linear(n, 19) for n in (18, 18, 16)))
        parameters = dict(model.named_parameters())
        # The fused names need Apex in timm, and its novograd is NVIDIA's.
        name = case["opt"].removeprefix("fused").removeprefix("nv")
        extras = {"eps": 1e-8, "betas": case.get("betas")}
        if name.endswith(("sgd", "nesterov", "momentum")):
            extras = {}
        optimizer = create_optimizer_v2(
            model, name, 0.1, 0.05, case["momentum"], **{k: v for k, v in extras.items() if v}
        )
        if name == "adafactor" and "betas" in case:  # which this timm's factory does not pass on
            for group in optimizer.param_groups:
                group["beta1"] = case["betas"][0]
        answer = {"before": {k: p.detach().clone() for k, p in parameters.items()}, "gradients": []}
        for step in range(20):
            gradients = {k: torch.randn_like(p) * 0.7**step for k, p in parameters.items()}
            if step % 3:
                # Orthogonal to the weights, by unit or as a whole: AdamP and SGDP then project.
                weights = parameters["0.weight"].detach().view(5 if step % 3 == 1 else 1, -1)
                rows = gradients["0.weight"].view_as(weights)
                rows -= weights * (rows * weights).sum(1, True) / weights.square().sum(1, True)
            answer["gradients"].append(gradients)
            for key, parameter in parameters.items():
                parameter.grad = gradients[key].clone()
            if case["clip"]:
                spared = 2 if case["clip"] == "agc" else 0
                dispatch_clip_grad(list(parameters.values())[: 6 - spared], 0.1, case["clip"])
            optimizer.step()
        if name.startswith("lookahead_"):
            optimizer.sync_lookahead()
        answers.append(answer | {"after": parameters})
    return answers


def schedules(cases, scores):
    answers = []
    for case in cases:
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=case.pop("lr"))
        scheduler, epochs = create_scheduler_v2(optimizer, **case)
        if case["sched"] == "tanh":  # CoTNet's bounds, which timm has since changed
            optimizer.param_groups[0]["lr"] = scheduler.base_values[0]
            scheduler = TanhLRScheduler(
                optimizer,
                case["num_epochs"],
                lb=-6,
                ub=4,
                lr_min=case["min_lr"],
                warmup_t=case["warmup_epochs"],
                warmup_lr_init=case["warmup_lr"],
                cycle_mul=case["cycle_mul"],
                cycle_limit=case["cycle_limit"],
                warmup_prefix=case["warmup_prefix"],
            )
            scheduler.step(0)  # until it is stepped, it leaves the base rate in place
        rates = []
        for epoch in range(epochs):
            for update in range(case["updates_per_epoch"]):
                rates.append(optimizer.param_groups[0]["lr"])
                scheduler.step_update(epoch * case["updates_per_epoch"] + update + 1)
            scheduler.step(epoch + 1, scores[epoch % len(scores)])
        answers.append(torch.tensor(rates, dtype=torch.float64))
    return answers


def losses():
    logits, labels, shares = 3 * torch.randn(6, 9), torch.randint(9, (6,)), torch.rand(6)
    teacher, weights = 3 * torch.randn(6, 9), torch.rand(9)
    soft = mixup_target(labels, 9, shares[:, None], 0.2)
    softened = [functional.log_softmax(values / 4, 1) for values in (logits, teacher)]
    taught = functional.kl_div(*softened, reduction="batchmean", log_target=True)
    return {
        "logits": logits,
        "labels": labels,
        "shares": shares,
        "teacher": teacher,
        "weights": weights,
        "plain": nn.CrossEntropyLoss()(logits, labels),
        "smoothed": LabelSmoothingCrossEntropy(0.2)(logits, labels),
        "soft": SoftTargetCrossEntropy()(logits, soft),
        "weighted": functional.cross_entropy(logits, labels, weights, label_smoothing=0.2),
        "weighted_soft": functional.cross_entropy(logits, soft, weights),
        "binary": BinaryCrossEntropy(0.2, weight=weights, pos_weight=3.0)(logits, labels),
        "binary_soft": BinaryCrossEntropy(target_threshold=0.2, sum_classes=True)(logits, soft),
        "jsd": JsdCrossEntropy(3, smoothing=0.2)(logits, labels),
        "distilled": 0.7 * 16 * taught + 0.3 * SoftTargetCrossEntropy()(logits, soft),
    }
