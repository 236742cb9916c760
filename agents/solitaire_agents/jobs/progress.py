"""The progress bar of a long job."""

from typing import NoReturn

from tqdm import tqdm

_SECONDS_BEFORE_SHOWING = 1.0  # Quick jobs and bad input print no bar.
_SECONDS_BETWEEN_UPDATES = 0.5


def progress_bar(total: int, done: int, unit: str, shown: bool) -> "tqdm[NoReturn]":
    return tqdm(
        total=total,
        initial=done,
        unit=unit,
        disable=not shown,
        leave=False,
        delay=_SECONDS_BEFORE_SHOWING,
        mininterval=_SECONDS_BETWEEN_UPDATES,
        miniters=1,
    )
