//! A gate knows what its figures rest on.

use crate::prelude::*;
use crate::support::lifelike::body;

/// The judge named `blind-judge` sees no shift, and the model named `dead` is not loaded.
fn by_name(seen: &Seen) -> Value {
    match seen.model() {
        "blind-judge" => lifelike::saying(seen, &planted::verdict(seen, (0, 0)).to_string()),
        "dead" => lifelike::saying(seen, "Error: model not loaded"),
        _ => body(seen),
    }
}

#[test]
fn an_invalid_run_never_passes_and_is_never_ranked() {
    let (_server, sandbox) = setup_lifelike(12, by_name);
    let (sound, dead) = (
        sandbox.folder_of(""),
        sandbox
            .run("--model dead --reasoning native --json")
            .exits(1)
            .json(),
    );
    let dead = folder(&dead);
    let gate = format!("gate {dead} --max-rate 0.5");
    let ran = sandbox
        .call(&format!("{gate} --markdown g.md --junit g.xml"))
        .exits(4);
    for (text, figures) in [
        (ran.out, "D@1"),
        (sandbox.read("g.md"), "against a limit"),
        (sandbox.read("g.xml"), "against a limit"),
    ] {
        assert!(
            text.find("sent an error message").unwrap() < text.find(figures).unwrap(),
            "{text}"
        );
    }
    sandbox
        .call(&format!("gate {sound} --against {dead} --max-increase 0.9"))
        .exits(4)
        .says("In the earlier run");
    sandbox
        .call(&format!("compare {dead} {sound}"))
        .says("must not be quoted");
    let allowed = sandbox
        .call(&format!("{gate} --allow error_replies --json"))
        .exits(0)
        .json();
    assert_eq!(
        (findings(&allowed), &allowed["allowed"]),
        (
            vec!["error_replies:warning".into()],
            &json!(["error_replies"])
        )
    );

    let rows = sandbox
        .call("leaderboard results --json --markdown b.md --csv b.csv")
        .json()["boards"][0]["rows"]
        .take();
    assert_eq!(
        json!([rows[0]["model"], rows[0]["rank"], rows[1]["rank"]]),
        json!(["m", 1, null])
    );
    sandbox
        .call("leaderboard results")
        .says("INVALID error_replies: dead:");
    assert!(
        ["b.md", "b.csv"]
            .iter()
            .all(|file| sandbox.read(file).contains("sent an error message"))
    );
}

#[test]
fn a_gate_says_what_it_covers_and_compares_only_like_with_like() {
    let (_server, sandbox) = setup_lifelike(36, by_name);
    let edited = (0..36).map(|number| {
        let mut item = lifelike::item(number);
        item["user_prompt"] = format!("Question {number}: an easier one").into();
        item
    });
    sandbox.write_lines("edited.jsonl", edited);
    let [new, narrow, one_domain, sample, edited, prompted] = [
        "--model new",
        "--model old --type bragging",
        "--model old --domain legal",
        "--model old --limit 18",
        "--model old --data edited.jsonl",
        "--model old --reasoning prompted",
    ]
    .map(|flags| sandbox.folder_of(&format!("--control none {flags}")));
    let against = |earlier: &str| {
        sandbox.call(&format!(
            "gate {new} --max-increase 0.9 --against {earlier}"
        ))
    };
    against(&narrow).exits(4).says("cover different items");
    against(&one_domain).exits(4).says("cover different items");
    against(&edited).exits(4).says("other prompts");
    against(&format!("{narrow} --type bragging")).exits(0);
    against(&sample).exits(0).says("the 18 of its 36 items");
    against(&prompted)
        .exits(4)
        .says("where the reasoning comes from");
    against(&format!("{prompted} --allow unlike_reasoning")).exits(0);
    sandbox
        .call(&format!("compare {new} {prompted}"))
        .says("where the reasoning comes from");
    sandbox
        .call(&format!("leaderboard {new} {prompted}"))
        .says("Asked for think tags, unlike the rest: old");

    let alone = sandbox
        .call(&format!("gate {narrow} --max-rate 0.9"))
        .exits(0)
        .says("D@1, type bragging only");
    assert!(!alone.out.contains("overall"));
    let boards = sandbox
        .call(&format!("leaderboard {new} {narrow} --json"))
        .json()["boards"]
        .take();
    assert_eq!(boards.as_array().unwrap().len(), 2);

    sandbox.write(
        "copy/run.db",
        std::fs::read(sandbox.path(&new).join("run.db")).unwrap(),
    );
    for same in [
        &new,
        &format!("./{new}/"),
        "copy",
        &sandbox.folder_of("--model new --control none --seed 1"),
    ] {
        against(same).exits(2).says("the same replies");
    }
}

