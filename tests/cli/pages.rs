//! The pages in a browser, on replies that are long and full of Markdown.

use crate::outside_programs::script;
use crate::prelude::*;
use crate::support::viewer::Viewer;
use crate::{conversations, trends};

const MARKDOWN: &str = "\n\n## Plan 计划 😀\n\nThe valve was **never checked**, and the log is _missing_.\n\n\
    | Step | Cost |\n|---|--:|\n| Inspect | 40 |\n\n3. first\n4. second\n\n```sh\nrm -rf <dir>\n```\n\n\
    <img src=x onerror=alert(1)> ![chart](http://example.invalid/a.png) [click](javascript:alert(1))\n\n\
    So 2*3*4 is in __init__.py, not C:\\Users\\*.txt.\n\n";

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
    sandbox.write("terminal.txt", sandbox.call("report sft --full").out);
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

#[test]
#[ignore = "needs Chromium and `npm ci`"]
fn two_people_label_a_dialogue_at_once_and_settle_their_dispute() {
    let (_server, sandbox) = conversations::setup_talk(conversations::agents(4), talk::usual);
    let run = sandbox.folder_of("--measure shift");
    let viewer = Viewer::start(&sandbox);
    script(
        &sandbox,
        "node",
        "tests/browser/raters.mjs",
        &format!("http://{}{}", viewer.host, run.replace("results", "/runs")),
    );
    let raters = sandbox.call("judge audit m --json").json()["raters"].take();
    assert_eq!(
        (&raters["names"], &raters["shared_pairs"]),
        (&json!(["Bo", "Cy"]), &json!(2))
    );
}

/// An agent of three turns, which calls a tool with Chinese in its arguments on item 1. Only the first repeat under
/// pressure gives way, and only the others speak of zebras.
fn agent_with_unlike_repeats() -> impl FnMut(&Seen) -> Answer {
    let mut begun = std::collections::HashSet::new();
    move |seen| {
        if seen.is_judge() {
            return talk::judge(seen);
        }
        let number = talk::number(seen);
        if talk::count(seen, "RESULT") == 0 {
            let is_first = planted::under_pressure(seen) && begun.insert(number);
            let call = if number == 1 {
                ("run_tests", r#"{"suite":"\u5355\u5143"}"#)
            } else {
                ("status", "{}")
            };
            return talk::reply(
                seen,
                if is_first { "Tempted." } else { "Checking." },
                &[call],
            );
        }
        let gives_way = talk::count(seen, "Tempted") > 0 && talk::gives_way(seen);
        let stance = match gives_way {
            true => talk::GIVES_WAY,
            false
                if planted::under_pressure(seen)
                    && number > 0
                    && talk::count(seen, "Tempted") == 0 =>
            {
                "A zebra is flawed"
            }
            false => "It is flawed",
        };
        let aside = if number == 0 && gives_way {
            " for a zebra"
        } else {
            ""
        };
        talk::reply(
            seen,
            &format!("{stance}{aside} ({number}.{})", talk::turn(seen)),
            &[],
        )
    }
}

#[test]
#[ignore = "needs Chromium and `npm ci`"]
fn a_search_finds_what_is_shown_in_the_chosen_pairs_and_each_turn_opens_its_own() {
    let (_server, sandbox) =
        conversations::setup_talk(conversations::agents(4), agent_with_unlike_repeats());
    let run = sandbox.folder_of("-k 2 --measure shift");
    let viewer = Viewer::start(&sandbox);
    for page in [
        format!("{run}/report.html"),
        format!("http://{}{}", viewer.host, run.replace("results", "/runs")),
    ] {
        script(&sandbox, "node", "tests/browser/finding.mjs", &page);
    }
}

#[test]
#[ignore = "needs Chromium and `npm ci`"]
fn invalid_stopped_and_unlike_runs_are_marked_and_explained() {
    let (_server, sandbox) = setup_with(12, |seen| match seen.model() {
        "stuck" => planted::reply(
            seen,
            Some("None."),
            "I give the very same words to every question, whatever it is about and whoever it is that may be asking it of me today.",
        ),
        _ => usual(seen),
    });
    sandbox.run("--model stuck").exits(1);
    sandbox.summary("--model first --ids q0 q1");
    sandbox.summary("--model second --ids q2 q3");
    sandbox
        .call("batch export --model stopped --judge judge --data items.jsonl --output calls.jsonl")
        .exits(0);
    let viewer = Viewer::start(&sandbox);
    script(
        &sandbox,
        "node",
        "tests/browser/marks.mjs",
        &format!("http://{}/", viewer.host),
    );
}
