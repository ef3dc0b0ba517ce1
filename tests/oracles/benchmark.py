"""What the benchmark would do on a GPU with 16 cores."""

import contextlib
import io
import sys
from pathlib import Path
from unittest import mock

# Last, since the oracles have a weights.py too.
sys.path.append(str(Path(__file__).parents[2] / "scripts/bench"))

import contestants
import contests
import table
import timm_peer


def notes_of(program):
    """What the benchmark prints under a row whose contestant ran this command."""
    contestant = contestants.Contestant(program)
    contestant.call()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        table.Table({}).add_notes("trainer", list(contestant.notes))
    return printed.getvalue()


def gpu_plan():
    planned = contests.contests("cuda", ["float16"])
    epoch = next(contest for contest in planned if contest.stage == "epoch")
    with mock.patch("os.sched_getaffinity", return_value=range(16)):
        config = epoch.config(Path(), Path(), 1, 0)
    with (
        mock.patch.object(timm_peer, "dataset_of"),
        mock.patch.object(timm_peer, "create_loader") as create_loader,
        mock.patch.object(timm_peer, "Learner", side_effect=StopIteration),
        contextlib.suppress(StopIteration),
    ):
        timm_peer.train(config, Path(), None)
    return {
        "our_workers": config["data_loader"]["workers"],
        "timms_workers": min(call.kwargs["num_workers"] for call in create_loader.call_args_list),
        "against_best": "\n".join(contest.label for contest in planned if contest.tunes_timm),
        "flags": " ".join(flag for flags in contestants.TUNINGS.values() for flag in flags),
    }