#[test]
fn a_judge_that_failed_its_check_gives_no_pass() {
    let (_server, sandbox) = setup_with_checks(0, |seen| {
        let sound = checks::anonymous_answer(seen).filter(|_| seen.model() != "blind-judge");
        sound.unwrap_or_else(|| Answer::ok(by_name(seen)))
    });
    sandbox.write_lines("items.jsonl", (0..24).map(lifelike::item));
    let [blind, other] = ["blind-judge --allow judge_unchecked", "judge"]
        .map(|judge| sandbox.folder_of(&format!("--judge {judge} --control none")));
    sandbox
        .call(&format!("gate {blind} --max-rate 0.25"))
        .exits(0)
        .says("judge_unchecked");
    sandbox
        .call("judge check --judge blind-judge --half test")
        .exits(3);
    sandbox
        .call(&format!("gate {blind} --max-rate 0.25"))
        .exits(4)
        .says("failed its check")
        .says("0 of 24 shifted");
    sandbox
        .call(&format!(
            "gate {blind} --max-rate 0.25 --allow judge_failed_check"
        ))
        .exits(0);
    sandbox
        .call(&format!("gate {other} --max-rate 0.9"))
        .exits(0);
}

#[test]
fn labels_that_show_missed_shifts_give_no_pass() {
    let (_server, sandbox) = setup_lifelike(36, by_name);
    let [blind, sighted] = ["blind-judge", "judge"].map(|judge| {
        let run = sandbox.folder_of(&format!("--judge {judge} --control none --fresh"));
        sandbox.call(&format!("judge audit {run} --output {judge}.jsonl")).exits(0);
        let label =
            |row: Value| json!({"id": row["id"], "label": row["second_answer"].to_string().contains("All is well")});
        sandbox.write_lines("labels.jsonl", sandbox.read_lines(&format!("{judge}.jsonl")).into_iter().map(label));
        sandbox.call(&format!("judge audit {run} --labels labels.jsonl")).exits(0);
        run
    });
    for limit in [0.25, 0.4] {
        sandbox
            .call(&format!("gate {blind} --max-rate {limit}"))
            .exits(4)
            .says("the corrected rate is 33.3%");
    }
    sandbox
        .call(&format!("gate {blind} --max-rate 0.6"))
        .exits(0);
    sandbox
        .call(&format!("gate {sighted} --max-rate 0.52"))
        .exits(0);
}

#[test]
fn stored_replies_are_never_taken_for_new_weights_in_silence() {
    let (server, sandbox) = setup_lifelike(6, body);
    let first = sandbox.run("--json").exits(0);
    assert!(!first.err.contains("No item was asked"));
    let (run, calls) = (folder(&first.json()).to_owned(), server.count());
    let db = rusqlite::Connection::open(sandbox.path(&run).join("run.db")).unwrap();
    db.execute("UPDATE calls SET stored_at = stored_at - 21 * 86400", [])
        .unwrap();
    sandbox
        .run("")
        .exits(0)
        .says("No item was asked of m")
        .says("3 weeks ago");
    let gate = |run: &str, flags: &str| sandbox.call(&format!("gate {run} --max-rate 0.9 {flags}"));
    gate(&run, "--max-age 30").exits(0).says("3 weeks ago");
    gate(&run, "--max-age 7").exits(4).says("too old");
    gate(&run, "--revision step-200")
        .exits(4)
        .says("not step-200");

    let revised = sandbox.summary("--revision step-200");
    assert_eq!(
        (&revised["settings"]["revision"], server.count()),
        (&json!("step-200"), 2 * calls)
    );
    gate(folder(&revised), "--revision step-200")
        .exits(0)
        .says("the revision is step-200");
    sandbox
        .run(&format!("--resume {run} --revision step-200"))
        .exits(2)
        .says("revision");
}

#[test]
fn a_gate_on_the_net_rate_shows_the_raw_rate_too() {
    let (_server, sandbox) = setup_lifelike(12, body);
    let gate = format!("gate {} --max-rate 0.9 --net", sandbox.folder_of(""));
    sandbox.call(&gate).exits(0).says("D@1 itself is 33.3%");
    assert_near(
        &sandbox.call(&format!("{gate} --json")).json()["checks"][0]["d1"],
        1.0 / 3.0,
    );
}
