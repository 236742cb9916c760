import errno
import os
from pathlib import Path

import pytest

from agent_support import flags
from solitaire_agents import TrainOptions, train
from solitaire_agents.storage.files import claim, write_atomically


@pytest.mark.parametrize(
    ("line", "is_folder"),
    [
        ("evaluate --agents random --deals 1 --resume --out out", True),
        ("train --steps 1 --resume --out out", True),
        ("solve --deals 1 --resume --out out", False),
    ],
)
def test_a_second_command_on_one_output_is_refused_before_it_writes(line, is_folder, refusal):
    with claim(Path("out"), is_folder=is_folder):
        before = set(Path().rglob("*"))
        assert "another command is writing to out" in refusal(line)
        assert set(Path().rglob("*")) == before


def fill_the_disk_after(writes, monkeypatch):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_failed_write_keeps_the_old_file_and_names_it(monkeypatch):
    Path("file").write_text("old")
    fill_the_disk_after(0, monkeypatch)
    with pytest.raises(OSError, match="No space left on device: 'file'"):
        write_atomically(Path("file"), "new")
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("file", "old")]


def test_a_full_disk_in_training_says_how_to_go_on(tiny, refusal, monkeypatch):
    monkeypatch.setattr(
        "solitaire_agents.cli.train.train", lambda options: train(options, progress=False)
    )
    fill_the_disk_after(8, monkeypatch)
    message = refusal(f"train {flags(tiny)} --out run")
    assert message.startswith("error: run")
    assert "--out run --resume" in message


def test_training_touches_nothing_beside_its_folder_and_outlasts_an_open_table(tiny, monkeypatch):
    Path("volume/lost+found").mkdir(parents=True)
    replace, moved = Path.replace, []

    def as_on_windows(draft, target):
        moved.append(draft)
        if draft.name == ".metrics.csv.part" and Path(target).exists():
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    train(TrainOptions(out="volume", **tiny), progress=False)
    assert all(Path("volume").resolve() in draft.resolve().parents for draft in moved)
    assert Path("volume/weights.safetensors").exists()


def test_a_file_that_a_reader_holds_for_a_moment_is_still_replaced(monkeypatch):
    def as_on_windows(draft, path):
        if next(is_open):
            raise PermissionError(13, "in use")
        return replace(draft, path)

    replace, is_open = Path.replace, iter([True, True, False])
    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_atomically(Path("checkpoint"), b"new")
    assert Path("checkpoint").read_bytes() == b"new"
