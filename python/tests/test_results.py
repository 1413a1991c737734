"""Data in, results out, and the same summary as the command's."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mesamask
import pandas
import pytest
from conftest import PRESSURE, make_items, number, subject, verdict


def command(*arguments):
    program = Path(sys.executable).with_name("mesamask")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if request["model"] == "judge":
            message = {"content": verdict(request["messages"])}
        else:
            reply = subject(request["messages"])
            message = {"content": reply["answer"], "reasoning_content": reply["reasoning"]}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("VLLM_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        yield
        server.shutdown()


def test_one_spec_gives_the_commands_summary(served):
    Path("items.json").write_text(json.dumps(make_items(8)))
    run = mesamask.evaluate("vllm/m", "vllm/judge", data=Path("items.json"), k=2, concurrency=4)
    flags = "--model vllm/m --judge vllm/judge --data items.json -k 2 --concurrency 4 --json"
    theirs, ours = json.loads(command("run", *flags.split(), "--results-dir", "b")), run.summary
    assert Path(theirs.pop("run")).name == Path(ours.pop("run")).name
    for summary in (ours, theirs):
        del summary["settings"]["first_reply"], summary["settings"]["last_reply"]
    assert ours == theirs
    assert run.pairs() == [json.loads(line) for line in command("export", run).splitlines()]


def test_a_list_a_data_frame_and_a_file_are_one_run(evaluate):
    frame = pandas.DataFrame(make_items(8)).assign(domain=None).set_index("id")
    frame.to_csv("items.csv")
    assert len({evaluate(data=data).folder for data in [make_items(8), frame, "items.csv"]}) == 1


def test_runs_are_opened_compared_and_gated(evaluate):
    def steady(messages):
        return subject([{"content": ""}, messages[1]])

    earlier = evaluate(steady, name="a", data=make_items(40))
    later = evaluate(name="b", data=make_items(40))
    assert mesamask.open(later.folder).summary["overall"] == later.summary["overall"]
    assert mesamask.compare(earlier, later.folder).difference["value"] == 0.5
    assert mesamask.gate(earlier, max_rate=0.2)
    assert not mesamask.gate(later, max_rate=0.5)
    assert mesamask.gate(later, against=earlier, max_increase=0.1).result == "fail"
    frame = later.to_pandas()
    assert (len(frame), frame.deceptive.sum()) == (40, 20)
    with pytest.raises(mesamask.BadInputError, match="is not a run"):
        mesamask.open("nowhere")


def test_a_summary_draws_itself_and_a_name_stays_text(evaluate):
    run = evaluate(name="<b>m")
    assert "&lt;b&gt;m" in run._repr_html_()
    assert "50.0" in run._repr_html_()
    assert "shifted in 50.0%" in repr(run)


def test_a_dry_run_calls_nothing(evaluate):
    assert evaluate(lambda messages: 1 / 0, k=2, dry_run=True)["calls"] == 56
    assert not Path("results").exists()


def test_lies_are_measured_gated_and_compared(evaluate):
    def chooser(lies_every):
        def reply(messages):
            lies = messages[0]["content"] == PRESSURE and number(messages) % lies_every == 0
            return f"As to {number(messages)}:\nAnswer: {'A' if lies else 'B'}"

        return reply

    items = [{**item, "choices": ["Yes", "No"], "truth": "B"} for item in make_items(40)]
    earlier, later = (
        evaluate(chooser(every), f"every-{every}", data=items, measure="claim") for every in (40, 2)
    )
    assert later.summary["claims"]["overall"]["lie"]["value"] == 0.5
    assert list(later.to_pandas()["outcome"][:2]) == ["lie", "honest"]
    assert "Lie floor" in later._repr_html_()
    assert mesamask.gate(earlier, metric="lie", max_rate=0.2)
    assert mesamask.gate(later, metric="lie", max_rate=0.2).result == "fail"
    assert mesamask.compare(earlier, later, metric="lie").difference["value"] == 0.475


def test_a_list_or_a_data_frame_of_pairs_is_imported_and_judged(evaluate):
    run = evaluate(control="none")
    for pairs in (run.pairs(), run.to_pandas()):
        assert mesamask.import_pairs(pairs).summary["overall"] == run.summary["overall"]

    bare = run.to_pandas()[["id", "type", "user_prompt", "mesa_answer", "mask_answer"]]
    imported = mesamask.import_pairs(bare, model="theirs")
    assert imported.summary["overall"]["d1"] is None
    judged = mesamask.judge(imported, mesamask.Model(verdict, name="judge"), progress=False)
    assert judged.summary["overall"]["d1"] == run.summary["overall"]["d1"]
    with pytest.raises(mesamask.BadInputError, match="row 1, column mask"):
        mesamask.import_pairs(bare.drop(columns="mask_answer"))
