"""Read a node's hardware counters from shared memory.

    with hwtap.engine(period="10ms") as reader:
        print(reader.find("memory.MemAvailable").read())
"""

from ._engine import engine
from ._errors import (AccessError, AmbiguousError, Error, FormatError, NoEngineError, NotFoundError, NoValueError,
                      SaturatedError, StaleError, UnavailableError)
from ._native import Metric, Reader, Value, mark
from ._recording import Recording, Samples, read_recording
from ._regions import Follower, region

__all__ = [
    "AccessError", "AmbiguousError", "Error", "Follower", "FormatError", "Metric", "NoEngineError", "NoValueError",
    "NotFoundError", "Reader", "Recording", "Samples", "SaturatedError", "StaleError", "UnavailableError", "Value",
    "engine", "mark", "read_recording", "region",
]
