"""The compiled programs that this process keeps in memory, and shares with others on disk."""

import builtins
import ctypes
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _library

__all__ = ["Program", "Statistics", "clear", "folder", "get", "list", "statistics"]


@dataclass(frozen=True)
class Program:
    key: str
    name: str
    target: str
    schedule: str = field(repr=False)
    code: bytes = field(repr=False)
    """A cubin, or an object file."""


@dataclass(frozen=True)
class Statistics:
    """How this process has come by its programs."""

    memory_hits: int
    disk_hits: int
    compilations: int


def get(key: str) -> Program | None:
    """The program with a key that `list` or `Operator.cache_key` gave."""
    return next(iter(_collect(_library.load().kgen_cache_get, _library.c_string(key))), None)


def list() -> builtins.list[Program]:
    """Every program that this build of KGen can use."""
    return _collect(_library.load().kgen_cache_list)


def clear() -> None:
    """Removes every program. Operators keep the code that they have loaded."""
    _library.check(_library.load().kgen_cache_clear())


def folder() -> Path | None:
    """None if the cache stays in memory."""
    path = _library.load().kgen_cache_get_folder()
    return Path(os.fsdecode(path)) if path else None


def statistics() -> Statistics:
    counts = _library.CacheStatistics()
    _library.load().kgen_cache_get_statistics(counts)
    return Statistics(**_library.read_fields(counts))


def _collect(function: Any, *arguments: bytes) -> builtins.list[Program]:
    programs = []

    def visit(pointer: Any, _: object) -> None:
        found = pointer.contents
        texts = [text.decode(errors="replace") for text in (found.key, found.name, found.target, found.schedule)]
        programs.append(Program(texts[0], texts[1], texts[2], texts[3], ctypes.string_at(found.code, found.code_bytes)))

    function(*arguments, _library.CacheVisitor(visit), None)
    return programs
