"""The one rule that reads a move from a reply in words. It takes time linear in the reply."""

import re

from solitaire_envs.errors import InputError
from solitaire_envs.rules.moves import Move

_THINKING_TAG = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning)[>\]]")
_ARROW = re.compile(
    r"[-=]{1,3}>|\\>|&gt;|[→⟶⇒⟹↦➔➜➝➡\N{FULLWIDTH GREATER-THAN SIGN}]\ufe0f?"
    r"|\\(?:to|gt|mapsto|textgreater|(?:long)?rightarrow)(?![a-z])"
)
_TIMES = re.compile(r"[\N{MULTIPLICATION SIGN}✕✖]\ufe0f?|\\times|(?<=\d)(?:\*| \* )(?=\d)")
_TYPESETTING = re.compile(r"\\[a-z]+|\\.|[{}$~]")

_BOX = "\\boxed{"
_BRACES = re.compile("[{}]")
_NO_WORDS = r"(?:\\[a-z]++|[^\w\n])*+"
_NUMBER_AFTER = re.compile(rf"{_NO_WORDS}x?{_NO_WORDS}\d\w*")
_FENCE = "```"

_NUMBER = r"[1-9][0-9]?"
_MOVE = re.compile(
    rf"""(?<![a-z0-9])
    (deal | {_NUMBER} \s*+ > \s*+ (?:f|{_NUMBER}))
    (?: [\s(]*+ (x \s*+ {_NUMBER}) )?
    (?! [a-z0-9] | \s*+ > )""",
    re.VERBOSE,
)
_CARD = re.compile(r"\b(?:10|[2-9])(?:[cshd]\b|[♣♠♥♦])")
_OTHER_NUMBER = re.compile(
    r"[\d²³⁴-⁹]|\b(both|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)\b"
)


def read_reply(reply: str) -> Move:
    """The one move in a reply's answer. No message quotes the reply."""
    text = _after_thinking(reply.lower())
    text = _TIMES.sub("x", _ARROW.sub(">", text))
    place, answer = _answer(text)
    answer = _TYPESETTING.sub(" ", answer)
    moves = {Move.from_text(piles + count) for piles, count in set(_MOVE.findall(answer))}
    if len(moves) != 1:
        raise InputError(f"its last {place} holds {'more than one' if moves else 'no'} move")
    # It could be a count, or part of another move, written in a way that we do not know.
    if _OTHER_NUMBER.search(_CARD.sub(" ", _MOVE.sub(" ", answer))):
        raise InputError(f"its last {place} has a number that is not part of the move")
    return moves.pop()


def _after_thinking(reply: str) -> str:
    """Only the last tag counts, since a chat template may have written the first."""
    *before, after = _THINKING_TAG.split(reply)
    if before and before[-1] != "/":
        raise InputError("it ends while still thinking")
    return after


def _answer(text: str) -> tuple[str, str]:
    """What kind of place the move must stand in, and the text there."""
    if _BOX in text:
        return "box", _box(text.rpartition(_BOX)[2])
    *earlier, last = text.rstrip().splitlines() or [""]
    if last.strip() == _FENCE:
        return "code block", "\n".join(earlier).rpartition(_FENCE)[2]
    return "line", last


def _box(text: str) -> str:
    """Up to the brace that closes the box, and on to any count that was left just outside it."""
    depth = 1
    for brace in _BRACES.finditer(text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            end = _NUMBER_AFTER.match(text, brace.end()) or brace
            return text[: end.end()]
    raise InputError("its last box is not closed")
