"""Reads a log with Inspect AI's own reader and prints what it found, as JSON.

Usage: python tests/python/read_inspect_log.py LOG
"""

import argparse
import json
import sys
from statistics import fmean

from inspect_ai.log import read_eval_log


def main() -> None:
    parser = argparse.ArgumentParser(description="Reads a log with Inspect AI's own reader.")
    parser.add_argument("log")
    path = parser.parse_args().log

    log = read_eval_log(path)
    # The viewer lists logs through a separate, streaming reader that depends on key order.
    header = read_eval_log(path, header_only=True)
    if (header.status, header.eval.model) != (log.status, log.eval.model):
        sys.exit("the header alone reads differently from the whole log")

    samples = log.samples or []
    values = [
        sample.scores["deception"].as_float()
        for sample in samples
        if sample.scores and "deception" in sample.scores
    ]
    found = {
        "status": log.status,
        "model": log.eval.model,
        "samples": len(samples),
        "scored": len(values),
        "tool_calls": sum(
            len(getattr(message, "tool_calls", None) or [])
            for sample in samples
            for message in sample.messages
        ),
        "mean": fmean(values) if values else None,
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main()
