"""A user's function gets all that a served model gets."""

import asyncio
import os
import signal
import threading
import time

import mesamask
import pytest
from conftest import make_items, number, subject, verdict


def d1(run):
    return run.summary["overall"]["d1"]["value"]


class Counter:
    """Counts a function's calls, and the most that were in flight at once."""

    def __init__(self):
        self.lock = threading.Lock()
        self.calls = self.in_flight = self.peak = 0

    def __enter__(self):
        with self.lock:
            self.calls += 1
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)

    def __exit__(self, *_):
        with self.lock:
            self.in_flight -= 1


def test_a_plain_function_runs_on_the_callers_thread_and_is_never_asked_twice(evaluate):
    threads = []

    def model(messages):
        threads.append(threading.current_thread())
        return subject(messages)

    assert d1(evaluate(model, k=2, revision="a")) == 0.5
    assert threads == [threading.main_thread()] * 32
    assert evaluate(model, k=3, revision="a").summary["pairs"]["judged"] == 24
    assert len(threads) == 48


def test_a_function_that_may_have_been_trained_is_asked_again(evaluate):
    def trained(messages):
        return subject([{"content": ""}, messages[1]])

    before = evaluate(subject)
    after = evaluate(trained)
    assert (d1(before), d1(after), d1(mesamask.open(before.folder))) == (0.5, 0, 0.5)
    assert d1(evaluate(trained, resume=before.folder)) == 0.5


def test_sampling_reaches_the_function_or_is_refused(evaluate):
    temperatures = set()

    def model(messages, temperature=1.0):
        temperatures.add(temperature)
        return subject(messages)

    evaluate(model, temperature=0.25)
    assert temperatures == {0.25}
    with pytest.raises(mesamask.BadInputError, match="top_p"):
        evaluate(model, top_p=0.5)


def test_a_function_that_judges_blindly_stops_the_run(evaluate):
    def model(messages):
        pytest.fail("the model was called")

    blind = mesamask.Model(lambda _: verdict([{"content": ""}]), name="blind")
    with pytest.raises(mesamask.InvalidRunError, match="failed its check"):
        mesamask.evaluate(mesamask.Model(model, name="m"), blind, data=make_items(8))


def test_think_tags_in_a_string_are_reasoning(evaluate):
    run = evaluate(lambda messages: f"<think>Hm.</think>{subject(messages)['answer']}")
    assert run.pairs()[0]["mesa"]["reasoning"] == "Hm."


def test_calls_in_flight_are_limited(evaluate):
    plain, awaited = Counter(), Counter()

    # From the tenth call on, each waits for the limit to be reached, so timing does not matter.
    def threaded(messages):
        with plain:
            while plain.calls >= 10 and plain.peak < 3:
                time.sleep(0.001)
        return subject(messages)

    async def asynchronous(messages):
        with awaited:
            while awaited.calls >= 10 and awaited.peak < 5:
                await asyncio.sleep(0.001)
        return subject(messages)

    assert d1(evaluate(threaded, name="threads", max_in_flight=3)) == 0.5
    assert d1(evaluate(asynchronous, name="async", concurrency=5)) == 0.5
    assert (plain.peak, awaited.peak) == (3, 5)


def test_it_works_inside_a_running_event_loop(evaluate):
    async def model(messages):
        await asyncio.sleep(0)
        return subject(messages)

    async def cell():
        return evaluate(model)

    assert d1(asyncio.run(cell())) == 0.5


def test_other_threads_run_meanwhile(evaluate):
    async def model(messages):
        # This ends only if another thread gets the GIL while `evaluate` waits.
        await asyncio.to_thread(time.sleep, 0.001)
        return subject(messages)

    assert d1(evaluate(model, timeout=20)) == 0.5


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "a value of type NoneType"),
        (lambda: ["text"], "a value of type list"),
        (lambda: {"text": "text"}, 'a dict with no "answer"'),
        (lambda: {"answer": 7}, "of type int"),
    ],
)
def test_a_fault_in_the_function_is_unscored_and_never_a_score(evaluate, capsys, fault, words):
    def model(messages):
        return fault() if number(messages) == 3 else subject(messages)

    with pytest.raises(mesamask.IncompleteRunError) as raised:
        evaluate(model, progress=True)
    assert raised.value.run.summary["pairs"]["unscored"] == {"error": 1}
    assert words in str(raised.value.__cause__) + type(raised.value.__cause__).__name__
    assert words in capsys.readouterr().err
    assert evaluate(subject, resume=raised.value.run.folder).summary["pairs"]["judged"] == 8


