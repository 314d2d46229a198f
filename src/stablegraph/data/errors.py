"""What the library raises and warns with, and wording that the messages share."""

import difflib
import re
import shlex
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path


class InputError(ValueError):
    """The input or a setting can't be used. The message gives the cause and the remedy."""


class EncodingError(InputError):
    """A file is text, but not in the encoding that it was read with."""


class InputWarning(UserWarning):
    """The run goes on, but its result needs care."""


_held: ContextVar[list[str] | None] = ContextVar("held warnings", default=None)


def warn(message: str) -> None:
    held = _held.get()
    if held is None:
        warnings.warn(message, InputWarning, stacklevel=3)
    else:
        held.append(message)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of giving them, so that they can travel to where the user is."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse, with the install command, if an optional dependency is missing."""
    if find_spec(module) is None:
        raise InputError(
            f"{purpose} needs {module}, which comes with the extra '{extra}'. "
            f'Install it from a checkout of stablegraph with: pip install ".[{extra}]"'
        )


def require_type(value: object, kind: type, maker: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"Expected a {kind.__name__} object, not {type(value).__name__}. Get one from {maker}.")


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names in quotes, and how many more there are."""
    every = list(names)
    shown = ", ".join(f"'{name}'" for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def near_misses(name: str, known: Sequence[str], most: int = 3) -> list[str]:
    """Known names that hold every word of `name`, or else look like it."""
    folded = {candidate.casefold(): candidate for candidate in known if candidate}
    words = name.casefold().split()
    holding = sorted((key for key in folded if all(word in key for word in words)), key=len)
    # Two thirds alike allows for two swapped letters of three. The default would offer 'store' for 'customer'.
    return [folded[key] for key in holding[:most] or difflib.get_close_matches(name.casefold(), folded, most, 0.66)]


def unusable(action: str, path: Path, fault: OSError) -> InputError:
    return InputError(f"Can't {action} {path}: {fault.strerror or fault}.")


# How the library's messages name a keyword: `env`, `layout='list'`, `links=5` or `learner=Stable()`.
# Users' text stands in quotes, and is passed over.
_KEYWORD = re.compile(r"(?<!\w)'[^'\n]*'(?!\w)|`([a-z_]+)(?:=(?:'([^`]*)'|(\w+)\(\)|([^`]+)))?`")
_ONE_ENTRY = re.compile(r"\{'(.*)': '(\w+)'\}")  # as in `transform={'genes': 'log'}`, whose flag takes genes=log


def _flag(keyword: re.Match[str]) -> str:
    name, text, learner, number = keyword.groups()
    if name is None:
        return keyword[0]
    flag = {"k": "-k", "learner": "--method", "learners": "--method"}.get(name, f"--{name.replace('_', '-')}")
    value = learner.lower() if learner else text or number
    if not value:
        return flag
    if entry := _ONE_ENTRY.fullmatch(value):
        value = "=".join(entry.groups())
    return f"{flag} '{value}'" if value.startswith("@") else f"{flag} {shlex.quote(value)}"  # PowerShell expands @name


def with_flags(text: object, names: Iterable[str] = ()) -> str:
    """`names` are users' texts that may stand in it without quotes, and must not be taken for keywords."""
    own = {match[0] for name in names if "`" in name for match in re.finditer("`[^`]+`", name)}
    return _KEYWORD.sub(lambda keyword: keyword[0] if keyword[0] in own else _flag(keyword), str(text))
