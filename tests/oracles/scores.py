"""Scores by scikit-learn, and the losses of timm and PyTorch."""

import csv

import numpy as np
import torch
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from timm.loss import AsymmetricLossMultiLabel
from torch.nn import functional


def percent(scores):
    return {name: 100 * float(value) for name, value in scores.items()}


def calibration_error(confidence, right):
    bins = np.digitize(confidence, np.linspace(0, 1, 16), right=True)
    return sum(
        np.mean(bins == b) * abs(right[bins == b].mean() - confidence[bins == b].mean())
        for b in set(bins)
    )


def classification():
    """The last class never occurs, and repeated rows make ties."""
    labels = torch.multinomial(torch.tensor([9.0, 5, 3, 2, 1, 1]), 300, replacement=True)
    logits = torch.randn(300, 7) + 2 * functional.one_hot(labels, 7)
    logits[200:] = logits[:100]
    odds, truth = logits.double().softmax(1).numpy(), labels.numpy()
    guess = odds.argmax(1)
    scores = {
        "top1": metrics.accuracy_score(truth, guess),
        "top5": metrics.top_k_accuracy_score(truth, odds, k=5, labels=range(7)),
        "macro_f1": metrics.f1_score(truth, guess, average="macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, guess),
        "auroc": np.mean([metrics.roc_auc_score(truth == k, odds[:, k]) for k in range(6)]),
        "ece": calibration_error(odds.max(1), guess == truth),
    }
    wilson = binomtest(int((guess == truth).sum()), 300).proportion_ci(method="wilson")
    return {
        "outputs": logits,
        "targets": labels,
        "scores": percent(scores) | {"loss": float(metrics.log_loss(truth, odds, labels=range(7)))},
        "interval": 100 * torch.tensor(wilson),
    }


def tag_scores(truth, odds, chosen):
    return percent(
        {
            "map": metrics.average_precision_score(truth, odds),
            "auroc": metrics.roc_auc_score(truth, odds),
            "micro_f1": metrics.f1_score(truth, chosen, average="micro"),
            "macro_f1": metrics.f1_score(truth, chosen, average="macro"),
        }
    )


def multilabel():
    """With many ties, and with each class's best F1."""
    tags = torch.rand(300, 4) < torch.tensor([0.5, 0.3, 0.1, 0.8])
    logits = (4 * (torch.randn(300, 4) + 2 * tags - 1)).round() / 4
    odds = logits.double().sigmoid().numpy()
    best = [
        max(metrics.f1_score(tags[:, k], odds[:, k] >= bar) for bar in set(odds[:, k]))
        for k in range(4)
    ]
    loss = functional.binary_cross_entropy_with_logits(logits.double(), tags.double())
    return {
        "outputs": logits,
        "targets": tags.to(torch.int8),
        "scores": tag_scores(tags, odds, odds > 0.5) | {"loss": loss.item()},
        "best_macro_f1": 100 * float(np.mean(best)),
    }


def number_scores(truth, guess):
    return {
        "mae": float(metrics.mean_absolute_error(truth, guess)),
        "rmse": float(metrics.root_mean_squared_error(truth, guess)),
        "r2": float(metrics.r2_score(truth, guess)),
    }


def regression(mean, deviation):
    mean, deviation = np.array(mean), np.array(deviation)
    standard = torch.randn(300, 2)
    outputs = standard + 0.5 * torch.randn(300, 2)
    truth = standard.numpy() * deviation + mean
    scores = number_scores(truth, outputs.numpy() * deviation + mean)
    return {"outputs": outputs, "targets": torch.from_numpy(truth), "scores": scores}


def of_predictions(file):
    """The scores of what a predictions.csv holds."""
    with open(file, newline="", encoding="utf-8") as table:
        rows = list(csv.DictReader(table))

    def columns(names):
        return np.array([[float(row[name]) for name in names] for row in rows])

    if "label" in rows[0]:
        truth, guess = columns(["label", "prediction"]).T
        top1 = metrics.accuracy_score(truth, guess)
        return percent({"top1": top1, "macro_f1": metrics.f1_score(truth, guess, average="macro")})
    if "labels" in rows[0]:
        names = [name[5:] for name in rows[0] if name.startswith("prob_")]
        truth, chosen = (
            [[name in row[cell].split("|") for name in names] for row in rows]
            for cell in ("labels", "predictions")
        )
        return tag_scores(truth, columns([f"prob_{name}" for name in names]), chosen)
    names = list(rows[0])[1:]
    return number_scores(columns(names[::2]), columns(names[1::2]))


def cell_losses():
    """Each loss with its gradient, for one batch of tags and one of numbers."""
    outputs = (3 * torch.randn(16, 3)).requires_grad_()
    tags, numbers, shares = (torch.rand(16, 3) < 0.4).float(), torch.randn(16, 3), torch.rand(16, 1)
    teacher = 3 * torch.randn(16, 3)
    binary = functional.binary_cross_entropy_with_logits
    soft = [torch.distributions.Bernoulli(logits=each / 2) for each in (teacher, outputs)]
    losses = {
        "binary": binary(outputs, tags),
        "weighted": binary(outputs, tags, pos_weight=torch.tensor([1.0, 2, 5])),
        "mixed": binary(outputs, shares * tags + (1 - shares) * tags.flip(0)),
        "partly_known": binary(outputs[:, 1:], tags[:, 1:]),
        "asymmetric": AsymmetricLossMultiLabel()(outputs, tags) / tags.numel(),
        "taught": 0.25 * binary(outputs, tags)
        + 0.75 * 4 * torch.distributions.kl_divergence(*soft).mean(),
        "mse": functional.mse_loss(outputs, numbers),
        "l1": functional.l1_loss(outputs, numbers),
        "huber": functional.huber_loss(outputs, numbers, delta=2),
        "mixed_numbers": functional.mse_loss(
            outputs, shares * numbers + (1 - shares) * numbers.flip(0)
        ),
        "partly_measured": functional.mse_loss(outputs[:, 1:], numbers[:, 1:]),
        "taught_numbers": 0.25 * functional.mse_loss(outputs, numbers)
        + 0.75 * functional.mse_loss(outputs, teacher),
    }
    inputs = {"outputs": outputs.detach(), "tags": tags, "numbers": numbers, "teacher": teacher}
    return (
        inputs
        | {"shares": shares[:, 0]}
        | {
            name: [loss.detach(), torch.autograd.grad(loss, outputs)[0]]
            for name, loss in losses.items()
        }
    )


def linear_model(file, task, penalty):
    """The outputs of scikit-learn's fit, with that penalty on the mean loss."""
    saved = torch.load(file)
    features, targets = saved["features"].double().numpy(), saved["targets"].numpy()
    strength = penalty * len(features)
    if task == "regression":
        model = Ridge(alpha=strength * targets.shape[1] / 2).fit(features, targets)
        return torch.from_numpy(model.predict(features))

    def fit(labels, strength):
        return LogisticRegression(C=1 / strength, tol=1e-9, solver="newton-cholesky").fit(
            features, labels
        )

    if task == "classification":
        return torch.from_numpy(fit(targets, strength).predict_proba(features))
    by_tag = [fit(tags, strength * targets.shape[1]).predict_proba(features) for tags in targets.T]
    return torch.from_numpy(np.stack(by_tag, 1)[:, :, 1])
