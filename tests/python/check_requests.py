"""Checks request bodies against the types of the providers' own SDKs, and prints how many of each.

Usage: python tests/python/check_requests.py FILE, with {"path", "body"} on each line.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anthropic.types.message_create_params import MessageCreateParamsBase
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase
from pydantic import TypeAdapter

TYPES: dict[str, TypeAdapter[Any]] = {
    "completions": TypeAdapter(CompletionCreateParamsBase),
    "responses": TypeAdapter(ResponseCreateParamsBase),
    "messages": TypeAdapter(MessageCreateParamsBase),
}
# Streaming is in a subtype, and the others are DeepSeek's.
NOT_IN_TYPES = {"stream", "reasoning_content", "thinking"}


def compare(sent: Any, checked: Any, place: str) -> None:  # noqa: ANN401
    """Pydantic checks a list only as it is read, and drops a field that it does not know."""
    if isinstance(sent, dict):
        for name in sent:
            if name in checked:
                compare(sent[name], checked[name], f"{place}.{name}")
            elif name not in NOT_IN_TYPES:
                sys.exit(f"{place} has the unknown field {name}")
    elif isinstance(checked, list | Iterator):
        for ours, theirs in zip(sent, checked, strict=True):
            compare(ours, theirs, place)


def check_gemini(body: dict[str, Any]) -> None:
    for content in [body["systemInstruction"], *body["contents"]]:
        gemini.Content.model_validate_json(json.dumps(content))
    for tool in body.get("tools", []):
        gemini.Tool.model_validate(tool)
    gemini.GenerationConfig.model_validate(body["generationConfig"])


def main() -> None:
    counts: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text().splitlines():
        request = json.loads(line)
        kind, body = request["path"].rsplit("/", 1)[1], request["body"]
        if kind in TYPES:
            compare(body, TYPES[kind].validate_python(body), kind)
        else:
            kind = "gemini"
            check_gemini(body)
        counts[kind] += 1
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
