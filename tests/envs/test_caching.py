"""The compiler's cache is only a cache: whatever befalls it, kernels compile and are right."""

import errno
import importlib
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import filelock
import numba
import pytest

from solitaire_envs.engine import caching, sources
from solitaire_envs.engine.compiling import compiled
from solitaire_envs.errors import InputError

HEADER = "from solitaire_envs.engine.compiling import kernel\n"
OUTER = HEADER + "from toy_inner import inner\n@kernel\ndef outer():\n    return inner()\n"


class Toy:
    """A package whose kernel calls one in another file."""

    def __init__(self, root):
        self.folder, self.user_cache = root / "package" / "kernels", root / "user"
        self.cache = self.folder / "__pycache__"
        self.folder.mkdir(parents=True)
        (self.folder / "toy_outer.py").write_text(OUTER)
        self.set_answer(1)

    def set_answer(self, answer):
        inner = f"{HEADER}@kernel\ndef inner():\n    return {answer}\n"
        (self.folder / "toy_inner.py").write_text(inner)

    def start(self):
        """Import the kernel as a new process would."""
        sources.sources_of.cache_clear()
        sources._first_reading.cache_clear()
        for name in ("toy_outer", "toy_inner"):
            sys.modules.pop(name, None)
        return importlib.import_module("toy_outer").outer

    def run(self):
        """The answer in a new process, and whether it had to compile."""
        outer = self.start()
        return outer(), bool(compiled(outer).stats.cache_misses)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    toy = Toy(tmp_path)
    monkeypatch.syspath_prepend(toy.folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    numba.core.config.reload_config()
    monkeypatch.setattr(caching, "user_cache_dir", lambda _: toy.user_cache)
    yield toy
    monkeypatch.undo()
    numba.core.config.reload_config()


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


def with_a_hole(data):
    third = len(data) // 3
    return data[:third] + bytes(16) + data[third + 16 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-9], with_a_hole])
def test_a_damaged_entry_is_made_again(toy, pattern, damage):
    assert toy.run() == (1, True)
    [file] = toy.cache.glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [toy.run(), toy.run()] == [(1, True), (1, False)]


def test_machine_code_that_has_changed_on_disk_is_never_run(toy):
    answer = 0x1122334455667788
    toy.set_answer(answer)
    toy.run()
    [file] = toy.cache.glob("*.nbc")
    file.write_bytes(file.read_bytes().replace(answer.to_bytes(8, "little"), bytes(8)))
    assert toy.run() == (answer, True)


def test_a_full_disk_costs_only_the_compiling(toy, monkeypatch):
    monkeypatch.setattr(os, "replace", failing(errno.ENOSPC))
    assert [toy.run(), toy.run()] == [(1, True), (1, True)]


def test_a_lock_that_cannot_be_had_is_passed_over(toy, monkeypatch):
    toy.run()
    [entry] = toy.cache.glob("*.nbi")
    entry.unlink()
    monkeypatch.setattr(caching, "LONGEST_WAIT", 0)
    with filelock.FileLock(entry.with_suffix(".lock")):
        assert [toy.run(), toy.run()] == [(1, True), (1, False)]
    entry.unlink()
    monkeypatch.setattr(filelock.FileLock, "acquire", failing(errno.EACCES))
    assert [toy.run(), toy.run()] == [(1, True), (1, False)]


def test_a_read_only_cache_is_read_and_what_it_lacks_goes_to_the_users(toy, monkeypatch):
    toy.run()
    make_file = caching.tempfile.TemporaryFile

    def unless_in_the_package(dir):  # Permissions would not bind root.
        return failing(errno.EROFS)() if dir == toy.cache else make_file(dir=dir)

    monkeypatch.setattr(caching.tempfile, "TemporaryFile", unless_in_the_package)
    assert toy.run() == (1, False)
    toy.set_answer(22)
    assert [toy.run(), toy.run()] == [(22, True), (22, False)]
    assert len(list(toy.user_cache.rglob("*.nbc"))) == len(list(toy.cache.glob("*.nbc"))) == 1


def test_an_edit_during_a_run_never_mixes_old_code_with_new(toy):
    running = toy.start()
    toy.set_answer(22)
    assert running() == 1
    assert toy.run() == (22, True)

    toy.start()  # This process imports its modules late, after another edit.
    toy.set_answer(333)
    importlib.reload(sys.modules["toy_inner"])
    assert importlib.reload(sys.modules["toy_outer"]).outer() == 333
    toy.set_answer(22)
    assert toy.run() == (22, False)


def test_an_editors_dangling_lock_file_is_no_source(toy):
    toy.run()
    (toy.folder / ".#toy_inner.py").symlink_to("nowhere")
    assert toy.run() == (1, False)


def test_threads_that_call_first_at_once_share_one_entry_point(toy, monkeypatch):
    outer, together, make = toy.start(), threading.Barrier(8), numba.njit

    def make_together(*arguments, **options):
        together.wait(timeout=60)
        return make(*arguments, **options)

    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as threads:
        patch.setattr(numba, "njit", make_together)
        entry_points = set(threads.map(compiled, [outer] * 8))
    assert [entry_point() for entry_point in entry_points] == [1]


def test_with_the_compiler_turned_off_one_line_says_so(toy, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(InputError, match="unset NUMBA_DISABLE_JIT"):
        toy.run()
