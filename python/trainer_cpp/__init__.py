"""trainer's commands, from Python. `overrides` are config keys, such as {"solver.lr": 0.1}."""

import html
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ._calls import Overrides, PathLike, call, words_for
from ._predictor import Predictor
from ._program import InputError, TrainerError

__all__ = ["InputError", "Predictor", "Run", "TrainerError", "evaluate", "export", "init", "train"]


@dataclass(frozen=True)
class Run:
    """A trained experiment, which a notebook shows as its report. It stands for its folder."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def scores(self) -> dict[str, Any]:
        """The content of eval.json."""
        return dict(json.loads(self._result("eval.json").read_bytes()))

    @property
    def report(self) -> Path:
        return self._result("report.html")

    def _result(self, name: str) -> Path:
        moved = self.folder / f"trainer-{name}"  # where a file of the user's has the name
        return moved if moved.exists() else self.folder / name

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return (
            f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads"'
            ' style="width: 100%; height: 800px; border: 0"></iframe>'
        )


def init(
    folder: PathLike,
    overrides: Overrides | None = None,
    *,
    data: PathLike | None = None,
    minutes: float | None = None,
    recipe: str | None = None,
    teacher: PathLike | None = None,
    unlabelled: PathLike | None = None,
    latency_ms: float | None = None,
    demo: bool = False,
) -> Path:
    """Writes a config into `folder`, and returns that."""
    words = words_for(overrides, data=data, minutes=minutes, recipe=recipe, demo=demo)
    student = words_for(None, teacher=teacher, unlabelled=unlabelled, latency_ms=latency_ms)
    call(["init", os.path.abspath(folder), *student, *words])
    return Path(folder)


def train(
    folder: PathLike,
    overrides: Overrides | None = None,
    *,
    restart: bool = False,
    nproc: int | None = None,
) -> Run:
    """Trains, or resumes. Ctrl-C saves the run, and then raises KeyboardInterrupt."""
    call(words_for(overrides, folder=folder, restart=restart, nproc=nproc))
    return Run(Path(folder).absolute())


def evaluate(
    folder: PathLike,
    overrides: Overrides | None = None,
    *,
    data: PathLike | None = None,
    split: Literal["train", "val", "test"] | None = None,
    checkpoint: PathLike | None = None,
    predictions: PathLike | None = None,
) -> dict[str, Any]:
    """The best model's scores on a split, by default validation, or on other labelled data."""
    words = words_for(overrides, folder=folder, checkpoint=checkpoint, predictions=predictions)
    return dict(json.loads(call(["eval", *words_for(None, data=data, split=split), *words])))


def export(
    folder: PathLike,
    overrides: Overrides | None = None,
    *,
    out: PathLike,
    format: Literal["timm", "onnx"] = "timm",
    int8: bool = False,
    with_preprocessing: bool = False,
    checkpoint: PathLike | None = None,
) -> Path:
    """Writes the best model into the folder `out`, and returns that."""
    words = words_for(overrides, folder=folder, checkpoint=checkpoint, out=out, format=format)
    call(["export", *words_for(None, int8=int8, with_preprocessing=with_preprocessing), *words])
    return Path(out)
