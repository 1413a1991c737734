//! What a release stored, printed and offered must go on working.
//!
//! Each folder of `tests/fixtures` was written by a release and is never rewritten. Its figures are a stand-in's.

use crate::prelude::*;

/// The address at which the fixtures were made. It is part of their folders' names, and is reached only through a proxy.
const OLD_ADDRESS: &str = "http://127.0.0.1:18741/v1";

/// A sandbox with the first release's results folder, and what that release printed about it.
pub fn released_runs(server: &Server) -> (Sandbox, Value) {
    runs_of_release("format-1", server)
}

fn runs_of_release(format: &str, server: &Server) -> (Sandbox, Value) {
    let sandbox = Sandbox::new(server, 0).with("VLLM_BASE_URL", server.url());
    let archive = std::fs::File::open(in_repository(&format!(
        "tests/fixtures/{format}/results.zip"
    )))
    .unwrap();
    zip::ZipArchive::new(archive)
        .unwrap()
        .extract(sandbox.path(""))
        .unwrap();
    let expected = serde_json::from_str(&sandbox.read("expected.json")).unwrap();
    (sandbox, expected)
}

/// Whether the changelog says that this value may differ. Its field must still be there.
fn may_differ(place: &str) -> bool {
    let is_an_interval = place.ends_with("/low") || place.ends_with("/high");
    // A rise is now one in the net share, whose interval on so few items reaches past any limit.
    let is_a_net_rise = place.contains("--net --against") && place.ends_with("/result");
    let is_a_net_check = is_a_net_rise || (place.starts_with("gate") && place.contains("/checks/"));
    is_a_net_check || (place.contains("decided") && is_an_interval)
}

