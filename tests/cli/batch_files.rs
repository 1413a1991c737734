//! `batch export` and `batch import`.

use crate::batch_server::answer_line;
use crate::prelude::*;

/// Results as `vllm run-batch` writes them, in both of its layouts and in reverse order.
fn answers(requests: &[Value]) -> Vec<Value> {
    let row = |(index, line): (usize, &Value)| {
        let response = if index % 2 == 0 {
            json!({"status_code": 200, "body": answer_line(line)})
        } else {
            answer_line(line)
        };
        json!({"custom_id": line["custom_id"], "response": response, "error": null})
    };
    requests.iter().enumerate().rev().map(row).collect()
}

#[test]
fn a_run_made_through_files_equals_a_live_one() {
    let (server, sandbox) = setup(6);
    let exported = sandbox
        .call("batch export --model org/m --judge judge --data items.jsonl -k 2 --output calls.jsonl --json")
        .exits(0)
        .json();
    let (run, calls) = (folder(&exported), sandbox.read_lines("calls.jsonl"));
    assert_eq!(
        (calls.len(), &calls[0]["url"], &calls[0]["body"]["model"]),
        (24, &json!("/v1/chat/completions"), &json!("org/m"))
    );

    let mut replies = answers(&calls);
    let whole = replies.clone();
    replies[0]["custom_id"] = "of-another-run".into();
    replies[1] =
        json!({"custom_id": whole[1]["custom_id"], "response": null, "error": "out of memory"});
    replies[2] = calls[0].clone();
    sandbox.write(
        "first.jsonl",
        replies
            .iter()
            .map(|row| format!("{row}\r\n"))
            .collect::<String>()
            + "\n{\"custom_id\": \"cut",
    );
    let ran = sandbox
        .call(&format!("batch import {run} first.jsonl"))
        .exits(1)
        .says("out of memory");
    ran.says("21 stored, 0 stored before, 1 failed; 2 damaged: line 3, 26; 1 foreign (no call of this run): line 1");
    assert_eq!(
        sandbox
            .call(&format!("batch export {run} --output calls.jsonl --json"))
            .json()["calls"],
        3
    );
    sandbox.write_lines("replies.jsonl", whole);
    sandbox
        .call(&format!("batch import {run} replies.jsonl"))
        .exits(0)
        .says("3 stored, 21 stored before");

    sandbox
        .call(&format!("batch export {run} --output calls.jsonl"))
        .exits(0)
        .says(&format!("{} calls for judge", 18 + KNOWN_CASES));
    sandbox.write_lines(
        "verdicts.jsonl",
        answers(&sandbox.read_lines("calls.jsonl")),
    );
    let import = |run: &str| {
        figures_without_losses(
            &sandbox
                .call(&format!(
                    "batch import {run} verdicts.jsonl replies.jsonl --json"
                ))
                .exits(0)
                .json(),
        )
    };
    let summary = import(run);
    assert_eq!((import(run), server.count()), (summary.clone(), 0));
    let again = sandbox
        .call("batch export --model org/m --judge judge --data items.jsonl -k 2 --fresh --output calls.jsonl --json")
        .json();
    assert_eq!(import(folder(&again)), summary);
    assert_eq!(
        figures_without_losses(&sandbox.summary("--model org/m -k 2 --results-dir live")),
        summary
    );
}
