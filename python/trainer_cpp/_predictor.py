"""A model that stays loaded, in `trainer predict -`."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any, Protocol, cast

from PIL import ExifTags, Image

from ._calls import Overrides, PathLike, failure, start, words_for
from ._program import InputError, TrainerError


class Array(Protocol):
    """As NumPy's: [H, W] of 8 or 16 bits, or [H, W, 3] in RGB or [H, W, 4] in RGBA of 8 bits."""

    @property
    def __array_interface__(self) -> dict[str, Any]: ...


def end(process: "subprocess.Popen[bytes]", folder: "tempfile.TemporaryDirectory[str]") -> None:
    with contextlib.suppress(BrokenPipeError), process:
        process.kill()
    folder.cleanup()


class Predictor:
    """Call it with a path, a PIL image or an array, for what `trainer predict` prints of it."""

    def __init__(
        self,
        folder: PathLike | None = None,
        overrides: Overrides | None = None,
        *,
        checkpoint: PathLike | None = None,
        topk: int | None = None,
        logits: bool = False,
    ) -> None:
        flags = words_for(overrides, folder=folder, checkpoint=checkpoint, topk=topk, logits=logits)
        own = tempfile.TemporaryDirectory(prefix="trainer-")
        self._picture, self._log = Path(own.name, "picture.tif"), Path(own.name, "log.txt")
        self._lock = threading.Lock()
        self._unanswered = 0
        with self._log.open("wb") as log:
            pipe = subprocess.PIPE
            self._process = start(["predict", *flags, "-"], stdin=pipe, stdout=pipe, stderr=log)
        self._end = weakref.finalize(self, end, self._process, own)
        self._ask(b"")  # a blank line is answered once the model is loaded

    def __call__(self, picture: PathLike | Image.Image | Array) -> dict[str, Any]:
        with self._lock:
            if not self._end.alive:
                raise TrainerError("this Predictor is closed")
            is_file = isinstance(picture, str | os.PathLike)
            path = picture if isinstance(picture, str | os.PathLike) else self._write(picture)
            line = os.fsencode(os.path.abspath(path))
            if b"\n" in line:
                raise InputError(f"{path!r} has a line end in its name")
            answer = self._ask(line)
        if "error" in answer:
            raise InputError(f"{path if is_file else 'the picture'}: {answer['error']}")
        return answer | {"path": os.fspath(path) if is_file else None}

    def close(self) -> None:
        self._end()

    def __enter__(self) -> "Predictor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, picture: Image.Image | Array) -> Path:
        """An uncompressed TIFF holds every mode, so that trainer reads it as it would a file."""
        try:
            image = (
                picture if isinstance(picture, Image.Image) else Image.fromarray(cast(Any, picture))
            )
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"expected a path, a PIL image, or an array of pixels: {error}"
            ) from None
        if image.mode in ("P", "YCbCr", "HSV"):  # TIFF's palettes have no transparency
            image = image.convert("RGBA" if "transparency" in image.info else "RGB")
        image.load()  # which turns a TIFF upright, and takes its tag away
        tags = {ExifTags.Base.Orientation: image.getexif().get(ExifTags.Base.Orientation, 1)}
        self._picture.unlink(missing_ok=True)
        image.save(self._picture, compression="raw", tiffinfo=tags)
        return self._picture

    def _ask(self, line: bytes) -> dict[str, Any]:
        assert self._process.stdin is not None and self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line + b"\n")
            self._process.stdin.flush()
        # After Ctrl-C, the answer to an earlier picture is still on its way.
        self._unanswered += 1
        while self._unanswered > 0:
            reply = self._process.stdout.readline()
            self._unanswered -= 1
        if not reply:
            error = failure(self._process.wait(), self._log.read_text(errors="replace"))
            self.close()
            raise error
        return dict(json.loads(reply))
