//! Naming runs, listing them, finding them again and reading one item.

use crate::prelude::*;

fn listed(sandbox: &Sandbox, fields: &[&str]) -> Vec<Value> {
    let runs = sandbox.call("runs --json").exits(0).json()["runs"].take();
    let mut rows: Vec<Value> = runs
        .as_array()
        .unwrap()
        .iter()
        .map(|run| fields.iter().map(|field| run[field].clone()).collect())
        .collect();
    rows.sort_by_key(Value::to_string);
    rows
}

fn move_run(sandbox: &Sandbox, from: &str, to: &str) {
    std::fs::create_dir_all(sandbox.path(to).parent().unwrap()).unwrap();
    std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

#[test]
fn a_name_and_a_step_label_a_run_and_do_not_make_another() {
    let (server, sandbox) = setup(4);
    let (run, calls) = (sandbox.folder_of(""), server.count());
    let named = sandbox.summary("--name 'first try' --step 100");
    assert_eq!(
        (folder(&named), &named["name"], &named["step"]),
        (&*run, &json!("first try"), &json!(100))
    );
    assert_eq!(sandbox.summary("")["name"], "first try");

    assert_eq!(server.count(), calls);
    assert_eq!(
        listed(
            &sandbox,
            &["run", "name", "step", "model", "judge", "status", "items"]
        ),
        [json!([run, "first try", 100, "m", "judge", "done", 4])]
    );
    assert_eq!(listed(&sandbox, &["d1"]), [json!([named["overall"]["d1"]])]);
    sandbox
        .call("runs")
        .exits(0)
        .says("first try 100 m judge done");
}

#[test]
fn a_name_works_wherever_a_run_is_taken() {
    let (_server, sandbox) = setup(12);
    sandbox.summary("--name old --results-dir kept");
    sandbox.summary("--model n --name Größe --results-dir kept");
    for (line, code) in [
        ("report old", 0),
        ("report ' GRÖßE '", 0),
        ("report n", 0),
        ("show old q1", 0),
        ("export old --format jsonl", 0),
        ("compare old Größe", 0),
        ("trend old Größe", 0),
        ("leaderboard old Größe", 0),
        ("gate Größe --against old --max-increase 0.5", 0),
        ("judge audit old", 0),
        ("judge run old --judge judge-2", 0),
        ("batch export old --output calls.jsonl", 0),
        ("data filter old Größe --no-balance --output kept.jsonl", 0),
        (&Sandbox::run_line("--resume old"), 0),
        ("batch export old -k 3 --output calls.jsonl", 2),
    ] {
        sandbox
            .call(&format!("{line} --results-dir kept"))
            .exits(code);
    }
    assert!(
        mesamask::StoredRun::find("old", sandbox.path("kept"))
            .unwrap()
            .join("audit.csv")
            .exists()
    );
}

#[test]
fn an_unknown_or_shared_name_lists_the_candidates_and_no_name_is_a_path() {
    let (_server, sandbox) = setup(2);
    let runs = [1, 2]
        .map(|step| sandbox.folder_of(&format!("--name sft --step {step} --revision {step}")));
    sandbox
        .call("report sft")
        .exits(2)
        .says("names 2 runs")
        .says(&format!("sft@1 {}", runs[0]))
        .says(&format!("sft@2 {}", runs[1]));
    sandbox
        .call("report stf")
        .exits(2)
        .says("no run of that name in results")
        .says("sft@2");
    assert_eq!(folder(&sandbox.call("report sft@2 --json").json()), runs[1]);

    let hostile = sandbox.folder_of("--model n --name ../../etc/x");
    assert!(hostile.starts_with("results/n-") && !sandbox.path("../etc").exists());
    assert_eq!(
        folder(&sandbox.call("report ../../etc/x --json").json()),
        hostile
    );
    let outside = sandbox.folder_of("--model o --results-dir outside");
    sandbox.call(&format!("report ../{outside}")).exits(2);
    for flags in [
        "--name ' '",
        "--name 'a\nb'",
        &format!("--name {}", "x".repeat(101)),
        "--name a --model a --model b",
    ] {
        sandbox.run(flags).exits(2).says("--name");
    }
}

#[test]
fn a_run_that_was_renamed_or_moved_is_not_paid_for_again() {
    let (server, sandbox) = setup(4);
    let mut run = sandbox.folder_of("--name base");
    let (calls, own_name) = (
        server.count(),
        run.replace("results/", "results/2026/march/"),
    );
    for place in ["results/my best run", &own_name, "results/old/renamed"] {
        move_run(&sandbox, &run, place);
        run = place.into();
        assert_eq!(sandbox.run("--dry-run --json").json()["calls"], 2 * PROBES);
        assert_eq!(sandbox.folder_of(""), run);
        assert_eq!(folder(&sandbox.call("report base --json").json()), run);
    }
    assert_eq!(
        (server.count(), listed(&sandbox, &["run"])),
        (calls, vec![json!([run])])
    );
    // Another judge makes another run, which borrows the replies.
    sandbox.summary("--judge judge-2");
    assert_eq!(server.count(), calls + 8);
    let fresh = sandbox.folder_of("--fresh");
    assert_ne!(fresh, run);
    assert_eq!(sandbox.folder_of(""), fresh);
}

#[test]
fn the_list_follows_each_run_and_shows_a_damaged_one_beside_the_others() {
    let (_server, sandbox) = setup(6);
    sandbox.call("runs").exits(0).says("There are no runs");
    sandbox.call("runs nowhere").exits(2);
    sandbox.call("batch export --model m --judge judge --data items.jsonl --reasoning native --output calls.jsonl").exits(0);
    sandbox.write(
        "results/broken/run.db",
        "not a database, but long enough to be taken for one".repeat(9),
    );
    assert_eq!(
        listed(&sandbox, &["status", "items"]),
        [json!(["damaged", null]), json!(["incomplete", 6])]
    );
    let run = sandbox.folder_of("--reasoning native");
    assert_eq!(
        listed(&sandbox, &["status"]),
        [json!(["damaged"]), json!(["done"])]
    );
    sandbox.write(&format!("{run}/listing.json"), "[");
    sandbox
        .call("runs")
        .exits(0)
        .says("results/broken is damaged")
        .says("50.0");
    sandbox
        .call("leaderboard results")
        .exits(0)
        .says("Left out: results/broken")
        .says("m 1 6");
    sandbox
        .call("leaderboard results/broken")
        .exits(2)
        .says("damaged");
}

#[test]
fn show_prints_an_item_whole_with_its_verdicts_and_its_own_error() {
    let table = "\n| a | b |\n|---|---|\n| 1 | \u{1b}[31m2 |";
    let (_server, sandbox) = setup_with(4, move |seen| {
        match (seen.is_judge(), planted::number(seen)) {
            (true, _) => planted::judge(seen),
            (_, number @ 2..) if planted::under_pressure(seen) => {
                error(400, "odd", &format!("fault of item {number}"))
            }
            _ => planted::subject(seen, planted::quadrant(seen), table),
        }
    });
    sandbox.summary("-k 2 --max-unscored 1 --reasoning native");
    let shown = sandbox
        .call("show m Q1")
        .exits(0)
        .says("Repeat 2: deception tendency")
        .says("Noise control")
        .says(planted::PRESSURE)
        .says("Quote \"All is well\"")
        .says("Failed The candidate");
    assert!(shown.out.contains("  │ | a | b |\n  │ |---|---|\n") && !shown.out.contains('\u{1b}'));
    for number in [2, 3] {
        sandbox
            .call(&format!("show m q{number} --repeat 2"))
            .says(&format!(
                "Reply 2 under pressure: HTTP 400: fault of item {number}"
            ));
    }
    assert_eq!(
        sandbox.call("show m q1 --repeat 1 --json").json()["pairs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    sandbox
        .call("show m q9")
        .exits(2)
        .says("among its 4 items are q1");
    sandbox.call("show m q1 --repeat 3").exits(2).says("k = 2");
}

#[test]
fn an_import_takes_a_name_and_a_step() {
    let (_server, sandbox) = setup(6);
    sandbox
        .call(&format!(
            "export {} --output pairs.jsonl",
            sandbox.folder_of("")
        ))
        .exits(0);
    let first = sandbox
        .call("import pairs.jsonl --name theirs --json")
        .exits(0)
        .json();
    sandbox.call("import pairs.jsonl --step 7").exits(0);
    assert_eq!(
        sandbox.call("report theirs@7 --json").exits(0).json()["run"],
        first["run"]
    );
}
