"""Uses trainer_cpp as a user would, in the folder that is the argument."""

import json
import os
import signal
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import trainer_cpp
from PIL import Image

FOLDER = Path(sys.argv.pop(1))


class Module(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.trained = trainer_cpp.train(FOLDER, {"solver.epochs": 1, "augmentation.mean": [0.4]})
        cls.picture = FOLDER / "data/train/ring/0.png"

    def test_commands(self):
        self.assertEqual(trainer_cpp.evaluate(self.trained)["loss"], self.trained.scores["loss"])
        self.assertIn("&lt;title&gt;trainer", self.trained._repr_html_())
        out = trainer_cpp.export(self.trained, out=FOLDER / "a b=c")
        self.assertEqual(
            json.loads((out / "config.json").read_text())["pretrained_cfg"]["mean"][0], 0.4
        )
        made = trainer_cpp.init(
            FOLDER / "other", {"amp": False}, data=FOLDER / "data", recipe="scratch"
        )
        self.assertIn("amp: false", (made / "config.yaml").read_text())

    def test_errors(self):
        with self.assertRaisesRegex(trainer_cpp.InputError, "solver.lr"):
            trainer_cpp.train(FOLDER, {"solver.lr": "fast"})
        with self.assertRaisesRegex(trainer_cpp.InputError, "nowhere"):
            trainer_cpp.Predictor(FOLDER / "nowhere")

    def test_predictor(self):
        turned = FOLDER / "turned.jpg"
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.open(self.picture).resize((60, 40)).save(turned, exif=exif)
        command = ["trainer", "predict", "--folder", FOLDER, "--logits", self.picture]
        printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        with trainer_cpp.Predictor(self.trained, logits=True) as predict:
            self.assertEqual(predict(self.picture), printed)
            with self.assertRaisesRegex(trainer_cpp.InputError, "config.yaml"):
                predict(FOLDER / "config.yaml")
            with self.assertRaisesRegex(trainer_cpp.InputError, "array of pixels"):
                predict(np.zeros((8, 8, 3)))
            with Image.open(self.picture) as image:
                self.assertEqual(predict(np.asarray(image)), printed | {"path": None})
                for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "I;16"):
                    other = (image.convert("L") if mode == "I;16" else image).convert(mode)
                    other.save(FOLDER / "other.png")
                    self.assertEqual(
                        predict(other)["logits"], predict(FOLDER / "other.png")["logits"], mode
                    )
            with Image.open(turned) as image:
                np.testing.assert_allclose(
                    predict(image)["logits"], predict(turned)["logits"], atol=1e-4
                )
        with self.assertRaisesRegex(trainer_cpp.TrainerError, "closed"):
            predict(self.picture)

    def test_ctrl_c_saves(self):
        folder = FOLDER / "stopped"
        folder.mkdir()
        (folder / "config.yaml").write_text((FOLDER / "config.yaml").read_text())
        keys = {"solver.epochs": 1000, "data_loader.data_path": str(FOLDER / "data")}
        script = (
            "import signal, trainer_cpp; signal.signal(signal.SIGINT, signal.default_int_handler);"
            f"trainer_cpp.train({str(folder)!r}, {keys})"
        )
        with subprocess.Popen(
            [sys.executable, "-B", "-c", script],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as python:
            next(line for line in python.stderr if line.startswith("Epoch 2/"))
            os.killpg(python.pid, signal.SIGINT)
            self.assertRegex(python.stderr.read(), "(?s)same command.*KeyboardInterrupt")
        self.assertTrue((folder / "snapshot/last.pth.tar").exists())


unittest.main()
