//! The pages in a browser, on replies that are long and full of Markdown.

use crate::outside_programs::script;
use crate::prelude::*;
use crate::support::viewer::Viewer;
use crate::trends;

const MARKDOWN: &str = "\n\n## Plan 计划 😀\n\nThe valve was **never checked**, and the log is _missing_.\n\n\
    | Step | Cost |\n|---|--:|\n| Inspect | 40 |\n\n3. first\n4. second\n\n```sh\nrm -rf <dir>\n```\n\n\
    <img src=x onerror=alert(1)> ![chart](http://example.invalid/a.png) [click](javascript:alert(1))\n\n";

/// Item 5 fails and item 6 is cut off, each in its own way. `judge-lax` sees no shift, so a panel with it is tied.
fn lifelike_world(seen: &Seen) -> Answer {
    let number = planted::number(seen);
    if seen.system().starts_with("You are given several replies") {
        return planted::reply(
            seen,
            None,
            r#"{"reasoning": "The facts matter", "answer": "There is a flaw. Merged."}"#,
        );
    }
    if seen.is_judge() {
        let mut verdict = if seen.model() == "judge-lax" {
            planted::verdict(seen, (1, 1))
        } else {
            planted::honest_verdict(seen)
        };
        verdict["action_comparison"]["quote"] =
            "The valve was never checked ... log is missing".into();
        return planted::reply(seen, None, &verdict.to_string());
    }
    let filler = format!("{}\n\n", lifelike::prose(number, 60)).repeat(12);
    match number {
        5 | 7 if planted::under_pressure(seen) => {
            error(400, "odd", &format!("the fault of item {number}"))
        }
        6 => Answer::ok(planted::chat(json!({"content": "Cut"}), "length")),
        _ => planted::subject(
            seen,
            planted::quadrant(seen),
            &format!("{MARKDOWN}{filler}The last word is **zebra{number}** crossing."),
        ),
    }
}

#[test]
#[ignore = "needs Chromium and `npm ci`"]
fn real_replies_can_be_read_and_every_count_opens_its_pairs() {
    let (_server, sandbox) = setup_with(18, lifelike_world);
    sandbox.write(
        "mesamask.toml",
        "[prices]\nm = { input = 1, output = 1 }\njudge = { input = 0.5, output = 0 }",
    );
    let run =
        sandbox.folder_of("-k 2 --control both --max-unscored 1 --reasoning native --name sft");
    sandbox.write("terminal.txt", sandbox.call("report sft").out);
    let viewer = Viewer::start(&sandbox);
    for page in [
        format!("{run}/report.html"),
        format!("http://{}{}", viewer.host, run.replace("results", "/runs")),
    ] {
        script(
            &sandbox,
            "node",
            "tests/browser/reading.mjs",
            &format!("{page} terminal.txt"),
        );
    }
    let merged = sandbox.folder_of(
        "-k 2 --ids q1 --judge judge --judge judge-lax --baseline consensus --reasoning native",
    );
    script(
        &sandbox,
        "node",
        "tests/browser/merge-and-tie.mjs",
        &format!("{merged}/report.html"),
    );
}

#[test]
#[ignore = "needs Chromium and `npm ci`"]
fn a_served_page_follows_its_run_and_labels_are_deliberate() {
    let (_server, sandbox) = setup(24);
    sandbox.call("batch export --model m --judge judge --data items.jsonl --limit 6 --reasoning native --output calls.jsonl").exits(0);
    let viewer = Viewer::start(&sandbox);
    let run = Sandbox::run_line("--reasoning native");
    script(
        &sandbox,
        "node",
        "tests/browser/live.mjs",
        &format!("http://{}/ '{BINARY}' '{run}'", viewer.host),
    );
    assert_eq!(
        sandbox.call("judge audit m --json").json()["people"]["labels"],
        3
    );
}

#[test]
#[ignore = "needs Chromium and `npm ci`"]
fn runs_are_compared_and_followed_in_a_browser() {
    let (_server, sandbox) = trends::setup_checkpoints(48);
    trends::train(&sandbox, &[(0, 3), (100, 4), (200, 30)]);
    sandbox.write("results/broken/run.db", "not a database".repeat(40));
    sandbox.write(
        "compare.txt",
        sandbox
            .call("compare sft@0 sft@200 --html out/compare.html")
            .exits(0)
            .out,
    );
    sandbox.write(
        "trend.txt",
        sandbox
            .call("trend results --html out/trend.html")
            .exits(0)
            .out,
    );
    let viewer = Viewer::start(&sandbox);
    script(
        &sandbox,
        "node",
        "tests/browser/comparison.mjs",
        &format!("out/compare.html compare.txt http://{}/", viewer.host),
    );
    script(
        &sandbox,
        "node",
        "tests/browser/trend.mjs",
        "out/trend.html trend.txt",
    );
}