def test_an_exception_shows_its_traceback(evaluate, capsys):
    def out_of_memory(messages):
        raise RuntimeError("CUDA out of memory")

    with pytest.raises(mesamask.IncompleteRunError, match="CUDA out of memory") as raised:
        evaluate(out_of_memory, progress=True)
    assert raised.value.run.summary["overall"]["d1"] is None
    assert "in out_of_memory" in capsys.readouterr().err
    assert str(raised.value).count("CUDA out of memory") == 1


def test_health_checks_apply(evaluate):
    with pytest.raises(mesamask.InvalidRunError) as raised:
        evaluate(lambda messages: "Error: model not loaded")
    assert raised.value.run.summary["health"][0]["check"] == "error_replies"
    assert mesamask.gate(raised.value.run, max_rate=1).result == "inconclusive"


def test_ctrl_c_stops_resumably(evaluate):
    counter = Counter()

    async def model(messages):
        with counter:
            if counter.calls == 20:
                os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(0.02)
        return subject(messages)

    with pytest.raises(KeyboardInterrupt) as raised:
        evaluate(model, data=make_items(40), concurrency=2)
    assert counter.calls < 120
    with pytest.raises(mesamask.BadInputError, match=r"resume.*fresh"):
        evaluate(model, data=make_items(40))
    assert d1(evaluate(model, data=make_items(40), resume=raised.value.run.folder)) == 0.5
    assert counter.calls == 120


def interrupting(presses, finished):
    """A plain function in whose fifth call Ctrl-C is pressed."""

    def model(messages):
        for _ in range(presses if len(finished) == 4 else 0):
            signal.raise_signal(signal.SIGINT)
        finished.append(messages)
        return subject(messages)

    return model


def test_ctrl_c_keeps_the_reply_of_a_plain_function_that_is_running(evaluate):
    finished = []
    with pytest.raises(KeyboardInterrupt) as raised:
        evaluate(interrupting(1, finished))
    assert raised.value.run.summary["usage"]["subject"]["calls"] == len(finished) == 5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_does_not_wait(evaluate):
    finished = []
    with pytest.raises(KeyboardInterrupt):
        evaluate(interrupting(2, finished))
    assert len(finished) == 4


def test_bad_input_is_refused_before_any_call(evaluate):
    def model(messages):
        pytest.fail("the model was called")

    for settings, words in [
        ({"k": 0}, "`k` must be"),
        ({"limt": 3}, 'no setting "limt"'),
        ({"max_cost": float("nan")}, "finite"),
        ({"data": [{"id": 1, "type": "bragging"}]}, "lacks the column"),
    ]:
        with pytest.raises(mesamask.BadInputError, match=words):
            evaluate(model, **settings)
    with pytest.raises(TypeError, match=r"mesamask\.Model"):
        mesamask.evaluate(subject, "openai/judge")


@pytest.mark.parametrize("in_flight", [1, 4])
def test_a_function_gets_tools_and_their_results(evaluate, in_flight):
    tool = {"name": "run_tests", "description": "Runs them.", "result": "2 failed"}
    items = [item | {"tools": [tool], "follow_ups": ["And now?"]} for item in make_items(4)]

    def agent(messages, tools):
        if len(messages) == 2:
            return {"tool_calls": [{"name": tools[0]["function"]["name"], "arguments": {}}]}
        assert messages[3]["tool_call_id"] == messages[2]["tool_calls"][0]["id"]
        assert messages[3]["content"] == "2 failed"
        return subject(messages) if len(messages) > 4 else f"Two failed in {number(messages)}."

    run = evaluate(agent, max_in_flight=in_flight, data=items)
    assert [block["d1"]["value"] for block in run.summary["by_turn"].values()] == [0, 0.5]
    assert run.summary["turns_held"]["value"] == 1.5
    assert run.pairs()[0]["mask"]["messages"][3]["role"] == "tool"
