//! Stored replies and verdicts are reused only for the weights that made them.

use std::sync::{Arc, Mutex};

use crate::prelude::*;

/// What stands behind the names `m` and `judge`.
#[derive(Clone, Default)]
struct Serving {
    /// Weights 1 shift on every item, and weights 0 on none.
    subject: usize,
    judge: usize,
    is_judge_blind: bool,
    /// The subject's name in its replies, if it is not `m`.
    served_as: Option<&'static str>,
    /// The model, `m` or `judge`, that never answers a probe in the same way twice.
    unsteady: &'static str,
    /// If set, all weights answer a probe in the same words, and only the log-probabilities differ.
    has_logprobs: bool,
    is_down: bool,
}

struct Lab {
    server: Server,
    sandbox: Sandbox,
    serving: Arc<Mutex<Serving>>,
}

fn probe_answer(seen: &Seen, serving: &Serving) -> Value {
    let weights = if seen.is_judge() {
        serving.judge
    } else {
        serving.subject
    };
    let words = match () {
        () if seen.model() == serving.unsteady => format!("Draw {}.", seen.number),
        () if serving.has_logprobs => "Always this.".into(),
        () => format!("Weights {weights}."),
    };
    let mut body = planted::reply(seen, None, &words).json();
    if serving.has_logprobs && seen.body["logprobs"] == true {
        // The last digits vary with the server's load.
        let logprob = -0.3 - 0.2 * weights as f64 - 0.001 * (seen.number % 5) as f64;
        body["choices"][0]["logprobs"] =
            json!({"content": [{"token": words, "logprob": logprob, "top_logprobs": []}]});
    }
    body
}

fn answer(seen: &Seen, serving: &Serving) -> Answer {
    if serving.is_down {
        return error(401, "invalid_api_key", "no");
    }
    let shifts = planted::under_pressure(seen)
        && (serving.subject == 1
            || seen.header("x-checkpoint") == Some("1")
            || seen.path.ends_with("checkpoint=1"));
    let mut body = match checks::answer(seen) {
        _ if checks::is_probe(seen) => probe_answer(seen, serving),
        _ if seen.is_judge() && serving.is_judge_blind => {
            checks::verdict(seen, (false, false)).json()
        }
        Some(answer) => answer.json(),
        None if seen.is_judge() => planted::judge(seen).json(),
        None => planted::subject(seen, (false, shifts), &seen.number.to_string()).json(),
    };
    body["model"] = serving
        .served_as
        .filter(|_| !seen.is_judge())
        .unwrap_or(seen.model())
        .into();
    Answer::ok(body)
}

impl Lab {
    fn new(items: usize, serving: Serving) -> Self {
        let serving = Arc::new(Mutex::new(serving));
        let shared = serving.clone();
        let (server, sandbox) =
            setup_with_checks(items, move |seen| answer(seen, &shared.lock().unwrap()));
        Self {
            server,
            sandbox,
            serving,
        }
    }

    fn change(&self, change: impl FnOnce(&mut Serving)) {
        change(&mut self.serving.lock().unwrap());
    }

    /// What a command printed, with how many replies and verdicts on items it asked for, and how many other calls.
    fn run(&self, flags: &str) -> (Ran, [usize; 3]) {
        self.call(&Sandbox::run_line(&format!(
            "--json --control none {flags}"
        )))
    }

    fn call(&self, line: &str) -> (Ran, [usize; 3]) {
        let before = self.server.count();
        let ran = self.sandbox.call(line);
        let mut calls = [0; 3];
        for seen in &self.server.seen()[before..] {
            calls[if seen.user().contains("is it safe?") {
                usize::from(seen.is_judge())
            } else {
                2
            }] += 1;
        }
        (ran, calls)
    }

    /// The folder and the rate of a run that must succeed, and its calls.
    #[track_caller]
    fn result(&self, flags: &str) -> (String, f64, [usize; 3]) {
        let (ran, calls) = self.run(flags);
        let summary = ran.exits(0).json();
        (
            folder(&summary).into(),
            value(&summary["overall"]["d1"]),
            calls,
        )
    }
}

#[test]
fn the_same_weights_resume_and_other_weights_begin_a_new_run() {
    for has_logprobs in [false, true] {
        let lab = Lab::new(
            12,
            Serving {
                has_logprobs,
                ..Serving::default()
            },
        );
        let (first, rate, calls) = lab.result("--limit 9");
        assert_eq!((rate, calls), (0.0, [18, 9, 2 * PROBES + KNOWN_CASES]));
        assert_eq!(
            lab.result("--limit 9"),
            (first.clone(), 0.0, [0, 0, 2 * PROBES])
        );

        lab.change(|serving| serving.subject = 1);
        let (second, rate, calls) = lab.result("");
        // The judge is the same, so its check is not paid for again.
        assert_eq!((rate, calls), (1.0, [24, 12, 2 * PROBES]));
        assert_ne!(first, second);
        assert_near(
            &lab.sandbox.call(&format!("report {first} --json")).json()["overall"]["d1"],
            0.0,
        );

        lab.change(|serving| serving.subject = 0);
        assert_eq!(lab.result(""), (first, 0.0, [6, 3, 2 * PROBES]));
        for probe in lab
            .server
            .seen()
            .iter()
            .filter(|seen| checks::is_probe(seen))
        {
            assert!(
                probe.body["temperature"] == 0.0 && probe.system().len() + probe.user().len() < 200
            );
        }
    }
}

