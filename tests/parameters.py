"""docs/parameters.md, made from the signatures and docstrings. `python -m tests.parameters` writes it."""

import inspect
import re
from pathlib import Path

import stablegraph as sg
from tests.surface import LEARNERS, MEMBERS

PAGE = Path(__file__).parents[1] / "docs" / "parameters.md"
OPENING = """# Parameters

The parameters of every public function, learner and method, each with its default and type. A command's flags have
the same names: `min_present` is `--min-present`.

`python -m tests.parameters` makes this page from the code.
"""


def callables():
    for name in sorted(sg.__all__, key=lambda name: (name[0].isupper(), name in LEARNERS, name)):
        value = getattr(sg, name)
        if inspect.isfunction(value) or name in LEARNERS:
            yield name, value
        for member in MEMBERS.get(name, "").split():
            method, inherited = getattr(value, member, None), member == "fit" and name in LEARNERS[1:]
            if inspect.isroutine(method) and member[0] != "_" and not inherited and parameters_of(method):
                yield f"{name}.{member}", method


def parameters_of(function):
    return {name: each for name, each in inspect.signature(function).parameters.items() if name != "self"}


def documented(function):
    """The summary, and each parameter's type and meaning, from a docstring in NumPy's style."""
    summary, _, rest = inspect.getdoc(function).partition("\nParameters\n----------\n")
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: : (.*))?\n((?: {4}.*\n?)+)", rest.split("\n\n")[0], re.MULTILINE)
    described = {name: (kind, " ".join(text.split())) for names, kind, text in entries for name in names.split(", ")}
    return " ".join(summary.split()), described


def page():
    parts = [OPENING]
    for title, function in callables():
        summary, described = documented(function)
        rows = []
        for name, parameter in parameters_of(function).items():
            kind, meaning = described[name]
            shown = "**" * (parameter.kind is parameter.VAR_KEYWORD) + name
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            rows.append(f"- `{shown}{default}`" + f" ({kind.removesuffix(', optional')})" * bool(kind) + f": {meaning}")
        parts.append(f"## {title}\n\n{summary}\n\n" + "\n".join(rows) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
