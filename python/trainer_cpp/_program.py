"""Finds the program, and what it needs in its environment."""

import importlib.util
import json
import os
import runpy
import shutil
import signal
import sys
from pathlib import Path

HERE = Path(__file__).parent


class TrainerError(Exception):
    """trainer failed, for the reason in the message."""


class InputError(TrainerError, ValueError):
    """The config, the data or an argument is at fault."""


def find_torch(wanted: str, cuda: str | None) -> Path:
    """Importing torch would take seconds, so only its version is read."""
    needed = f"torch {wanted}" + (f" for CUDA {cuda}" if cuda else "")
    advice = f"Run `pip install torch=={wanted}`"
    if cuda:
        advice += f" from an index that has it for CUDA {cuda}, or install trainer's CPU wheel"
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise TrainerError(f"this trainer needs {needed}, and {sys.executable} has none. {advice}")
    folder = Path(spec.origin).parent
    found = runpy.run_path(str(folder / "version.py"))
    same_cuda = not cuda or str(found.get("cuda")).split(".")[0] == cuda.split(".")[0]
    if found["__version__"].split("+")[0] != wanted or not same_cuda:
        raise TrainerError(
            f"this trainer needs {needed}, but {folder} is {found['__version__']}. {advice}"
        )
    return folder


def find_program() -> tuple[str, dict[str, str]]:
    """The wheel's own program, or outside a wheel the one on the PATH; and its environment."""
    environment = dict(os.environ)
    own = HERE / "bin/trainer"
    if not own.exists():
        if program := shutil.which("trainer"):
            return program, environment
        raise TrainerError("there is no trainer on the PATH")
    import certifi

    # trainer trusts these besides the system's own, which a bare container lacks.
    environment.setdefault("TRAINER_CA_BUNDLE", certifi.where())
    if (wanted := HERE / "torch.json").exists():  # only the CUDA wheel has it
        torch = find_torch(**json.loads(wanted.read_text()))
        folders = [torch / "lib", *sorted(torch.parent.glob("nvidia/*/lib"))]
        paths = [*map(str, folders), *filter(None, [environment.get("LD_LIBRARY_PATH")])]
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(paths)
    return str(own), environment


def main() -> None:
    """The wheel's `trainer` command, which becomes the program."""
    try:
        program, environment = find_program()
    except TrainerError as error:
        sys.exit(f"error: {error}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execve(program, ["trainer", *sys.argv[1:]], environment)
