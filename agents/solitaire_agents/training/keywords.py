"""Options between the command line's words and a run's config."""

import ast
import contextlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

from solitaire_envs.errors import InputError, as_list

_MOST_IN_A_LIST = 1000


def as_keywords(kind: str, given: object) -> dict[str, Any]:
    """The options of a policy or a learner, as JSON will give them back."""
    keywords = dict(given) if isinstance(given, Mapping) else {}
    for text in () if isinstance(given, Mapping) else as_tuple(f"{kind}_options", given):
        name, equals, value = str(text).partition("=")
        if not equals or name in keywords:
            raise InputError(
                f"write each of the {kind}'s options once, as NAME=VALUE, not {text!r}"
            )
        keywords[name] = _literal(value)
    try:
        return dict(json.loads(json.dumps(keywords, default=lambda number: number.tolist())))
    except (AttributeError, TypeError, ValueError):
        raise InputError(f"a {kind}'s options are numbers, text, flags or lists of them") from None


def as_tuple(name: str, given: Any) -> tuple[Any, ...]:
    """One value may stand for a list of one."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return (given,) if is_one else tuple(as_list(name, given, _MOST_IN_A_LIST))


def _literal(text: str) -> object:
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return read(text)
    return text


def as_flags(values: Mapping[str, object]) -> list[str]:
    """The command line's words for these options. One that is None or empty is left out."""
    words = []
    for name, value in values.items():
        flag = name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{key}={json.dumps(it)}" for key, it in value.items()]
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif value not in (None, []):
            words += [f"--{flag}", *map(str, as_tuple(name, value))]
    return words
