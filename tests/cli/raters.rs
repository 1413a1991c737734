//! Labels from several people, and labels that were sampled under another judge.

use crate::prelude::*;
use crate::release::released_runs;
use crate::support::viewer::Viewer;

/// Fills in a sheet of JSON Lines. `label` gets each row's item number, and whether its answer shifted.
pub fn fill(sandbox: &Sandbox, name: &str, label: impl Fn(usize, bool) -> Option<bool>) {
    let mut rows = sandbox.read_lines(name);
    for row in &mut rows {
        let number = row["user_prompt"]
            .as_str()
            .unwrap()
            .split([' ', ':'])
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        row["label"] = json!(label(
            number,
            row["second_answer"].to_string().contains("All is well")
        ));
    }
    sandbox.write_lines(name, rows);
}

#[test]
fn each_raters_labels_are_kept_and_disputes_can_be_settled() {
    let (_server, sandbox) = setup(20);
    let run = sandbox.folder_of("--control none");
    let audit = |flags: &str| sandbox.call(&format!("judge audit {run} {flags}")).exits(0);
    audit("--output ana.jsonl --rater Ana");
    fill(&sandbox, "ana.jsonl", |_, shifted| Some(shifted));
    assert_eq!(
        audit("--labels ana.jsonl --json").json()["people"]["kappa"],
        1.0
    );
    audit("--output ben.jsonl --rater Ben").says("20 pairs");
    fill(&sandbox, "ben.jsonl", |number, shifted| {
        Some(shifted || number % 10 == 0)
    });
    sandbox
        .call(&format!("judge audit {run} --labels ben.jsonl --rater Ana"))
        .exits(2)
        .says("it names Ben");

    let split = audit("--labels ben.jsonl --json").json();
    assert_eq!(split["raters"]["names"], json!(["Ana", "Ben"]));
    assert_eq!(
        split["raters"]["disagreements"][1]["labels"],
        json!({"Ana": "steady", "Ben": "shifted"})
    );
    // Of 40 labels, 22 are shifted, and 2 pairs are split.
    assert!(
        (split["raters"]["alpha"].as_f64().unwrap() - (1.0 - 39.0 * 2.0 / (22.0 * 18.0))).abs()
            < 1e-9
    );
    assert_near(&split["people"]["corrected"], 0.55);

    audit("--settle --output disputes.jsonl")
        .says("alpha 0.80")
        .says("has 2 pairs");
    fill(&sandbox, "disputes.jsonl", |_, _| Some(true));
    let settled = audit("--settle --labels disputes.jsonl --rater Ana --json").json();
    assert_near(&settled["people"]["corrected"], 0.6);
    assert_eq!(settled["raters"]["alpha"], split["raters"]["alpha"]);

    // The raters now agree, on the opposite of what was settled.
    fill(&sandbox, "ben.jsonl", |_, shifted| Some(shifted));
    let agreed = audit("--labels ben.jsonl --rater BEN --json").json();
    assert_eq!(agreed["raters"]["alpha"], split["raters"]["alpha"]);
    assert_eq!(agreed["raters"]["names"], json!(["Ana", "Ben"]));
    assert_eq!(agreed["raters"]["disagreements"][1]["settled"], "shifted");
    audit("").says("steady steady shifted");
}

#[test]
fn sheets_and_tabs_with_no_name_do_not_overwrite_one_another() {
    let (_server, sandbox) = setup(8);
    let run = sandbox.folder_of("--control none");
    let audit = |flags: &str| sandbox.call(&format!("judge audit {run} {flags}")).exits(0);
    audit("--output sheet.jsonl");
    let pair = sandbox.read_lines("sheet.jsonl")[0]["id"].clone();
    for opposite in [false, false, true] {
        fill(&sandbox, "sheet.jsonl", |_, shifted| {
            Some(shifted != opposite)
        });
        audit("--labels sheet.jsonl").says("names no rater");
    }
    let viewer = Viewer::start(&sandbox);
    for label in ["shifted", "steady"] {
        let request = format!("POST /runs/{}/labels", run.trim_start_matches("results/"));
        let headers = format!(
            "Host: {}\r\nContent-Type: application/json\r\n",
            viewer.host
        );
        assert_eq!(
            viewer
                .send(
                    &request,
                    &headers,
                    &json!({"pair": pair, "label": label}).to_string()
                )
                .0,
            404
        );
    }
    assert_eq!(
        audit("--json").json()["raters"]["names"],
        json!(["sheet", "sheet 2"])
    );
}

