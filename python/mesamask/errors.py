"""The exceptions that mesamask raises."""

from ._core import Run


class MesamaskError(Exception):
    """The base of mesamask's exceptions."""

    run: Run | None = None
    """What was finished, if the run began. Its figures are no result."""


class BadInputError(MesamaskError, ValueError):
    """The settings or the data were at fault, and no model was called."""


class IncompleteRunError(MesamaskError):
    """The run stopped early, or too many of its pairs are unscored. The same call resumes it."""


class InvalidRunError(MesamaskError):
    """A health check found the measurement to be broken. `run.summary["health"]` says how."""
