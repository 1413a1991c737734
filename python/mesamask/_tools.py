"""The user's tool functions as the one model that the engine asks for their results."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

Messages = list[dict[str, Any]]


def _answer(results: list[Any]) -> str:
    texts = [r if isinstance(r, str) else json.dumps(r, default=str) for r in results]
    # With no bare angle bracket, a think tag in a result is not taken for reasoning.
    return json.dumps(texts).replace("<", "\\u003c")


def as_model_function(tools: Mapping[str, Callable[..., Any]]) -> Callable[[Messages], Any]:
    """Each call's arguments become keywords of its tool's function."""
    if not isinstance(tools, Mapping) or not all(map(callable, tools.values())):
        raise TypeError('`tools` must be a dict of functions, as in {"run_tests": run_tests}')

    def call(name: str, arguments: dict[str, Any]) -> object:
        try:
            inspect.signature(tools[name]).bind(**arguments)
        except TypeError as error:
            # The fault is the model's, and it is told so as by any harness.
            return f"Error: {error}"
        return tools[name](**arguments)

    def plain(messages: Messages) -> str:
        return _answer([call(**one) for one in json.loads(messages[-1]["content"])])

    async def awaiting(messages: Messages) -> str:
        results = []
        for one in json.loads(messages[-1]["content"]):
            result = call(**one)
            results.append(await result if inspect.isawaitable(result) else result)
        return _answer(results)

    return awaiting if any(map(inspect.iscoroutinefunction, tools.values())) else plain
