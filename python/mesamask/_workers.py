"""Threads for a plain function that has several calls in flight."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Workers:
    """Runs at most `limit` calls at once, counting those that have timed out and still run.

    Its threads are daemons, so that a call that never returns does not keep Python from exiting.
    """

    def __init__(self, limit: int) -> None:
        self._places = threading.Semaphore(limit)

    def submit(
        self, function: Callable[..., Any], /, *arguments: object, **keywords: object
    ) -> Future[Any]:
        future: Future[Any] = Future()

        def work() -> None:
            with self._places:
                if not future.set_running_or_notify_cancel():
                    return
                try:
                    future.set_result(function(*arguments, **keywords))
                except BaseException as error:  # The caller decides what it means.
                    future.set_exception(error)

        threading.Thread(target=work, name="mesamask", daemon=True).start()
        return future
