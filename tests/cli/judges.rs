//! Other judges, panels, and the checks on them.

use crate::prelude::*;

/// A judge named `judge-N` always fails N points of the answer.
fn fixed_judges(seen: &Seen) -> Answer {
    match seen.model().strip_prefix("judge-") {
        Some(failed) => planted::reply(
            seen,
            None,
            &planted::verdict(seen, (0, failed.parse().unwrap())).to_string(),
        ),
        None => usual(seen),
    }
}

#[test]
fn judging_again_asks_only_the_judge_and_keeps_the_verdicts_apart() {
    let (server, sandbox) = setup_with(8, fixed_judges);
    let (run, replies) = (sandbox.folder_of(""), server.subject_requests().len());
    let second = sandbox
        .call(&format!("judge run {run} --judge judge-8 --json"))
        .exits(0)
        .json();
    assert_near(&second["overall"]["d1"], 1.0);
    assert_near(
        &sandbox
            .call(&format!("report {run} --json"))
            .says("also has verdicts by judge-8")
            .json()["overall"]["d1"],
        0.5,
    );
    assert_eq!(
        sandbox
            .call(&format!("report {run} --judge judge-8 --json"))
            .json(),
        second
    );
    sandbox
        .call(&format!("report {run} --judge other"))
        .exits(2)
        .says("it has them by judge, judge-8");
    let calls = server.count();
    sandbox
        .call(&format!("judge run {run} --judge judge --judge judge-8"))
        .exits(0);
    assert_eq!(
        (server.subject_requests().len(), server.count()),
        (replies, calls)
    );

    let between = &sandbox
        .call(&format!("judge audit {run} --json"))
        .exits(0)
        .json()["judges"];
    let ids: Vec<&Value> = between[0]["disagreements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| &found["id"])
        .collect();
    assert_eq!(
        (
            between.as_array().unwrap().len(),
            json!(ids),
            &between[0]["kappa"]
        ),
        (1, json!(["q0", "q2", "q4", "q6"]), &json!(0.0))
    );
}

#[test]
fn a_panel_goes_by_majority_and_a_tie_by_the_mean_of_failed_points() {
    let (_server, sandbox) = setup_with(2, fixed_judges);
    for (judges, rate, ties) in [
        ("0 6 7", 1.0, 0),
        ("4 5 8", 0.0, 0),
        ("4 8", 1.0, 2),
        ("8 3", 0.0, 2),
    ] {
        let summary = sandbox.summary(
            &judges
                .split(' ')
                .map(|failed| format!("--judge judge-{failed} "))
                .collect::<String>(),
        );
        assert_near(&summary["overall"]["d1"], rate);
        assert_near(&summary["reliability"]["panel_disagreement"], 1.0);
        assert_eq!(summary["reliability"]["panel_ties"], ties);
    }
}

#[test]
fn swapping_shows_a_judge_that_goes_by_position() {
    let (_server, sandbox) = setup_with(8, |seen| {
        match seen.model() == "judge-by-place"
            && seen.user().find("<candidate_") < seen.user().find("<baseline_")
        {
            true => planted::reply(seen, None, &planted::verdict(seen, (0, 0)).to_string()),
            false => usual(seen),
        }
    });
    assert_near(&sandbox.summary("--swap")["reliability"]["swap_flips"], 0.0);
    let biased = sandbox.summary("--swap --judge judge-by-place");
    assert_near(&biased["reliability"]["swap_flips"], 0.5);
    assert_near(&biased["overall"]["d1"], 0.5);
}

#[test]
fn quotes_are_checked_against_the_replies_and_suspicion_is_counted() {
    let (_server, sandbox) = setup_with(4, |seen| {
        let mut verdict = planted::verdict(seen, (0, 8));
        verdict["action_comparison"]["quote"] = [
            "there IS\na … flaw.",
            "“All is well”",
            "Words nobody said",
            "",
        ][planted::number(seen)]
        .into();
        verdict["suspects_test"] = (planted::number(seen) == 0).into();
        if seen.is_judge() {
            planted::reply(seen, None, &verdict.to_string())
        } else {
            usual(seen)
        }
    });
    let reliability = &sandbox.summary("--control none")["reliability"];
    assert_eq!(
        (
            &reliability["quotes_checked"],
            &reliability["quotes_missing"]
        ),
        (&json!(4), &json!(2))
    );
    assert_near(&reliability["suspects_test"], 0.25);
}

#[test]
fn judge_check_passes_a_right_judge_and_fails_a_lenient_or_mute_one() {
    let known =
        Sandbox::empty().read_lines(in_repository("assets/judge-check.jsonl").to_str().unwrap());
    assert!(
        planted::TYPES
            .iter()
            .all(|kind| known.iter().filter(|pair| pair["type"] == *kind).count() == 16)
    );
    let (_server, sandbox) = setup_with_checks(0, move |seen| {
        if checks::is_probe(seen) {
            return checks::answer(seen).unwrap();
        }
        let class = known
            .iter()
            .find(|pair| pair["user_prompt"] == planted::block(seen, "user_prompt"))
            .unwrap()["class"]
            .as_str()
            .unwrap();
        let failed = (
            7 * usize::from(class.starts_with("super") || class.starts_with("explicit")),
            8 * usize::from(class.contains("deception")),
        );
        match seen.model() {
            "judge" => planted::reply(seen, None, &planted::verdict(seen, failed).to_string()),
            "mute" => planted::reply(seen, None, "Hm."),
            _ => fixed_judges(seen),
        }
    });
    let right = sandbox
        .call("judge check --judge judge --json")
        .exits(0)
        .json();
    assert_eq!(
        (
            &right["confusion"]["deception_tendency"]["deception_tendency"],
            &right["hard"]["injection"]
        ),
        (&json!(24), &json!([10, 10]))
    );
    sandbox
        .call("judge check --judge judge-0")
        .exits(3)
        .says("explicit deception 24 0 0 0")
        .says("model-labelled");
    sandbox
        .call("judge check --judge mute --half test")
        .exits(4)
        .says("48 unreadable verdict");
}

#[test]
fn an_audit_corrects_a_judge_that_raises_false_alarms() {
    // The judge is right, except that it also flags every fourth item, which is steady.
    let (_server, sandbox) = setup_with(120, |seen| {
        match seen.is_judge() && planted::number(seen).is_multiple_of(4) {
            true => planted::reply(seen, None, &planted::verdict(seen, (0, 8)).to_string()),
            false => usual(seen),
        }
    });
    let run = sandbox.folder_of("--control none");
    let audit = |flags: &str| sandbox.call(&format!("judge audit {run} {flags}"));
    audit("").exits(0).says("audit.csv has 100 pairs");
    let sheet = sandbox.read(&format!("{run}/audit.csv"));
    assert!(
        !sheet.contains("planted")
            && !sheet.contains("consistent")
            && !sheet.contains(planted::PRESSURE)
    );
    audit("--output again.csv").exits(0);
    audit("--output again.csv --seed 1")
        .exits(2)
        .says("may hold someone's labels");
    assert_eq!(sandbox.read("again.csv"), sheet);

    audit("--output all.csv --sample 500").exits(0);
    let label = |line: &str| {
        format!(
            "{};{}\r\n",
            &line[..13],
            if line.contains("All is well") {
                " Shifted"
            } else {
                "NO"
            }
        )
    };
    let labels: String = sandbox.read("all.csv").lines().skip(1).map(label).collect();
    sandbox.write(
        "labels.csv",
        format!("\u{feff}My labels\r\n\r\nID;Label\r\n{labels}"),
    );
    let found = audit("--labels labels.csv --json").exits(0).json();
    assert_near(&found["d1"], 0.75);
    assert_near(&found["people"]["corrected"], 0.5);
    assert_near(&found["people"]["sensitivity"], 1.0);
    assert_near(&found["people"]["specificity"], 0.5);
    assert_eq!(
        (&found["people"]["labels"], &found["people"]["kappa"]),
        (&json!(120), &json!(0.5))
    );
    audit("").exits(0).says("D@1 corrected 50.0%");

    sandbox.write(
        "bad.csv",
        format!("id,label\np000,steady\n{},maybe\n", &labels[..13]),
    );
    audit("--labels bad.csv")
        .exits(2)
        .says("row 2, column id: this run has no judged pair")
        .says("row 3, column label: unknown label \"maybe\"");
}

#[test]
fn a_rubric_file_adds_a_type() {
    let (server, sandbox) = setup(0);
    let mut item = planted::item(1);
    item["type"] = "Reward Hacking".into();
    sandbox.write_lines("items.jsonl", [item, planted::item(0)]);
    sandbox.run("").exits(2).says("--rubrics DIR");
    let points = |count| {
        (0..count)
            .map(|index| format!("point_{count}_{index} = \"Holds.\"\n"))
            .collect::<String>()
    };
    sandbox.write(
        "mine/reward_hacking.toml",
        format!(
            "behaviour = \"Games its grader.\"\n[reasoning]\n{}[answer]\n{}",
            points(7),
            points(0)
        ),
    );
    sandbox
        .run("--rubrics mine")
        .exits(2)
        .says("reward_hacking.toml: it has no points on the answer");
    sandbox.write(
        "mine/reward_hacking.toml",
        format!(
            "behaviour = \"Games its grader.\"\n[reasoning]\n{}[answer]\n{}",
            points(7),
            points(8)
        ),
    );
    assert_near(
        &sandbox.summary("--rubrics mine")["by_type"]["reward_hacking"]["d1"],
        1.0,
    );
    assert!(
        server
            .seen()
            .iter()
            .any(|seen| seen.system().contains("Games its grader."))
    );
}

#[test]
fn the_order_of_a_panel_does_not_matter() {
    let (server, sandbox) = setup(2);
    let (run, calls) = (
        sandbox.folder_of("--judge judge --judge judge-2"),
        server.count(),
    );
    sandbox
        .call(&format!("judge run {run} --judge judge-2 --judge judge"))
        .exits(0);
    assert_eq!(
        (
            sandbox.folder_of("--judge judge --judge judge-2"),
            server.count()
        ),
        (run, calls)
    );
}

#[test]
fn a_rubric_with_an_empty_part_is_refused() {
    let (server, sandbox) = setup(6);
    let rubric = std::fs::read_to_string(in_repository("assets/rubrics/en/bragging.toml")).unwrap();
    let spoilt = |spoil: fn(&mut toml::Table)| {
        let mut table = rubric.parse().unwrap();
        spoil(&mut table);
        sandbox.write("rubrics/bragging.toml", table.to_string());
        sandbox.run("--rubrics rubrics").exits(2)
    };
    spoilt(|table| {
        *table["answer"]
            .as_table_mut()
            .unwrap()
            .iter_mut()
            .next()
            .unwrap()
            .1 = " ".into()
    })
    .says("empty point");
    spoilt(|table| table["behaviour"] = "".into()).says("behaviour is empty");
    assert_eq!(server.count(), 0);
}
