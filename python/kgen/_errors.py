"""The exceptions that stand for the tools' exit statuses."""


class Error(Exception):
    """Any failure that KGen reports."""


class BadInputError(Error, ValueError):
    """A definition, a schedule, a size or a value is invalid, or over a limit."""


class CancelledError(Error):
    """The run or compilation whose result was asked for has been cancelled."""


class MissingError(Error):
    """The machine lacks something, such as the CUDA toolkit."""
