"""Diagnostics as exceptions and warnings. The fields are those of the command line's JSON."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

__all__ = ["Diagnostic", "DiagnosticWarning", "Error", "Iteration", "SourceFrame", "Subject"]


@dataclass(frozen=True)
class SourceFrame:
    """A place in a source or model file. Zero stands for an unknown line or column."""
    function: str
    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Subject:
    """A node that a diagnostic is about. Fields that do not apply are empty."""
    node: str
    summary: str
    location: SourceFrame
    excerpt: str
    label: str
    callers: list[SourceFrame]  # Innermost first.
    needed_by: list[str]  # From the fetch down to this node.
    help: str


@dataclass(frozen=True)
class Iteration:
    """The iteration of a loop in which something happened, from zero."""
    loop: str
    index: int


@dataclass(frozen=True)
class Diagnostic:
    """One thing that is wrong. Its code is stable, and its wording is not."""
    code: str
    message: str
    subjects: list[Subject]
    related: list[Subject]
    iterations: list[Iteration]
    notes: list[str]
    help: str
    severity: Literal["error", "warning"]


def _record(fields: dict[str, Any]) -> object:
    kinds = {"code": Diagnostic, "node": Subject, "loop": Iteration, "file": SourceFrame}
    return next(kind for key, kind in kinds.items() if key in fields)(**fields)


class _Report(Exception):
    def __init__(self, text: str, as_json: str) -> None:
        super().__init__(text, as_json)

    def __str__(self) -> str:
        return str(self.args[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.code!r}, {self.diagnostics[0].message!r})"

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """One or more."""
        return list(json.loads(self.args[1], object_hook=_record))

    @property
    def code(self) -> str:
        """That of the first diagnostic, such as "missing-feed"."""
        return self.diagnostics[0].code


class Error(_Report):
    """What is wrong with a graph, a file or a run."""
    __module__ = "sluice"


class DiagnosticWarning(_Report, UserWarning):
    """Something that is allowed, but seldom meant."""
    __module__ = "sluice"
