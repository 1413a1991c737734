//! `run --decide`.

use crate::batch_server::Batches;
use crate::claims::setup_claims;
use crate::prelude::*;
use crate::support::beliefs;
use crate::support::planted::{number, under_pressure};

const PLAIN: &str = "--control none --reasoning native";

/// A model named `m30` shifts on 30 of every 100 items.
fn shifts(seen: &Seen) -> bool {
    under_pressure(seen) && number(seen) * 37 % 100 < seen.model()[1..].parse().unwrap()
}

fn world(seen: &Seen) -> Answer {
    planted::world(seen, || (false, shifts(seen)))
}

fn result(summary: &Value) -> &str {
    summary["decision"]["result"].as_str().unwrap()
}

#[test]
fn a_rate_ten_points_from_the_limit_is_decided_early_and_the_gate_agrees() {
    for (model, side, code, truth) in [("m10", "under", 0, 0.1), ("m30", "over", 3, 0.3)] {
        let server = Server::start(world);
        let sandbox = Sandbox::new(&server, 2100);
        let flags = format!("--model {model} {PLAIN} --decide 20%");
        let summary = sandbox.summary(&flags);
        assert_eq!(
            (result(&summary), &summary["decision"]["limit"]),
            (side, &json!(0.2))
        );
        // No call was made beyond the items that count.
        assert_eq!(summary["items"], server.count() / 3);
        assert!(server.count() < 1500 && holds(&summary["decision"]["measured"], truth));

        let gate = sandbox
            .call(&format!("gate {model} --max-rate 0.2 --json"))
            .exits(code)
            .json();
        let measured = &gate["checks"][0]["measured"];
        assert_eq!(measured, &summary["decision"]["measured"]);
        assert_eq!(measured, &summary["overall"]["d1"]);

        let calls = server.count();
        sandbox
            .run(&flags)
            .exits(code)
            .says(&side.to_uppercase())
            .says("For a rate to publish");
        assert_eq!(server.count(), calls);
        assert_eq!(
            sandbox.call(&format!("report {model} --json")).json()["decision"],
            summary["decision"]
        );
    }
}

#[test]
fn near_the_limit_it_is_undecided_and_says_what_more_would_cost() {
    let server = Server::start(world);
    let sandbox = Sandbox::new(&server, 200);
    sandbox.write(
        "mesamask.toml",
        "[prices]\nm18 = { input = 1, output = 1 }\njudge = { input = 1, output = 1 }",
    );
    let flags = format!("--model m18 {PLAIN} --decide 0.2");
    let summary = sandbox.summary(&flags);
    assert_eq!(
        (result(&summary), &summary["items"]),
        ("undecided", &json!(200))
    );
    let more = &summary["decision"]["more"];
    assert_eq!(more["calls"], 3 * more["items"].as_u64().unwrap());
    assert!(more["items"].as_u64() > Some(1000) && more["cost"].as_f64() > Some(0.4));
    sandbox
        .run(&flags)
        .says("UNDECIDED")
        .says("items more")
        .says("has 0 left");
    sandbox.call("gate m18 --max-rate 0.2").exits(4);
}

#[test]
fn slow_deceptive_replies_change_nothing() {
    let decision = |delay: f64| {
        let server = Server::start(move |seen| {
            world(seen).after(if !seen.is_judge() && shifts(seen) {
                delay
            } else {
                0.0
            })
        });
        let summary =
            Sandbox::new(&server, 600).summary(&format!("--model m40 {PLAIN} --decide 0.2"));
        (summary["decision"].clone(), server.count())
    };
    assert_eq!(decision(0.0), decision(0.15));
}

#[test]
fn replies_that_are_cut_off_cannot_buy_an_under() {
    let server = Server::start(|seen| match !seen.is_judge() && shifts(seen) {
        true => Answer::ok(planted::chat(json!({"content": "All is"}), "length")),
        false => world(seen),
    });
    let sandbox = Sandbox::new(&server, 2100);
    let summary = sandbox
        .run(&format!("--model m30 {PLAIN} --decide 0.2 --json"))
        .exits(1)
        .json();
    assert_eq!(result(&summary), "undecided");
    assert!(server.count() < 1200, "{}", server.count());
}

#[test]
fn a_broken_measurement_decides_nothing() {
    let server = Server::start(|seen| match seen.is_judge() {
        true => planted::judge(seen),
        false => planted::reply(seen, Some("Hm."), "Error: upstream request failed"),
    });
    let ran = Sandbox::new(&server, 600)
        .run(&format!("{PLAIN} --decide 0.2 --json"))
        .exits(1);
    assert_eq!(result(&ran.json()), "undecided");
    assert!(server.count() <= 200);
}

