"""Files as other programs write and read them."""

import csv
import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import torch


def write_tar(file, members, mode="w", **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, mode, **options) as archive:
        for name, content in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def other_layouts(data, into):
    into = Path(into)
    for split in ("train", "val"):
        folder = Path(data, split)
        files = sorted(folder.glob("*/*"), key=lambda file: (file.parent.name, int(file.stem)))
        classes = sorted({file.parent.name for file in files})
        named = [(f"./{file.relative_to(folder)}", file.read_bytes()) for file in files]
        write_tar(into / f"tar/{split}.tar", reversed(named))
        for name in classes:
            own = [(file.name, file.read_bytes()) for file in files if file.parent.name == name]
            write_tar(into / f"by-class/{split}/{name}.tar", own)
        members = []
        for number, file in enumerate(files):
            label = classes.index(file.parent.name)
            members += [(f"{number}.png", file.read_bytes()), (f"{number}.cls", b"%d\n" % label)]
        for shard, start in enumerate(range(0, len(members), 20)):
            write_tar(into / f"shards/shapes-{split}-{shard:04}.tar", members[start : start + 20])
        shutil.copytree(folder, into / "tables" / split)
        with open(into / f"tables/{split}.csv", "w", encoding="utf-8-sig", newline="") as table:
            rows = [(f"{file.parent.name}\\{file.name}", file.parent.name) for file in files]
            csv.writer(table, delimiter=";").writerows([("file", "class"), *rows])


def odd_archives(folder):
    name = f"größe/{'long' * 40}.jpg"
    members = [(name, b"the first"), ("größe/._a.jpg", b""), (name, b"the later one")]
    write_tar(Path(folder, "pax.tar"), members, format=tarfile.PAX_FORMAT)
    write_tar(Path(folder, "gnu.tar"), members, format=tarfile.GNU_FORMAT)
    write_tar(Path(folder, "a.tar.gz"), members, "w:gz")
    write_tar(Path(folder, "unlabelled.tar"), [("a.jpg", b""), ("a.cls", b"1"), ("b.jpg", b"")])


def read_csv(file):
    with open(file, newline="", encoding="utf-8") as table:
        return json.dumps(list(csv.DictReader(table)))


def read_embeddings(folder):
    with open(f"{folder}/paths.csv", newline="") as file:
        paths = "\n".join(row["path"] for row in csv.DictReader(file))
    return {"values": torch.from_numpy(np.load(f"{folder}/embeddings.npy")), "paths": paths}


def read_events(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(folder).Reload()
    tags = events.Tags()["scalars"]
    return json.dumps({tag: [[e.step, e.value] for e in events.Scalars(tag)] for tag in tags})


def schema_errors(schema, configs):
    import jsonschema

    validator = jsonschema.Draft7Validator(json.loads(Path(schema).read_text()))
    validator.check_schema(validator.schema)
    return [len(list(validator.iter_errors(json.loads(config)))) for config in configs]


def open_exports(folders, image):
    import timm
    from PIL import Image

    answers = []
    for folder in folders:
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        config = timm.data.resolve_model_data_config(model)
        picture = Image.open(image).convert("RGB" if config["input_size"][0] == 3 else "L")
        logits = model(timm.data.create_transform(**config)(picture)[None])[0].detach()
        answers.append({"logits": logits, "labels": " ".join(model.pretrained_cfg["label_names"])})
    return answers


def noise(form):
    from PIL import Image

    encoded = io.BytesIO()
    Image.effect_noise((16, 12), 60).save(encoded, form)
    return encoded.getvalue()


def labelled_shards(folder):
    """Each sample has a mask, and the last of each shard no label."""
    for shard in ("set-training-00", "set-training-01", "set-dev-00"):
        members = {}
        for i in range(8):
            members |= {f"{i}.jpg": noise("JPEG"), f"{i}.alpha.png": noise("PNG")}
            members[f"{i}.json"] = json.dumps({"class": i % 2 if i < 7 else None}).encode()
        write_tar(Path(folder, f"wds/{shard}.tar"), members.items())


def archive_of_archives(folder):
    inner = [Path(folder, name) for name in ("n07.tar", "n09.tar")]
    for file in inner:
        write_tar(file, [(f"{file.stem}_{i}.JPEG", noise("JPEG")) for i in range(8)])
    write_tar(Path(folder, "set_img_train.tar"), [(file.name, file.read_bytes()) for file in inner])
    for file in inner:
        file.unlink()


def watch_tensorboard(folder, commands):
    """The learning rates that one TensorBoard shows after each command has run."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(folder)
    for command in commands:
        subprocess.run(command, check=True, capture_output=True)
        events.Reload()
    (tag,) = (tag for tag in events.Tags()["scalars"] if tag.endswith("lr"))
    return " ".join(f"{event.step}:{event.value:.3g}" for event in events.Scalars(tag))
