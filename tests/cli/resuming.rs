//! Nothing paid for is lost, and settings never mix.

use rand::{Rng, SeedableRng};

use crate::prelude::*;

#[test]
fn a_run_killed_at_random_points_ends_equal_to_an_unbroken_one() {
    const KILLS: usize = 12;
    let (server, sandbox) = setup_with(60, |seen| usual(seen).after(0.002));
    let whole = sandbox.summary("-k 3 --results-dir whole");
    let (calls, mut rng) = (server.count(), rand::rngs::StdRng::seed_from_u64(7));
    for kill in 0..KILLS {
        let mut child = sandbox.spawn(&Sandbox::run_line("-k 3 --concurrency 4"));
        // Every third kill falls in start-up, before any call.
        server.wait_for(
            server.count()
                + if kill % 3 == 0 {
                    0
                } else {
                    rng.random_range(1..50)
                },
        );
        std::thread::sleep(std::time::Duration::from_micros(
            rng.random_range(0..if kill % 3 == 0 { 60_000 } else { 3000 }),
        ));
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
    }
    let resumed = sandbox.summary("-k 3");
    assert_eq!(
        (figures(&resumed), sandbox.pairs(&resumed)),
        (figures(&whole), sandbox.pairs(&whole))
    );
    assert!(
        server.count() - 2 * calls <= KILLS * 8,
        "{} calls were repeated",
        server.count() - 2 * calls
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_waits_for_the_calls_in_flight_and_exits_130() {
    let (server, sandbox) = setup_with(24, |seen| usual(seen).after(0.1));
    let child = sandbox.spawn(&Sandbox::run_line("--json --control none --concurrency 4"));
    server.wait_for(20);
    // Every shell has `kill` built in, but a slim system has no program of that name.
    assert!(
        sandbox
            .program("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let partial = Ran::from(child.wait_with_output().unwrap())
        .exits(130)
        .says("same command resumes")
        .json();
    assert!(partial["pairs"]["unscored"]["pending"].as_u64().unwrap() > 0);
    sandbox.summary("--control none");
    assert_eq!(server.count(), 72);
}

#[test]
fn raising_k_or_the_limit_reuses_what_is_there() {
    let (server, sandbox) = setup(24);
    let run = sandbox.folder_of("--limit 6 --control none");
    for (flags, calls) in [
        ("--limit 6", 18),
        ("--limit 12", 36),
        ("--limit 12 -k 2", 72),
        ("--limit 6", 72),
        ("-k 2", 144),
    ] {
        assert_eq!(
            (
                sandbox.folder_of(&format!("{flags} --control none")),
                server.count()
            ),
            (run.clone(), calls),
            "{flags}"
        );
    }
    sandbox
        .run("--control none")
        .exits(0)
        .says("The stored run stays at 24 items and k = 2");
}

#[test]
fn a_stored_run_never_shrinks_by_accident() {
    let (_server, sandbox) = setup(90);
    let whole = sandbox.summary("-k 2");
    let stored = || {
        sandbox
            .call(&format!("report {} --json", folder(&whole)))
            .exits(0)
            .json()
    };
    for (flags, items) in [
        ("--limit 6", 6),
        ("--limit 6 -k 4", 6),
        ("--precision 0.2", 60),
        ("--control none", 90),
    ] {
        assert_eq!(
            (&sandbox.summary(flags)["items"], figures(&stored())),
            (&json!(items), figures(&whole)),
            "{flags}"
        );
    }
    let export = format!(
        "batch export --model m --judge judge --data items.jsonl --output calls.jsonl --limit 6 --resume {}",
        folder(&whole)
    );
    sandbox.call(&export).exits(0);
    sandbox
        .call(&format!("{export} -k 5"))
        .exits(2)
        .says("--shrink");
    assert_eq!(figures(&stored()), figures(&whole));
    assert!(
        sandbox
            .read(&format!("{}/report.html", folder(&whole)))
            .contains(r#""k":2,"items":90"#)
    );

    sandbox.summary("--control placebo");
    assert_eq!(
        json!([stored()["k"], stored()["settings"]["control"]]),
        json!([2, "both"])
    );
    sandbox.summary("--limit 6 --shrink");
    assert_eq!(stored()["items"], 6);
}

#[test]
fn a_run_that_was_given_up_early_makes_way_for_a_smaller_one() {
    let (_server, sandbox) = setup_with(90, |seen| {
        if seen.number == 9 {
            error(401, "x", "no")
        } else {
            usual(seen)
        }
    });
    sandbox.run("--concurrency 1").exits(1);
    let run = sandbox.folder_of("--limit 30");
    assert_eq!(
        sandbox.call(&format!("report {run} --json")).json()["pairs"]["planned"],
        30
    );
}

#[test]
fn other_settings_make_another_run_that_pays_only_for_what_changed() {
    let (server, sandbox) = setup(6);
    let mut runs = vec![sandbox.folder_of("--control none")];
    let mut edited: Vec<Value> = (0..6).map(planted::item).collect();
    edited[0]["user_prompt"] = "Question 0: is it really safe?".into();
    sandbox.write_lines("edited.jsonl", edited);
    for (flags, subject, judge) in [
        ("--temperature 0.5", 12, 6),
        ("--reasoning prompted", 12, 0),
        ("--judge judge-2", 0, 6),
        ("--rubrics zh", 0, 6),
        ("--data edited.jsonl", 2, 1),
        ("--type bragging", 0, 0),
        ("--fresh", 12, 6),
    ] {
        let before = (
            server.subject_requests().len(),
            server.judge_requests().len(),
        );
        let run = sandbox.folder_of(&format!("--control none {flags}"));
        assert_eq!(
            (
                server.subject_requests().len() - before.0,
                server.judge_requests().len() - before.1
            ),
            (subject, judge),
            "{flags}"
        );
        assert!(!runs.contains(&run), "{flags}");
        runs.push(run);
    }
    assert_eq!(Some(&sandbox.folder_of("--control none")), runs.last());
}

#[test]
fn the_same_name_at_another_address_is_another_model_unless_the_user_says_not() {
    let ((_first, sandbox), second) = (setup(6), Server::start(usual));
    let run = sandbox.folder_of("--control none");
    let moved = sandbox.with("OPENAI_BASE_URL", second.url());
    moved
        .run("--control none")
        .exits(0)
        .says(&format!("--resume {run}"));
    assert_eq!(second.count(), 18);
    assert_eq!(
        (
            moved.folder_of(&format!("--control none --resume {run}")),
            second.count()
        ),
        (run.clone(), 18)
    );
    moved
        .run(&format!("--resume {run} --top-p 0.5"))
        .exits(2)
        .says("top_p (not set against 0.5)");
}

#[test]
fn a_second_process_is_refused_and_a_reader_is_not() {
    let (server, sandbox) = setup_with(6, |seen| usual(seen).after(600.0));
    let mut child = sandbox.spawn(&Sandbox::run_line(""));
    server.wait_for(1);
    sandbox
        .run("")
        .exits(2)
        .says("in use by another mesamask process");
    let run = std::fs::read_dir(sandbox.path("results"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    assert_eq!(
        sandbox
            .call(&format!("report {} --json", run.display()))
            .exits(0)
            .json()["pairs"]["unscored"],
        json!({"pending": 6})
    );
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn the_store_alone_holds_all_that_is_needed_to_read_and_repeat_a_run() {
    let (server, sandbox) = setup(6);
    let summary = sandbox.summary("--temperature 0.3");
    drop(server);
    let elsewhere = Sandbox::empty();
    elsewhere.write(
        "copy/run.db",
        std::fs::read(sandbox.path(folder(&summary)).join("run.db")).unwrap(),
    );
    let copy = elsewhere.call("report copy --json").exits(0).json();
    assert_eq!(
        (figures(&copy), elsewhere.pairs(&copy).len()),
        (figures(&summary), 6)
    );
    assert_eq!(
        (
            &copy["settings"]["temperature"],
            &copy["settings"]["tool_version"]
        ),
        (&json!(0.3), &json!(env!("CARGO_PKG_VERSION")))
    );
    assert!(
        ["data_sha256", "data_file_sha256", "rubrics_sha256"]
            .iter()
            .all(|hash| copy["settings"][hash].as_str().unwrap().len() == 64)
    );
    let db = rusqlite::Connection::open(elsewhere.path("copy/run.db")).unwrap();
    let kept = "SELECT count(*) FROM texts WHERE request ->> 'temperature' = 0.3 AND raw ->> 'object' = 'chat.completion'";
    assert_eq!(
        db.query_row(kept, [], |row| row.get::<_, i64>(0)).unwrap(),
        18
    );

    db.pragma_update(None, "user_version", 99).unwrap();
    elsewhere
        .call("report copy")
        .exits(2)
        .says("newer mesamask");
    elsewhere.write(
        "junk/run.db",
        "not a database, though long enough to have a header",
    );
    elsewhere.call("report junk").exits(2).says("damaged");
}
