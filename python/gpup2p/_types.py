# SPDX-License-Identifier: MIT
"""The types that the extension module creates."""

from typing import NamedTuple


class Error(RuntimeError):
    """A failure that libp2p reports. `code` is its name, such as "bar_too_small"."""

    def __init__(self, code: str, cause: str, fix: str) -> None:
        super().__init__(code, cause, fix)
        self.code = code
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}: {self.fix}"


class Record(NamedTuple):
    """What the card reports about a frame. All fields are 0 if it writes no records."""

    sequence: int
    timestamp: int
    length: int
    flags: int
    user: int


class Counts(NamedTuple):
    """How many frames a ring has delivered and lost."""

    delivered: int
    dropped: int
    overwritten: int
    damaged: int
