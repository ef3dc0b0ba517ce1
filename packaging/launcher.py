"""The wheel's `trainer` command: checks pip's torch, and becomes the program."""

import importlib.util
import json
import os
import runpy
import signal
import sys
from pathlib import Path

HERE = Path(__file__).parent


def find_torch(wanted: str, cuda: str | None) -> Path:
    """Importing torch would take seconds, so only its version is read."""
    needed = f"torch {wanted}" + (f" for CUDA {cuda}" if cuda else "")
    advice = f"Run `pip install torch=={wanted}`"
    if cuda:
        advice += f" from an index that has it for CUDA {cuda}, or install trainer's CPU wheel"
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(f"error: this trainer needs {needed}, and {sys.executable} has none. {advice}")
    folder = Path(spec.origin).parent
    found = runpy.run_path(str(folder / "version.py"))
    same_cuda = not cuda or str(found.get("cuda")).split(".")[0] == cuda.split(".")[0]
    if found["__version__"].split("+")[0] != wanted or not same_cuda:
        sys.exit(
            f"error: this trainer needs {needed}, but {folder} is {found['__version__']}. {advice}"
        )
    return folder


def main() -> None:
    import certifi

    torch = find_torch(**json.loads((HERE / "torch.json").read_text()))
    folders = [torch / "lib", *sorted(torch.parent.glob("nvidia/*/lib"))]
    paths = [*map(str, folders), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(paths)
    # trainer trusts these besides the system's own, which a bare container lacks.
    os.environ.setdefault("TRAINER_CA_BUNDLE", certifi.where())
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execv(HERE / "bin/trainer", ["trainer", *sys.argv[1:]])
