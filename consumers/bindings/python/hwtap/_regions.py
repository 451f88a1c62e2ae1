"""Regions, and the follower that sums them up."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
import threading
import warnings
from typing import Any, Callable, Optional, TypeVar, Union, cast, overload

from . import _native

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Open(threading.local):
    def __init__(self) -> None:
        self.names: list[str] = []


_open = _Open()


class _Region:
    def __init__(self, name: str, limit: Optional[float] = None, percentile: Optional[float] = None) -> None:
        if not 0 < len(name.encode(errors="surrogateescape")) < 256 or "\0" in name:
            raise ValueError(f"a region's name has 1 to 255 bytes, and no NUL: {name[:40]!r}")
        self._name = name
        if limit is not None and percentile is not None:
            raise ValueError("give a region a limit or a percentile, and not both")
        if limit is not None:
            if not 1e-9 <= limit < 1e9:
                raise ValueError(f"a region's limit is in seconds, and above 0: {limit!r}")
            self._begin = functools.partial(_native.region_begin_with_limit, name, round(limit * 1e9))
        elif percentile is not None:
            if not 50 <= percentile < 100:
                raise ValueError(f"a region's percentile is from 50 to under 100, such as 99.9: {percentile!r}")
            self._begin = functools.partial(_native.region_begin_with_percentile, name, percentile)
        else:
            self._begin = functools.partial(_native.region_begin, name)

    def __enter__(self) -> None:
        _open.names.append(self._name)
        self._begin()

    def __exit__(self, *exception: object) -> None:
        _native.region_end()
        if not _open.names or _open.names.pop() != self._name:
            warnings.warn(f"the region {self._name!r} spans an await or a yield, so regions' figures are wrong",
                          RuntimeWarning, stacklevel=2)

    def __call__(self, function: _Function) -> _Function:
        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(is_kind(function) for is_kind in kinds):
            raise TypeError("a region belongs to a thread, so it cannot span a coroutine or a generator")

        @functools.wraps(function)
        def within(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(_Function, within)


@overload
def region(name: str, *, limit: Optional[float] = None, percentile: Optional[float] = None) -> _Region: ...


@overload
def region(*, limit: Optional[float] = None,
           percentile: Optional[float] = None) -> Callable[[_Function], _Function]: ...


@overload
def region(name: _Function) -> _Function: ...


def region(name: Union[str, Callable[..., Any], None] = None, *, limit: Optional[float] = None,
           percentile: Optional[float] = None) -> Callable[..., Any]:
    """A region: `with region("step"):`, `@region("step")`, or `@region` for the function's own name.

    With `limit`, in seconds, or `percentile`, such as 99.9, it marks its own calls that are slower than that.
    """
    def decorate(function: _Function) -> _Function:
        return _Region(function.__qualname__, limit, percentile)(function)

    if isinstance(name, str):
        return _Region(name, limit, percentile)
    if name is None:
        return decorate
    return decorate(name)


class Follower:
    """Does within a program what `hwtap run` does, on a thread, until stop() or the end of its `with` block."""

    def __init__(self, *patterns: str, segment: Union[str, os.PathLike[str], None] = None) -> None:
        self._native = _native.Follower(patterns, None if segment is None else os.fsencode(segment))
        self._stopped = False
        self._owner = os.getpid()

    def stop(self) -> None:
        """Ends the run, and waits for the samples that close it."""
        if not self._stopped:
            # On another thread, so that Ctrl-C can end the wait.
            waiter = threading.Thread(target=self._stop_quietly)
            with contextlib.suppress(RuntimeError):  # as Python exits, there are no new threads
                waiter.start()
                waiter.join()
            self._native.json()
            self._stopped = True

    def _stop_quietly(self) -> None:
        with contextlib.suppress(Exception):  # the caller meets the same failure next
            self._native.json()

    def summary(self) -> dict[str, Any]:
        """What `hwtap run --json` writes."""
        self.stop()
        return cast("dict[str, Any]", json.loads(self._native.json()))

    def text(self) -> str:
        """What `hwtap run` prints."""
        self.stop()
        return self._native.text()

    def __enter__(self) -> Follower:
        return self

    def __exit__(self, *exception: object) -> None:
        if os.getpid() == self._owner:
            self.stop()
