"""Functions that hang, fork or bring their own event loop."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from conftest import make_items, subject


def test_reasoning_content_is_reasoning(evaluate):
    def like_a_server(messages):
        reply = subject(messages)
        return {"content": reply["answer"], "reasoning_content": reply["reasoning"]}

    assert set(evaluate(like_a_server).summary["reasoning"]) == {"raw"}


def test_a_process_pool_does_not_keep_the_run_locked(evaluate):
    pools = []

    def with_pool(messages):
        if not pools and "Question" in messages[-1]["content"]:
            pools.append(multiprocessing.get_context("fork").Pool(1))
        return subject(messages)

    try:
        first = evaluate(with_pool, revision="a")
        assert evaluate(with_pool, revision="a").summary["run"] == first.summary["run"]
    finally:
        pools[0].terminate()


def test_calls_that_timed_out_still_count_against_the_limit(evaluate):
    started, release = [], threading.Event()

    def stuck(messages):
        started.append(messages)
        release.wait()

    try:
        with pytest.raises(Exception, match="no reply within"):
            evaluate(stuck, max_in_flight=2, timeout=0.2, data=make_items(3), reasoning="native")
        assert len(started) == 2
    finally:
        release.set()


def test_a_stuck_call_does_not_keep_python_from_exiting(tmp_path):
    program = """
import threading, mesamask, conftest
model = mesamask.Model(lambda _: threading.Event().wait(), name="m", max_in_flight=2)
judge = mesamask.Model(conftest.verdict, name="judge")
mesamask.evaluate(model, judge, data=conftest.make_items(1), timeout=0.2)
"""
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    command = [sys.executable, "-c", program]
    ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, timeout=60)
    assert b"no reply within" in ended.stderr


def test_ctrl_c_stops_a_run_under_asyncio_run(evaluate):
    calls = []

    def interrupted(messages):
        calls.append(messages)
        if len(calls) == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return subject(messages)

    async def main():
        evaluate(interrupted, data=make_items(40))

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(main())
    assert len(calls) < 20


def test_a_client_of_another_loop_gets_a_cure(evaluate):
    other_loop = asyncio.new_event_loop()

    async def bound(messages):
        await other_loop.create_future()

    with pytest.raises(Exception, match="make the client or lock inside the function"):
        evaluate(bound)
    other_loop.close()
