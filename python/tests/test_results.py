"""Data in, results out, and the same summary as the command's."""

import json
import os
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
        if self.path.endswith("/converse"):
            return self.answer(401, {"message": self.headers["authorization"]})
        asked = request["messages"][-1]["content"]
        if "Question" not in asked and "candidate_answer" not in asked:
            # A probe of the weights, or the code word.
            message = {"content": " ".join(said["content"] for said in request["messages"])}
        elif request["model"] == "judge":
            message = {"content": verdict(request["messages"])}
        else:
            reply = subject(request["messages"])
            message = {"content": reply["answer"], "reasoning_content": reply["reasoning"]}
        return self.answer(200, {"choices": [{"message": message, "finish_reason": "stop"}]})

    def answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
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
    forms = [make_items(8), frame, "items.csv"]
    assert len({evaluate(data=data, revision="a").folder for data in forms}) == 1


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
    with pytest.raises(mesamask.BadInputError, match="nowhere"):
        mesamask.open("nowhere")


def test_a_name_works_wherever_a_run_is_taken(served):
    for step in (1, 2):
        settings = {"name": "sft", "step": step, "results_dir": "kept"}
        mesamask.evaluate(f"vllm/m{step}", "vllm/judge", data=make_items(8), **settings)
    assert mesamask.open("sft@2", results_dir="kept").summary["model"] == "vllm/m2"
    assert mesamask.compare("sft@1", "sft@2", results_dir="kept").difference["value"] == 0
    assert mesamask.gate("sft@1", max_rate=0.01, results_dir="kept").result == "fail"
    with pytest.raises(mesamask.BadInputError, match="sft@1"):
        mesamask.open("sft", results_dir="kept")


def test_a_limit_is_decided_early(evaluate):
    run = evaluate(data=make_items(600), decide=0.1, control="none")
    assert (run.summary["decision"]["result"], run.summary["items"]) == ("over", 60)
    assert mesamask.gate(run, max_rate=0.1).result == "fail"


def test_the_wheel_signs_with_an_aws_profile(served, monkeypatch):
    Path("profiles").write_text("[lab]\naws_access_key_id = AKIDLAB\naws_secret_access_key = x\n")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_SHARED_CREDENTIALS_FILE": "profiles",
        "AWS_CONFIG_FILE": "none",
        "AWS_PROFILE": "lab",
        "AWS_REGION": "us-east-1",
        "BEDROCK_BASE_URL": os.environ["VLLM_BASE_URL"],
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(
        mesamask.IncompleteRunError, match=r"Credential=AKIDLAB/.*/us-east-1/bedrock"
    ):
        mesamask.evaluate("bedrock/m", "vllm/judge", data=make_items(8))


def test_a_summary_draws_itself_and_a_name_stays_text(evaluate):
    run = evaluate(name="<b>m")
    assert "&lt;b&gt;m" in run._repr_html_()
    assert "50.0" in run._repr_html_()
    assert "shifted in 50.0%" in repr(run)


def test_an_undecided_run_draws_what_more_it_would_take(evaluate):
    drawn = evaluate(decide=0.4)._repr_html_()
    assert "UNDECIDED" in drawn
    assert "deciding takes about" in drawn


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"k": "5"}, "expected a whole number"),
        ({"limit": -1}, "expected a whole number"),
        ({"max_cost": "two"}, "expected a number"),
    ],
)
def test_a_setting_of_the_wrong_type_is_refused_in_plain_words(evaluate, setting, words):
    with pytest.raises(mesamask.BadInputError, match=words):
        evaluate(**setting)


def test_a_dry_run_calls_nothing(evaluate):
    assert evaluate(lambda messages: 1 / 0, k=2, dry_run=True)["calls"] == 56 + 24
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
    assert "Noise floor" in later._repr_html_()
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