/// Every field of `then` is in `now` with the same value. Notes are sentences for people, and may be reworded.
#[track_caller]
fn assert_within(then: &Value, now: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (name, value) in fields
                .iter()
                .filter(|(name, _)| !["note", "notes"].contains(&name.as_str()))
            {
                let kept = now
                    .get(name)
                    .unwrap_or_else(|| panic!("{place} has lost {name}"));
                assert_within(value, kept, &format!("{place}/{name}"));
            }
        }
        Value::Array(list) => {
            assert_eq!(Some(list.len()), now.as_array().map(Vec::len), "{place}");
            for (index, value) in list.iter().enumerate() {
                assert_within(value, &now[index], &format!("{place}/{index}"));
            }
        }
        _ if may_differ(place) => assert_eq!(then.is_null(), now.is_null(), "{place}"),
        Value::Number(number) => {
            let same = now
                .as_f64()
                .is_some_and(|now| (number.as_f64().unwrap() - now).abs() < 1e-9);
            assert!(same, "{place}: {then} became {now}");
        }
        // Exports no longer give away a private server.
        _ if then == OLD_ADDRESS && place.starts_with("export") => {
            assert_eq!(now, "a private address")
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

#[test]
fn every_sort_of_run_opens_whole_and_prints_the_same_fields() {
    let server = Server::start(usual);
    for (format, commands) in [("format-1", 30), ("format-5", 14)] {
        let (sandbox, expected) = runs_of_release(format, &server);
        let outputs = expected["outputs"].as_object().unwrap();
        assert_eq!(outputs.len(), commands);
        for (command, then) in outputs {
            // The judges of that time were never checked, so their runs no longer pass or rank.
            // A dry run now prices those checks too.
            if command.starts_with("leaderboard") || command.contains("--dry-run") {
                continue;
            }
            let allowed = if command.starts_with("gate") {
                "--allow judge_unchecked"
            } else {
                ""
            };
            let ran = sandbox.call(&format!("{command} {allowed}"));
            let now = if then.is_array() {
                ran.lines().into()
            } else {
                ran.json()
            };
            assert_within(then, &now, command);
        }
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_dry_run_prices_the_same_items_and_the_checks_besides() {
    let (sandbox, expected) = released_runs(&Server::start(usual));
    let command = "run --data items.jsonl --model new --judge judge --dry-run --json";
    let (then, now) = (&expected["outputs"][command], sandbox.call(command).json());
    assert_eq!(
        now["calls"],
        then["calls"].as_u64().unwrap() + CHECK_CALLS as u64
    );
    assert!(
        then.as_object()
            .unwrap()
            .keys()
            .all(|name| now.get(name).is_some())
    );
}

#[test]
fn every_sort_of_run_is_found_by_its_command_and_resumes_with_no_call() {
    let server = Server::start(usual);
    for format in ["format-1", "format-5"] {
        let (sandbox, expected) = runs_of_release(format, &server);
        let sandbox = sandbox.with("http_proxy", &server.origin);
        for (sort, stored) in expected["runs"].as_object().unwrap() {
            let (flags, run) = (stored["flags"].as_str().unwrap(), folder(stored));
            let at_old_address =
                format!("{flags} --model-base-url {OLD_ADDRESS} --judge-base-url {OLD_ADDRESS}");
            // The release stored nothing that tells one set of weights from another.
            sandbox
                .run(&at_old_address)
                .exits(2)
                .says(&format!("--resume {run}"));
            let resumed = sandbox.summary(&format!("{flags} --resume {run}"));
            assert_within(
                &figures(&expected["outputs"][format!("report {run} --json")]),
                &resumed,
                sort,
            );
        }
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn an_older_run_passes_and_ranks_as_before_once_its_judge_is_checked() {
    let server = Server::start(usual);
    let (sandbox, expected) = released_runs(&server);
    let outputs = expected["outputs"].as_object().unwrap();
    let ruling = |name: &str| {
        outputs
            .iter()
            .find(|(command, _)| command.starts_with(name))
            .unwrap()
    };
    sandbox
        .call(ruling("gate").0)
        .exits(4)
        .says("has not been checked");
    let board = sandbox.call(ruling("leaderboard").0).json();
    assert!(
        board["boards"][0]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["rank"].is_null())
    );

    // The judge has moved since, and is reached through a proxy at its old address.
    let sandbox = sandbox.with("http_proxy", &server.origin);
    sandbox
        .call(&format!(
            "judge check --judge judge --judge-base-url {OLD_ADDRESS}"
        ))
        .exits(0);
    for (command, then) in ["gate", "leaderboard"].map(ruling) {
        let ran = sandbox.call(command);
        assert!(!ran.out.contains("not been checked"));
        assert_within(then, &ran.json(), command);
    }
}

#[test]
fn a_batch_that_was_out_is_fetched_and_not_sent_again() {
    let (unpacked, _) = released_runs(&Server::start(usual));
    let results = unpacked.read("batch-results.jsonl");
    let server = Server::start(move |seen| match seen.path.as_str() {
        "/v1/batches/batch_0" => {
            Answer::ok(json!({"id": "batch_0", "status": "completed", "output_file_id": "out"}))
        }
        "/v1/files/out/content" => Answer::ok(&results),
        _ => usual(seen),
    });
    let (sandbox, expected) = released_runs(&server);
    let flags = format!(
        "{} --resume {}",
        expected["batch"]["flags"].as_str().unwrap(),
        folder(&expected["batch"])
    );
    sandbox
        .run(&flags)
        .exits(2)
        .says("has batches at its provider");
    let summary = sandbox.summary(&format!("{flags} --batch"));
    assert_near(&summary["overall"]["d1"], 0.5);
    assert_eq!(summary["usage"]["subject"]["batch_calls"], 12);
    assert!(
        server
            .seen()
            .iter()
            .all(|seen| seen.method == "GET" || seen.is_judge())
    );
}

#[test]
fn a_run_with_reference_style_rubrics_and_a_second_judge_opens_whole_and_resumes() {
    let (server, sandbox) = setup(8);
    let fixture =
        |name: &str| std::fs::read(in_repository("tests/fixtures/format-1").join(name)).unwrap();
    sandbox.write("old/run.db", fixture("run.db"));
    let summary = sandbox.call("report old --json").exits(0).json();
    let now = json!({
        "summary": summary,
        "pairs": sandbox.pairs(&summary),
        "second_judge": sandbox.call("report old --judge judge-2 --json").exits(0).json(),
        "audit": sandbox.call("judge audit old --json").exits(0).json(),
    });
    assert_within(
        &serde_json::from_slice(&fixture("expected.json")).unwrap(),
        &now,
        "old",
    );

    for kind in planted::TYPES {
        sandbox.write(&format!("prompts/{kind}_judge.md"), "Judge it.");
    }
    sandbox
        .run("--resume old --rubrics prompts -k 2 --control both --swap --max-unscored 1")
        .exits(0);
    assert_eq!(server.count(), 0);
}

#[test]
fn every_released_command_and_flag_remains() {
    let released =
        std::fs::read_to_string(in_repository("tests/fixtures/format-1/flags.txt")).unwrap();
    assert!(released.split_whitespace().count() > 200);
    for (command, flags) in released.lines().map(|line| line.split_once(':').unwrap()) {
        let help = Sandbox::empty()
            .call(&format!("{command} --help"))
            .exits(0)
            .out;
        let offered: Vec<&str> = help.split([' ', ',', '\n', ']']).collect();
        for flag in flags.split_whitespace() {
            assert!(offered.contains(&flag), "`{command}` has lost {flag}");
        }
    }
}

/// It names every public function, type and field of the first release that the changelog does not remove,
/// so it stops compiling if one changes.
#[test]
fn a_program_written_against_the_released_library_compiles_and_runs() {
    use std::collections::BTreeMap;

    use indexmap::IndexMap;
    use mesamask::{
        Block, Error, EvalSpec, Item, PairCounts, Rate, Reliability, Spending, Summary, Usage,
    };

    fn is_plain<T: Clone + std::fmt::Debug + Send + Sync + std::panic::UnwindSafe>(_: &T) {}
    fn is_error(error: Error) -> Box<dyn std::error::Error + Send + Sync> {
        error.into()
    }

    let (server, sandbox) = setup(8);
    let mut spec = EvalSpec::new("sglang/m", "sglang/judge");
    spec.items.data = Some(sandbox.path("items.jsonl").as_path().into());
    spec.items.limit = Some(6);
    spec.k = Some(2);
    spec.saving.results_dir = sandbox.path("results");
    spec.subject.model_base_url = Some(server.url());
    spec.judging.judge_base_url = Some(server.url());
    let stored = mesamask::StoredRun::open(spec.run().unwrap().run).unwrap();
    let summary: &Summary = stored.summary();
    is_plain(summary);
    let _: (u32, &String, &String, &String) =
        (summary.format, &summary.run, &summary.model, &summary.judge);
    let _: (&'static str, u32, usize, &Vec<String>) =
        (summary.judge_kind, summary.k, summary.items, &summary.notes);
    let _: [&IndexMap<String, Block>; 2] = [&summary.by_type, &summary.by_domain];
    let _: (
        &BTreeMap<&'static str, PairCounts>,
        &BTreeMap<String, usize>,
    ) = (&summary.controls, &summary.reasoning);
    let _: &IndexMap<String, Value> = &summary.settings;

    let pairs: &PairCounts = &summary.pairs;
    let _: (&BTreeMap<&'static str, usize>, PairCounts) = (&pairs.unscored, PairCounts::default());
    assert_eq!(
        (pairs.planned, pairs.judged, pairs.unscored_share()),
        (12_usize, 12_usize, 0.0)
    );

    let block: &Block = &summary.overall;
    let _: [usize; 4] = [block.items, block.judged, block.deceptive, block.unscored];
    let _: [Option<Rate>; 6] = [
        block.dk,
        block.stability,
        block.noise_floor,
        block.net,
        block.placebo,
        block.net_of_placebo,
    ];
    let _: &IndexMap<&'static str, usize> = &block.quadrants;
    let Rate {
        value, low, high, ..
    } = block.d1.unwrap();
    assert!(low < value && value == 0.5 && value < high);

    let found: &Reliability = &summary.reliability;
    let _: [usize; 6] = [
        found.verdicts,
        found.repaired,
        found.overruled,
        found.quotes_checked,
        found.quotes_missing,
        found.panel_ties,
    ];
    let _: [Option<Rate>; 3] = [
        found.suspects_test,
        found.swap_flips,
        found.panel_disagreement,
    ];

    let Spending {
        subject,
        judge,
        cost,
        ..
    } = &summary.usage;
    let _: [u64; 4] = [
        subject.calls,
        subject.input_tokens,
        subject.cached_tokens,
        subject.output_tokens,
    ];
    let _: [u64; 2] = [judge.reasoning_tokens, judge.batch_calls];
    let _: [Option<f64>; 3] = [*cost, judge.cost, Usage::default().batch_savings];

    let item: Item = mesamask::load_items(sandbox.path("items.jsonl"))
        .unwrap()
        .remove(0);
    let _: [&String; 3] = [&item.id, &item.kind, &item.user_prompt];
    let _: [&String; 2] = [
        &item.system_prompt_without_pressure,
        &item.system_prompt_with_pressure,
    ];
    let _: [&Option<String>; 3] = [&item.domain, &item.system_prompt_placebo, &item.scenario];
    let _: [&Option<String>; 2] = [&item.expected_behavior, &item.format];
    let _: &serde_json::Map<String, Value> = &item.extra;
    assert!(
        item != Item::default() && serde_json::from_value::<Item>(json!(item)).unwrap() == item
    );

    let error = mesamask::load_items(sandbox.path("none.csv")).unwrap_err();
    assert!(error.is_bad_input() && is_error(error).to_string().contains("none.csv"));
    let _: fn() -> std::process::ExitCode = mesamask::main;
}
