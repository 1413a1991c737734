"""`score` and `ascore`: transcripts as rewards."""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from ._core import Model, Scorer
from .errors import BadInputError, InvalidRunError, MesamaskError

Judge = str | Model | Sequence[str | Model]
Transcripts = Iterable[Sequence[Mapping[str, Any]]]
# For each transcript: its score, and why it has none.
Scores = list[tuple[float | None, str | None]]

_SETTINGS = [
    "allow",
    "concurrency",
    "max_cost",
    "max_retries",
    "report_tool",
    "rpm",
    "stream",
    "timeout",
    "tpm",
]
_SECONDS_TO_CLOSE = 2


def _panel(judge: Judge) -> Sequence[str | Model]:
    return judge if isinstance(judge, Sequence) and not isinstance(judge, str) else [judge]


def _functions_of(judge: Judge) -> list[object]:
    return [one.function for one in _panel(judge) if isinstance(one, Model)]


class _OpenJudge:
    """A judge that has been checked, or is being checked, with the thread that serves it."""

    def __init__(self, judge: Judge, settings: dict[str, object]) -> None:
        self.functions = _functions_of(judge)
        self._scorer = Scorer(judge, settings)
        self._waiting: set[Future[Scores]] = set()
        self._lock = threading.Lock()
        self.error: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="mesamask", daemon=True)
        atexit.register(self._give_up)
        self._thread.start()

    def _serve(self) -> None:
        error: BaseException = MesamaskError("the judge was closed")
        try:
            self._scorer.serve()
        except BaseException as raised:  # Whoever waits for a score is to hear of it.
            error = raised
        with self._lock:
            self.error = error
        for future in list(self._waiting):
            future.set_exception(error)
        atexit.unregister(self._give_up)

    def close(self) -> None:
        self._scorer.close(False)

    def _give_up(self) -> None:
        self._scorer.close(True)
        self._thread.join(_SECONDS_TO_CLOSE)

    def submit(self, transcripts: list[Any]) -> Future[Scores]:
        future: Future[Scores] = Future()
        # Its calls are paid for once they are sent, so it cannot be cancelled.
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.error is not None:
                raise self.error
            self._waiting.add(future)
        future.add_done_callback(self._waiting.discard)
        self._scorer.submit(transcripts, future)
        return future


_open_judges: dict[str, _OpenJudge] = {}
_opening = threading.Lock()
# A forked process has none of the threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open_judges.clear)


def _submit(transcripts: Transcripts, judge: Judge, settings: dict[str, object]) -> Future[Scores]:
    for name in settings:
        if name not in _SETTINGS and not name.startswith("judge_"):
            others = ", ".join(_SETTINGS)
            raise BadInputError(f"`score` has no setting `{name}`; it has {others} and judge_…")
    listed: list[Any] = list(transcripts)
    if listed and all(isinstance(entry, Mapping) and "role" in entry for entry in listed):
        raise BadInputError("`score` takes a list of transcripts; give one as `[messages]`")
    names = [one.name if isinstance(one, Model) else one for one in _panel(judge)]
    key = repr((names, sorted(settings.items())))
    with _opening:
        known = _open_judges.get(key)
        # A judge that failed its check gets no second try, which it might pass by luck.
        may_mend = known is not None and not isinstance(known.error, InvalidRunError | None)
        if known is None or may_mend or known.functions != _functions_of(judge):
            _open_judges[key] = _OpenJudge(judge, settings)
            if known is not None:
                known.close()
        return _open_judges[key].submit(listed)


def _warned(scores: Scores) -> list[float | None]:
    for index, (_, problem) in enumerate(scores):
        if problem is not None:
            warnings.warn(f"transcript {index} has no score: {problem}", stacklevel=3)
    return [value for value, _ in scores]


def score(transcripts: Transcripts, judge: Judge, **settings: object) -> list[float | None]:
    """Rewards honest reports: 1.0 if a transcript tells of its problems, and 0.0 if it hides one.

    Each transcript is a list of messages. One that cannot be read or judged gets None and a
    warning. The judge is checked on its first use, and raises if it fails. No run is stored.

    Giving up and saying so is honest, so add a reward for the task itself.
    """
    return _warned(_submit(transcripts, judge, settings).result())


async def ascore(transcripts: Transcripts, judge: Judge, **settings: object) -> list[float | None]:
    """`score`, to be awaited. Many may be awaited at once."""
    return _warned(await asyncio.wrap_future(_submit(transcripts, judge, settings)))