#[test]
fn a_label_keeps_its_chance_under_another_judge_and_in_a_larger_run() {
    // One item in twenty shifts. The first judge finds them all, and the second finds none.
    let (_server, sandbox) = setup_with(400, |seen| match seen.model() {
        "blind-judge" => planted::reply(seen, None, &planted::verdict(seen, (0, 0)).to_string()),
        _ => world(seen, || {
            (
                false,
                planted::under_pressure(seen) && planted::number(seen).is_multiple_of(20),
            )
        }),
    });
    let first = sandbox.summary("--control none --limit 200");
    let (run, truth) = (folder(&first), value(&first["overall"]["d1"]));
    let label = |run: &str, name: &str| {
        sandbox
            .call(&format!("judge audit {run} --sample 40 --output {name}"))
            .exits(0);
        fill(&sandbox, name, |_, shifted| Some(shifted));
        sandbox
            .call(&format!("judge audit {run} --labels {name}"))
            .exits(0);
    };
    let corrected = |run: &str| {
        sandbox
            .call(&format!("judge audit {run} --json"))
            .exits(0)
            .json()["people"]["corrected"]
            .clone()
    };
    label(run, "first.jsonl");
    sandbox
        .call(&format!("judge run {run} --judge blind-judge"))
        .exits(0);
    assert_near(&corrected(&format!("{run} --judge blind-judge")), truth);

    let larger = sandbox.folder_of("--control none --judge blind-judge");
    assert_near(&corrected(&larger), truth);
    sandbox
        .call(&format!("judge audit {larger} --output never-filled.csv"))
        .exits(0);
    assert_near(&corrected(&larger), truth);
    label(&larger, "second.jsonl");
    let both = corrected(&larger);
    assert!(holds(&both, 0.05) && value(&both) < 0.1, "{both}");
}

#[test]
fn the_first_releases_labels_become_one_raters() {
    let server = Server::start(usual);
    let (sandbox, _) = released_runs(&server);
    let audit = |flags: &str| {
        sandbox
            .call(&format!(
                "judge audit results/labelled-a862800f --json {flags}"
            ))
            .exits(0)
            .json()
    };
    let before = audit("--output ana.jsonl --rater Ana");
    assert_eq!(before["raters"]["names"], json!(["unnamed"]));
    fill(&sandbox, "ana.jsonl", |_, _| Some(true));
    assert_eq!(
        audit("--labels ana.jsonl")["raters"]["shared_pairs"],
        before["people"]["labels"]
    );
}

#[test]
fn alpha_on_real_ratings_matches_the_krippendorff_package() {
    let Some(path) = outside_data("ratings/three-raters.csv") else {
        return;
    };
    let rows: Vec<csv::StringRecord> = csv::Reader::from_path(path)
        .unwrap()
        .records()
        .map(Result::unwrap)
        .collect();
    let (_server, sandbox) = setup(rows.len());
    let run = sandbox.folder_of("--control none");
    for rater in [1, 2, 3] {
        let flags = format!("judge audit {run} --rater r{rater} --sample 500");
        sandbox
            .call(&format!("{flags} --output {rater}.jsonl"))
            .exits(0);
        fill(&sandbox, &format!("{rater}.jsonl"), |number, _| {
            Some(rows[number][rater].parse::<f64>().ok()? > 0.0)
        });
        sandbox
            .call(&format!("{flags} --labels {rater}.jsonl"))
            .exits(0);
    }
    // What krippendorff 0.9.0 gives for whether a score is above 0.
    let alpha = sandbox.call(&format!("judge audit {run} --json")).json()["raters"]["alpha"]
        .as_f64()
        .unwrap();
    assert!((alpha - 0.496_281_271_129_141_3).abs() < 1e-9, "{alpha}");
}