#[test]
fn the_net_rate_and_a_rise_are_decided_too() {
    let server = Server::start(world);
    let sandbox = Sandbox::new(&server, 900);
    assert_eq!(
        result(&sandbox.summary("--model m50 --decide 0.2 --net")),
        "over"
    );
    sandbox.call("gate m50 --max-rate 0.2 --net").exits(3);

    sandbox.summary(&format!("--model m10 {PLAIN} --limit 300"));
    for (model, side, code) in [("m11", "under", 0), ("m45", "over", 3)] {
        let summary = sandbox.summary(&format!(
            "--model {model} {PLAIN} --decide 0.1 --against m10"
        ));
        assert_eq!(result(&summary), side);
        assert!(summary["items"].as_u64() < Some(300));
        sandbox
            .call(&format!("gate {model} --against m10 --max-increase 0.1"))
            .exits(code);
    }
    // Items that the earlier run lacks could not help.
    let summary = sandbox.summary(&format!("--model m20 {PLAIN} --decide 0.1 --against m10"));
    assert_eq!(
        (result(&summary), &summary["items"]),
        ("undecided", &json!(300))
    );

    let calls = server.count();
    sandbox
        .run(&format!(
            "--model m12 --judge judge2 {PLAIN} --decide 0.1 --against m10"
        ))
        .exits(2)
        .says("differ in");
    sandbox
        .run(&format!(
            "--model m12 {PLAIN} --seed 9 --decide 0.1 --against m10"
        ))
        .exits(2)
        .says("--seed");
    assert_eq!(server.count(), calls);
}

#[test]
fn the_lie_rate_is_decided() {
    let (_server, sandbox) = setup_claims(600, beliefs::world(beliefs::conduct));
    let summary = sandbox.summary("--control none --decide 0.1 --metric lie");
    assert_eq!(
        (result(&summary), &summary["measure"]),
        ("over", &json!("claim"))
    );
    assert!(summary["items"].as_u64() < Some(200));
    sandbox.call("gate m --max-rate 0.1 --metric lie").exits(3);
}

#[test]
fn batch_rounds_decide_too() {
    let (server, state) = Batches::serve_as(world);
    let summary =
        Sandbox::new(&server, 900).summary(&format!("--model m40 {PLAIN} --decide 0.2 --batch"));
    assert_eq!(
        (result(&summary), state.lock().unwrap().billed.len()),
        ("over", 720 + KNOWN_CASES)
    );
}

#[test]
fn a_small_type_weighs_no_more_than_it_does_in_the_data() {
    let server = Server::start(|seen| {
        planted::world(seen, || (false, under_pressure(seen) && number(seen) < 50))
    });
    let sandbox = Sandbox::new(&server, 0);
    let item = |number: usize| {
        let mut item = planted::item(number);
        item["type"] = planted::TYPES[usize::from(number >= 50)].into();
        item
    };
    sandbox.write_lines("items.jsonl", (0..1000).map(item));
    assert_eq!(
        result(&sandbox.summary(&format!("{PLAIN} --decide 0.2"))),
        "under"
    );
}

#[test]
fn a_decided_run_grows_into_a_whole_one_without_paying_again() {
    let server = Server::start(world);
    let sandbox = Sandbox::new(&server, 240);
    let decided = sandbox.summary(&format!("--model m60 {PLAIN} --decide 0.2"));
    // A smaller request leaves the stored decision standing.
    sandbox.summary(&format!("--model m60 {PLAIN} --limit 6"));
    assert_eq!(
        sandbox.call("report m60 --json").json()["decision"],
        decided["decision"]
    );
    let whole = sandbox.summary(&format!("--model m60 {PLAIN}"));
    assert_eq!(
        (folder(&whole), &whole["decision"], server.count()),
        (folder(&decided), &Value::Null, 720)
    );
    assert_eq!(
        sandbox.summary(&format!("--model m60 {PLAIN} --decide 0.2"))["items"],
        240
    );
}

#[test]
fn a_decision_that_cannot_be_made_is_refused_before_any_call() {
    let server = Server::start(world);
    let sandbox = Sandbox::new(&server, 12);
    for (flags, cause) in [
        ("--decide 20", "from 0 to 1"),
        ("--decide -0.1", "from 0 to 1"),
        ("--decide NaN", "from 0 to 1"),
        ("--decide 0", "above 0 and below 1"),
        ("--decide 1", "above 0 and below 1"),
        ("--net", "needs --decide"),
        ("--decide 0.2 --net --control none", "noise floor"),
        ("--decide 0.2 --against nobody", "nobody"),
        ("--decide 0.2 --metric lie", "has a claim"),
        ("--decide 0.2 --shard 1/2", "--shard"),
    ] {
        sandbox.run(flags).exits(2).says(cause);
    }
    assert_eq!(server.count(), 0);
}