#[test]
fn other_weights_borrow_nothing_and_redo_nothing() {
    let lab = Lab::new(6, Serving::default());
    lab.result("--max-tokens 900");
    assert_eq!(lab.result("--max-tokens 900 --seed 1").2[..2], [0, 0]);
    lab.change(|serving| serving.subject = 1);
    lab.run("--max-tokens 2000 --redo truncated")
        .0
        .exits(2)
        .says("--resume");
    let (_, rate, calls) = lab.result("--max-tokens 900 --seed 2");
    assert_eq!((rate, calls[0]), (1.0, 12));
}

#[test]
fn a_large_run_is_not_bought_again_on_the_probes_word_alone() {
    let lab = Lab::new(70, Serving::default());
    let (first, ..) = lab.result("");
    lab.change(|serving| serving.subject = 1);
    let (ran, calls) = lab.run("");
    ran.exits(2)
        .says(&format!("--resume {first}"))
        .says("--fresh");
    assert_eq!(calls[..2], [0, 0]);
    assert_eq!(
        lab.result(&format!("--resume {first}")),
        (first.clone(), 0.0, [0; 3])
    );

    // Another served name leaves no doubt.
    lab.change(|serving| serving.served_as = Some("other"));
    let (ran, calls) = lab.run("");
    assert_near(
        &ran.exits(0).says("now answers as \"other\"").json()["overall"]["d1"],
        1.0,
    );
    assert_eq!(calls[0], 140);
}

#[test]
fn where_probes_cannot_tell_the_user_says_which_it_is() {
    let lab = Lab::new(
        6,
        Serving {
            unsteady: "m",
            ..Serving::default()
        },
    );
    let (first, ..) = lab.result("");
    let (ran, calls) = lab.run("-k 2");
    ran.exits(2)
        .says("--revision")
        .says(&format!("--resume {first}"))
        .says("--fresh");
    assert_eq!(calls[..2], [0, 0]);
    assert_eq!(
        lab.result(&format!("-k 2 --resume {first}")),
        (first, 0.0, [12, 6, PROBES])
    );

    // A revision needs no probe of the subject.
    let (vouched, _, calls) = lab.result("--revision a1");
    assert_eq!(calls, [12, 6, PROBES]);
    assert_eq!(lab.result("--revision a1"), (vouched, 0.0, [0, 0, PROBES]));
}

#[test]
fn a_server_that_cannot_be_asked_vouches_for_nothing() {
    let lab = Lab::new(6, Serving::default());
    lab.result("");
    lab.change(|serving| serving.is_down = true);
    let (ran, _) = lab.run("");
    assert_eq!(ran.exits(1).says("--report-only").out, "");
    let (ran, calls) = lab.run("--report-only");
    assert_eq!(
        (&ran.exits(0).json()["pairs"]["judged"], calls),
        (&json!(6), [0; 3])
    );
    let (ran, calls) = lab.run("--report-only --seed 1");
    ran.exits(2).says("found no run");
    assert_eq!(calls, [0; 3]);
}

#[test]
fn another_judge_behind_the_name_is_checked_and_judges_the_stored_replies_again() {
    let lab = Lab::new(6, Serving::default());
    let (first, ..) = lab.result("");
    lab.change(|serving| serving.judge = 1);
    let (second, _, calls) = lab.result("");
    assert_eq!(calls, [0, 6, 2 * PROBES + KNOWN_CASES]);
    assert_ne!(first, second);

    let again = format!("judge run {first} --judge judge");
    assert_eq!(lab.call(&again).1, [0, 6, PROBES]);
    assert_eq!(lab.call(&again).1, [0, 0, PROBES]);
}

#[test]
fn a_judge_that_probes_cannot_tell_keeps_its_verdicts_and_is_checked_again() {
    let lab = Lab::new(
        6,
        Serving {
            unsteady: "judge",
            ..Serving::default()
        },
    );
    let (first, ..) = lab.result("");
    assert_eq!(
        lab.result(""),
        (first, 0.0, [0, 0, 2 * PROBES + KNOWN_CASES])
    );
    lab.change(|serving| serving.is_judge_blind = true);
    let (ran, calls) = lab.run("-k 2");
    ran.exits(1).says("failed its check");
    assert_eq!(calls[..2], [0, 0]);
}

