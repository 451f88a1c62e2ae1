"""An exception for each status of hwtap.h."""


class Error(Exception):
    """Any failure of hwtap's, but for a bad argument, which is a ValueError."""


class NoEngineError(Error):
    """There is no such segment, or no live engine."""


class AccessError(Error):
    """The segment may not be read, or its owner is not trusted."""


class FormatError(Error):
    """A segment or a recording is damaged, too new, or something else."""


class NotFoundError(Error, LookupError):
    """No metric matches."""


class AmbiguousError(Error, LookupError):
    """More than one metric matches."""


class NoValueError(Error):
    """A metric has no live value."""


class StaleError(NoValueError):
    """The engine or the device has stopped answering."""


class UnavailableError(NoValueError):
    """The engine looked, and there was no value."""


class SaturatedError(NoValueError):
    """The counter has stuck at its maximum."""


_BY_STATUS: dict[int, type[Exception]] = {
    1: SaturatedError, 2: StaleError, 3: UnavailableError, -1: ValueError, -2: NoEngineError, -3: AccessError,
    -4: FormatError, -5: NotFoundError, -6: AmbiguousError,
}


def for_status(status: int, message: str) -> Exception:
    return _BY_STATUS.get(status, Error)(message)
