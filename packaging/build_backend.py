"""Lets pip build the CPU wheel from a checkout or a git URL."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's variables would hide the build environment's packages from its own Python.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    with tempfile.TemporaryDirectory() as folder:
        environment["TRAINER_WHEELS"] = folder
        subprocess.run([ROOT / "scripts/package.sh", "cpu"], env=environment, check=True)
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
