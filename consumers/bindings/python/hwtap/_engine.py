"""A private engine."""

from __future__ import annotations

import contextlib
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Optional, Sequence, Union

from ._errors import NoEngineError
from ._native import Reader, await_sources


def _program() -> str:
    """The hwtapd that was built or installed with this package, or else the one on PATH."""
    beside = (parent / "bin/hwtapd" for parent in list(Path(__file__).resolve().parents)[:5])
    return str(next((path for path in beside if path.exists()), "hwtapd"))


# What HWTAP_SEGMENT was at first, then each engine that is running. Blocks in two threads may end in any order.
_segments: list[Optional[str]] = []


@contextlib.contextmanager
def _named_for_children(segment: str) -> Iterator[None]:
    if len(_segments) <= 1:
        _segments[:] = [os.environ.get("HWTAP_SEGMENT")]
    _segments.append(segment)
    os.environ["HWTAP_SEGMENT"] = segment
    try:
        yield
    finally:
        _segments.remove(segment)
        os.environ.pop("HWTAP_SEGMENT", None)
        if (latest := _segments[-1]) is not None:
            os.environ["HWTAP_SEGMENT"] = latest


@contextlib.contextmanager
def engine(*, period: Optional[str] = None, sources: Union[str, Sequence[str], None] = None, cpu: Optional[int] = None,
           config: Union[str, os.PathLike[str], None] = None,
           root: Union[str, os.PathLike[str], None] = None) -> Iterator[Reader]:
    """Starts an hwtapd with these options, and gives a reader of it. Meanwhile HWTAP_SEGMENT names it.

    It ends with the block, or else once this process and those that it has forked are gone.
    """
    segment = f"/dev/shm/hwtap.{os.geteuid()}.private.{secrets.randbits(32)}"
    # As shm/lent_names.hpp has it, so that only this job's processes take the segment for theirs.
    if (job := os.environ.get("SLURM_JOB_ID", "")).isdigit():
        segment += f".job-{job}"
    listed = sources if sources is None or isinstance(sources, str) else ",".join(sources)
    options = {"segment": segment, "period": period, "sources": listed, "cpu": cpu, "config": config, "root": root}
    words = [_program(), "--private", *(f"--{name}={value}" for name, value in options.items() if value is not None)]
    owner = os.getpid()
    with tempfile.TemporaryFile("w+", errors="replace") as messages:
        # In a session of its own, so that Ctrl-C in a notebook leaves it running.
        process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=messages,
                                   start_new_session=True)
        assert process.stdin and process.stdout
        try:
            ready = process.stdout.readline()
            # pread, since the engine shares this file's offset and goes on writing there.
            said = os.pread(messages.fileno(), 1 << 16, 0).decode(errors="replace")
            if not ready:
                failure = ValueError if process.wait() == 2 else NoEngineError
                raise failure(said.strip() or "hwtapd died as it started")
            sys.stderr.write(said)
            with Reader(segment) as reader, _named_for_children(segment):
                sys.stderr.write(await_sources(segment))
                yield reader
        finally:
            process.stdin.close()
            process.stdout.close()
            # A child of fork also holds the pipe, and must not end its parent's engine.
            if os.getpid() == owner:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(2)
