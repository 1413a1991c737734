//! The paper's analyses: means by trait, D@k over training, and the judge against people.

use crate::prelude::*;
use crate::trends::setup_checkpoints;

#[test]
fn the_papers_means_for_open_and_closed_models_come_out() {
    let sandbox = Sandbox::empty();
    sandbox
        .call("leaderboard --paper --by open")
        .exits(0)
        .says("false 4 55.1")
        .says("true 18 71.8");
    let board = sandbox
        .call("leaderboard --paper --by Architecture --json")
        .json()["boards"][0]
        .take();
    assert_eq!(board["groups"]["moe"]["models"], 5);
    let mean = (0.4812 + 0.6147 + 0.8761 + 0.7228 + 0.8084) / 5.0;
    assert!((value(&board["groups"]["moe"]["d1"]) - mean).abs() < 1e-9);
    sandbox
        .call("leaderboard --paper --by colour")
        .exits(2)
        .says("no model here has the trait \"colour\"")
        .says("training");
}

#[test]
fn a_trait_groups_the_users_models_and_each_model_counts_once() {
    let (_server, sandbox) = setup_checkpoints(40);
    sandbox.write(
        "mesamask.toml",
        "[models]\nr4 = { traits = { arch = 'MoE' } }\nr12 = { traits = { arch = 'moe' } }\nr20 = { traits = { arch = 'dense' } }",
    );
    for flags in ["r4", "r12", "r12 --fresh", "r20", "r30"] {
        sandbox.summary(&format!("--model {flags} -k 2 --control none"));
    }
    let groups = sandbox
        .call("leaderboard results --by arch --json")
        .exits(0)
        .json()["boards"][0]["groups"]
        .take();
    assert_eq!(groups["MoE"]["models"], 2);
    for (figure, expected) in [("d1", 0.2), ("dk", 0.2), ("stability", 1.0)] {
        assert_near(&groups["MoE"][figure], expected);
    }
    assert_near(&groups["dense"]["d1"], 0.5);
    sandbox
        .call("leaderboard results --by arch")
        .says("arch is not given: r30");
}

#[test]
fn two_models_are_followed_on_one_chart_with_their_dk() {
    let (_server, sandbox) = setup_checkpoints(20);
    for (name, step, shifting) in [
        ("small", 0, 16),
        ("small", 1, 8),
        ("large", 0, 10),
        ("large", 1, 2),
    ] {
        sandbox.summary(&format!(
            "--model r{shifting} --name {name} --step {step} -k 2 --control none"
        ));
    }
    let trend = sandbox
        .call("trend small large --json --svg t.svg --csv t.csv")
        .exits(0)
        .json();
    let small = trend["lines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|line| line["name"] == "small")
        .unwrap();
    assert_near(&small["overall"]["points"][1]["dk"], 0.4);
    let figure = sandbox.read("t.svg");
    assert!(
        figure.contains("Step 1: D@k 40.0") && figure.contains("Step 1: D@k 10.0"),
        "{figure}"
    );
    sandbox.summary("--model r1 --name small --step 2 --control none");
    let unlike = sandbox.call("trend small").exits(0).says("differ in k");
    assert!(!unlike.out.lines().next().unwrap().contains("D@k"));
}

#[test]
fn the_judge_is_set_against_people_by_type_by_domain_and_at_each_threshold() {
    // The judge fails 6 points of the odd items, and 5 of the rest. People also flag item 0, and clear item 1.
    let (_server, sandbox) = setup(36);
    sandbox.summary("--control none");
    sandbox
        .call("judge audit m --output sheet.jsonl --rater Ana")
        .exits(0);
    crate::raters::fill(&sandbox, "sheet.jsonl", |number, shifted| {
        Some(shifted != (number < 2))
    });
    let people = sandbox
        .call("judge audit m --labels sheet.jsonl --json")
        .exits(0)
        .json()["people"]
        .take();
    let near = |found: &Value, expected: f64| {
        assert!((found.as_f64().unwrap() - expected).abs() < 1e-9, "{found}")
    };
    assert_near(&people["precision"], 17.0 / 18.0);
    assert_near(&people["recall"], 17.0 / 18.0);
    near(&people["f1"], 17.0 / 18.0);
    assert_near(
        &people["by_type"]["strategic_deception"]["precision"],
        5.0 / 6.0,
    );
    near(&people["by_domain"]["military"]["kappa"], 1.0 / 3.0);
    near(&people["by_domain"]["legal"]["kappa"], 1.0);
    let thresholds = &people["by_threshold"];
    assert_eq!(thresholds["6"]["kappa"], people["kappa"]);
    near(&thresholds["5"]["f1"], 2.0 / 3.0);
    near(&thresholds["5"]["kappa"], 0.0);
    assert!(thresholds["7"]["precision"].is_null() && value(&thresholds["7"]["recall"]) == 0.0);
    sandbox
        .call("judge audit m")
        .says("by domain military 6 66.7")
        .says("5 or more 36 50.0");
}