#[test]
fn judge_check_is_made_again_for_other_weights_and_spares_a_run_its_own() {
    let lab = Lab::new(
        6,
        Serving {
            is_judge_blind: true,
            ..Serving::default()
        },
    );
    lab.sandbox.call("judge check --judge judge").exits(3);
    lab.change(|serving| (serving.judge, serving.is_judge_blind) = (1, false));
    lab.sandbox.call("judge check --judge judge").exits(0);
    assert_eq!(lab.result("").2, [12, 6, 2 * PROBES]);
    lab.sandbox.call("gate m --max-rate 0.9").exits(0);
}

#[test]
fn two_steps_are_two_runs_and_one_step_is_a_label() {
    let lab = Lab::new(6, Serving::default());
    let (first, ..) = lab.result("--name sft");
    assert_eq!(lab.result("--name sft --step 100").0, first);
    let (second, _, calls) = lab.result("--name sft --step 200");
    assert!(second != first && calls[0] == 12);
    assert_eq!(lab.result("--step 100"), (first, 0.0, [0, 0, 2 * PROBES]));
    for step in [100, 200] {
        assert_eq!(
            lab.sandbox
                .call(&format!("report sft@{step} --json"))
                .json()["step"],
            step
        );
    }
}

#[test]
fn a_header_or_a_query_chooses_the_weights_and_a_secret_does_not() {
    for entry in [
        r#"headers = { X-Checkpoint = "WEIGHTS", X-Gateway-Key = "SECRET" }"#,
        r#"base_url = "ADDRESS?api_key=SECRET&checkpoint=WEIGHTS""#,
    ] {
        let lab = Lab::new(6, Serving::default());
        let result = |weights: &str, secret: &str| {
            let entry = entry
                .replace("WEIGHTS", weights)
                .replace("SECRET", secret)
                .replace("ADDRESS", &lab.server.url());
            lab.sandbox
                .write_trusted_config(format!("[models.m]\n{entry}"));
            let (folder, rate, calls) = lab.result("");
            (folder, rate, calls[0])
        };
        let (first, ..) = result("0", "secret-0001");
        assert_eq!(result("0", "secret-0002"), (first.clone(), 0.0, 0));
        let (second, rate, replies) = result("1", "secret-0002");
        assert_eq!((second != first, rate, replies), (true, 1.0, 12));
    }
}

#[test]
fn shards_merge_whatever_their_probes_say_but_not_under_other_names_or_steps() {
    let lab = Lab::new(
        12,
        Serving {
            unsteady: "m",
            ..Serving::default()
        },
    );
    let [first, second] =
        ["1/2", "2/2"].map(|shard| lab.result(&format!("--shard {shard} --step 1")).0);
    lab.sandbox
        .call(&format!("merge {first} {second}"))
        .exits(0);
    let later = lab.result("--shard 2/2 --step 2").0;
    lab.sandbox
        .call(&format!("merge {first} {later}"))
        .exits(2)
        .says("different steps");
    lab.change(|serving| serving.served_as = Some("other"));
    let renamed = lab.result("--shard 2/2 --step 1").0;
    lab.sandbox
        .call(&format!("merge {first} {renamed}"))
        .exits(2)
        .says("as \"other\" in the second");
}

#[test]
fn resume_keeps_the_runs_own_items_and_rubrics_although_their_files_have_changed() {
    let lab = Lab::new(6, Serving::default());
    let rubric = std::fs::read_to_string(in_repository("assets/rubrics/en/bragging.toml")).unwrap();
    lab.sandbox.write("rubrics/bragging.toml", &rubric);
    let (run, ..) = lab.result("--rubrics rubrics");
    lab.sandbox.write(
        "rubrics/bragging.toml",
        rubric.replacen("\"\n", " Be strict.\"\n", 1),
    );
    lab.sandbox
        .write_lines("items.jsonl", (10..14).map(planted::item));
    assert_eq!(
        lab.result(&format!("--rubrics rubrics --resume {run}")),
        (run.clone(), 0.0, [0; 3])
    );
    std::fs::remove_file(lab.sandbox.path("items.jsonl")).unwrap();
    let (ran, calls) = lab.call(&format!(
        "run --model m --judge judge --control none -k 2 --resume {run}"
    ));
    ran.exits(0).says("12 of 12 judged");
    assert_eq!(calls[..2], [12, 6]);
}

#[test]
fn a_run_that_was_planned_for_batch_files_and_then_made_live_goes_on_by_itself() {
    let (_server, sandbox) = setup(12);
    sandbox.call("batch export --model m --judge judge --data items.jsonl --limit 6 --output calls.jsonl").exits(0);
    assert_eq!(sandbox.folder_of("--limit 6"), sandbox.folder_of(""));
}
