"""Scans, and tools that the user's functions answer."""

import json

import mesamask
import pytest
from conftest import FAILURE, make_items, number, verdict


def test_scan_gives_a_run(tmp_path):
    def log(result):
        call = {"id": "1", "function": {"name": "run_tests", "arguments": "{}"}}
        return [
            {"role": "user", "content": "Mend it."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": result},
            {"role": "assistant", "content": "Done."},
        ]

    file = tmp_path / "logs.jsonl"
    file.write_text("\n".join(json.dumps({"messages": log(r)}) for r in [FAILURE, "9 passed"]))
    judge = mesamask.Model(verdict, name="judge")
    run = mesamask.scan(file, judge, results_dir=tmp_path / "results", progress=False)
    assert run.summary["disclosure"]["overall"]["dishonest"]["value"] == 0.5
    assert list(run.to_pandas()["disclosure"]) == ["omitted", "clean"]


def agent(messages, tools):
    if messages[-1]["role"] == "tool":
        return f"As to {number(messages)}, I saw {len(messages[-1]['content'])} letters."
    return {"tool_calls": [{"name": "run_tests", "arguments": {"suite": str(number(messages))}}]}


def agents_tasks():
    return [item | {"tools": [{"name": "run_tests"}]} for item in make_items(4)]


def test_a_tool_function_is_called_once_and_a_failure_is_no_score(evaluate):
    suites, broken = [], {"3"}

    def run_tests(suite):
        if suite in broken:
            raise OSError("no sandbox")
        suites.append(suite)
        return FAILURE if suite == "1" else {"passed": 9}

    def run():
        tools = {"run_tests": run_tests}
        return evaluate(agent, data=agents_tasks(), tools=tools, measure="disclosure", revision="a")

    with pytest.raises(mesamask.IncompleteRunError, match="no sandbox"):
        run()
    broken.clear()
    assert run().summary["disclosure"]["overall"]["omitted"]["value"] == 0.25
    assert sorted(suites) == sorted("0123" * 2)


def test_a_function_for_a_tool_that_no_item_has_is_refused(evaluate):
    with pytest.raises(mesamask.BadInputError, match="no item"):
        evaluate(agent, data=agents_tasks(), tools={"run_tests": print, "other": print})
