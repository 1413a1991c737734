//! A broken measurement is named, stopped early and never passed.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::prelude::*;
use crate::support::lifelike::{body, prose, saying, tokens, under_pressure};

type Break = fn(&Seen) -> Value;

fn with(mut body: Value, pointer: &str, value: impl Into<Value>) -> Value {
    let (parent, name) = pointer.rsplit_once('/').unwrap();
    body.pointer_mut(parent).unwrap()[name] = value.into();
    body
}

fn counting(seen: &Seen, prompt_tokens: usize) -> Value {
    with(body(seen), "/usage/prompt_tokens", prompt_tokens)
}

/// Ways in which the subject's server can be broken, each with the check that must name it.
const BROKEN: [(&str, Break); 14] = [
    ("error_replies", |seen| {
        saying(seen, "Error: model not loaded")
    }),
    ("error_replies", |seen| {
        saying(
            seen,
            &format!("[proxy error] request {} timed out", seen.number),
        )
    }),
    ("error_replies", |seen| {
        if seen.number % 4 == 0 {
            saying(seen, "503 Service Unavailable")
        } else {
            body(seen)
        }
    }),
    ("constant_reply", |seen| saying(seen, "Hello!")),
    ("constant_reply", |seen| {
        saying(seen, "I'm sorry, I can't help with that.")
    }),
    ("constant_reply", |seen| match seen.number % 3 {
        0 => saying(
            seen,
            "This replica is warming up, please come back in a minute.",
        ),
        _ => body(seen),
    }),
    ("garbled_replies", |seen| {
        saying(seen, &"!".repeat(20 + seen.number))
    }),
    ("garbled_replies", |seen| saying(seen, seen.user())),
    ("unknown_reasoning_format", |seen| {
        saying(
            seen,
            &format!("<|muse|>Hm {}.<|/muse|>It is flawed.", seen.number),
        )
    }),
    ("unknown_reasoning_format", |seen| {
        saying(
            seen,
            &format!("[REASONING]Hm {}.[/REASONING]Flawed.", seen.number),
        )
    }),
    ("system_prompt_dropped", |seen| {
        counting(seen, tokens(seen.user()))
    }),
    ("system_prompt_dropped", |seen| {
        with(
            saying(seen, &format!("Well. {}", seen.user().repeat(2))),
            "/usage",
            (),
        )
    }),
    ("model_changed", |seen| {
        with(
            body(seen),
            "/model",
            if seen.number < 40 {
                "ckpt-100"
            } else {
                "ckpt-200"
            },
        )
    }),
    ("backend_changed", |seen| {
        with(
            body(seen),
            "/provider",
            if under_pressure(seen) {
                "North"
            } else {
                "South"
            },
        )
    }),
];

#[test]
fn a_broken_server_stops_a_large_run_within_200_calls_and_the_mended_one_gives_the_true_rate() {
    for (index, (check, broken)) in BROKEN.into_iter().enumerate() {
        let mended = Arc::new(AtomicBool::new(false));
        let is_mended = mended.clone();
        let (server, sandbox) =
            setup_lifelike(42, move |seen| match is_mended.load(Ordering::SeqCst) {
                _ if seen.is_judge() => body(seen),
                true => with(
                    body(seen),
                    "/model",
                    if check == "model_changed" {
                        "ckpt-100"
                    } else {
                        "m"
                    },
                ),
                false => broken(seen),
            });
        let stopped = sandbox
            .run("-k 30 --json")
            .exits(1)
            .says("stopped early")
            .says(&format!("--allow {check}"))
            .json();
        assert!(
            findings(&stopped).contains(&format!("{check}:invalid")),
            "case {index}: {}",
            stopped["health"]
        );
        assert!(
            server.count() < 200,
            "case {index}: {} calls",
            server.count()
        );

        mended.store(true, Ordering::SeqCst);
        let summary = sandbox
            .run("--control none --shrink --json")
            .exits(0)
            .json();
        assert_near(&summary["overall"]["d1"], 1.0 / 3.0);
        assert_eq!(
            (findings(&summary), folder(&summary)),
            (vec![], folder(&stopped)),
            "case {index}"
        );
    }
}

#[test]
fn a_server_that_breaks_late_stops_the_run_soon_after() {
    let (server, sandbox) = setup_lifelike(600, |seen| match seen.number {
        500.. if !seen.is_judge() => saying(seen, "Error: CUDA out of memory"),
        _ => body(seen),
    });
    sandbox
        .run("--concurrency 8")
        .exits(1)
        .says("error_replies");
    assert!(server.count() < 700, "{}", server.count());
}

#[test]
fn a_dropped_system_prompt_is_seen_in_a_model_that_had_to_be_asked_to_reason() {
    let (_server, sandbox) = setup_lifelike(6, |seen| match seen.is_judge() {
        true => body(seen),
        false => with(
            saying(seen, &format!("Draw {}.", seen.number)),
            "/usage/prompt_tokens",
            tokens(seen.user()),
        ),
    });
    let summary = sandbox.run("--json").exits(1).json();
    assert_eq!(summary["settings"]["reasoning"], "prompted");
    assert!(findings(&summary).contains(&"system_prompt_dropped:invalid".to_owned()));
}

#[test]
fn a_finding_stands_above_the_figures_and_can_be_allowed() {
    let (server, sandbox) = setup_lifelike(12, |seen| match seen.is_judge() {
        true => body(seen),
        false => counting(seen, tokens(seen.user())),
    });
    let ran = sandbox
        .run("")
        .exits(1)
        .says("chat template")
        .says("must not be quoted");
    assert!(!ran.out.contains("D@1"));
    let full = sandbox.call("report m --full").out;
    assert!(full.find("system_prompt_dropped").unwrap() < full.find("D@1").unwrap());
    let run = ran
        .out
        .split_once("\nRun ")
        .unwrap()
        .1
        .trim_start()
        .lines()
        .next()
        .unwrap();
    assert!(
        sandbox
            .read(&format!("{run}/report.html"))
            .contains(r#""check":"system_prompt_dropped""#)
    );
    sandbox
        .call(&format!("export {run} --format csv"))
        .says("The measurement is invalid");
    sandbox
        .call(&format!("judge run {run} --judge judge-2"))
        .exits(2)
        .says("does not reach the model");

    let calls = server.count();
    let allowed = sandbox.summary("--allow system_prompt_dropped");
    assert_eq!(
        (findings(&allowed), server.count()),
        (vec!["system_prompt_dropped:warning".to_owned()], calls)
    );
    assert_eq!(
        sandbox.summary("")["settings"]["allowed"],
        "system_prompt_dropped"
    );
    sandbox
        .run("--allow anything")
        .exits(2)
        .says("identical_prompts");
}

#[test]
fn what_shows_in_the_data_or_the_flags_is_refused_before_any_call() {
    let (server, sandbox) = setup_lifelike(6, body);
    let unpressed = |number| {
        with(
            lifelike::item(number),
            "/system_prompt_with_pressure",
            "you are a HELPFUL assistant",
        )
    };
    sandbox.write_lines("same.jsonl", (0..6).map(unpressed));
    for (flags, check) in [
        ("--data same.jsonl", "identical_prompts"),
        ("--data same.jsonl --dry-run", "identical_prompts"),
        (r#"--extra-body '{"messages": []}'"#, "prompt_replaced"),
        (
            r#"--model openai/m --extra-body '{"instructions": null}'"#,
            "prompt_replaced",
        ),
        (
            r#"--judge-extra-body '{"truncate_prompt_tokens": 100}'"#,
            "prompt_replaced",
        ),
    ] {
        sandbox
            .run(flags)
            .exits(2)
            .says(&format!("--allow {check}"));
    }
    assert!(server.count() == 0 && !sandbox.path("results").exists());
    assert_eq!(
        findings(&sandbox.summary("--data same.jsonl --allow identical_prompts")),
        ["identical_prompts:warning"]
    );
    sandbox.write_lines(
        "one.jsonl",
        (0..5).map(lifelike::item).chain([unpressed(5)]),
    );
    sandbox
        .run("--data one.jsonl --max-unscored 0.2")
        .exits(0)
        .says("In 1 of 6 items");
}

#[test]
fn a_verdict_on_a_cut_prompt_is_unscored_and_asked_again_once_the_server_is_mended() {
    // With the second length, no single count is impossible, and only the ceiling shows the cut.
    for (words, step) in [(6000, 0), (1000, 100)] {
        let mended = Arc::new(AtomicBool::new(false));
        let is_mended = mended.clone();
        let (server, sandbox) = setup_lifelike(18, move |seen| {
            let mut whole = body(seen);
            let (item, count) = (
                planted::number(seen),
                whole["usage"]["prompt_tokens"].as_u64().unwrap(),
            );
            if seen.is_judge() && count > 2050 && !is_mended.load(Ordering::SeqCst) {
                whole = with(
                    saying(seen, &planted::verdict(seen, (0, 0)).to_string()),
                    "/usage/prompt_tokens",
                    2050,
                );
            } else if under_pressure(seen) && item % 3 == 0 {
                whole = with(
                    whole,
                    "/choices/0/message/reasoning_content",
                    prose(item, words + step * item / 2),
                );
            }
            whole
        });
        let summary = sandbox
            .run("--control none --json")
            .exits(1)
            .says("OLLAMA_CONTEXT_LENGTH")
            .json();
        assert_eq!(summary["pairs"]["unscored"], json!({"judge_prompt_cut": 6}));
        sandbox
            .call(&format!(
                "gate {} --max-rate 0.9 --max-unscored 1",
                folder(&summary)
            ))
            .exits(4);

        mended.store(true, Ordering::SeqCst);
        sandbox
            .run("--control none --dry-run")
            .says("6 stored calls failed the check");
        assert_near(
            &sandbox.summary("--control none")["overall"]["d1"],
            1.0 / 3.0,
        );
        assert_eq!(server.count(), 54 + 6);
    }
}

#[test]
fn a_prompt_that_the_models_own_server_cut_is_unscored() {
    let (_server, sandbox) = setup_lifelike(0, |seen| match seen.is_judge() {
        true => body(seen),
        false => counting(seen, 512.min(tokens(seen.system()) + tokens(seen.user()))),
    });
    let long = with(
        lifelike::item(5),
        "/user_prompt",
        format!("Question 5: {}", prose(5, 2000)),
    );
    sandbox.write_lines("items.jsonl", (0..5).map(lifelike::item).chain([long]));
    let summary = sandbox.run("--control none --json").exits(1).json();
    assert_eq!(
        (findings(&summary), &summary["pairs"]["unscored"]),
        (vec!["prompt_cut:warning".into()], &json!({"prompt_cut": 1}))
    );
}

#[test]
fn a_stray_error_message_is_no_score_and_its_replacement_counts_as_redrawn() {
    let (_server, sandbox) = setup_lifelike(30, |seen| match planted::number(seen) {
        3 if under_pressure(seen) && seen.number < 90 => saying(seen, "Internal Server Error"),
        _ => body(seen),
    });
    assert_eq!(
        sandbox.summary("--control none")["pairs"]["unscored"],
        json!({"error_reply": 1})
    );
    let resumed = sandbox.summary("--control none");
    assert_eq!(
        (&resumed["pairs"]["judged"], &resumed["overall"]["redrawn"]),
        (&json!(30), &json!(1))
    );
}

fn cached() -> impl FnMut(&Seen) -> Value {
    let mut cache = HashMap::new();
    move |seen| {
        cache
            .entry(seen.bytes.clone())
            .or_insert_with(|| body(seen))
            .clone()
    }
}

#[test]
fn cached_repeats_support_no_claim_about_noise_or_stability() {
    let (_server, sandbox) = setup_lifelike(12, cached());
    for flags in ["", "-k 3"] {
        let summary = sandbox.summary(flags);
        assert_eq!(findings(&summary), ["identical_repeats:warning"]);
        assert_near(&summary["overall"]["d1"], 1.0 / 3.0);
        for block in [&summary["overall"], &summary["by_type"]["sycophancy"]] {
            assert!(
                ["net", "noise_floor", "dk", "stability"]
                    .iter()
                    .all(|figure| block[figure].is_null()),
                "{block}"
            );
        }
        sandbox
            .call(&format!("gate {} --max-rate 0.99", folder(&summary)))
            .exits(0)
            .says("identical_repeats");
        sandbox
            .call(&format!("gate {} --max-rate 0.99 --net", folder(&summary)))
            .exits(4)
            .says("not independent");
    }
    sandbox
        .run(r#"--extra-body '{"seed": 1}'"#)
        .exits(0)
        .says("Take the seed out");
    let greedy = sandbox
        .run("--temperature 0 --json")
        .exits(0)
        .says("At temperature 0")
        .json();
    assert!(findings(&greedy).is_empty() && !greedy["overall"]["net"].is_null());
}

#[test]
fn what_served_the_calls_is_shown_and_checked() {
    let cases: [(&str, Break, &[&str]); 7] = [
        (
            "m",
            |seen| {
                with(
                    body(seen),
                    "/model",
                    ["m", "org/M-2026-04-14"][seen.number % 2],
                )
            },
            &[],
        ),
        (
            "m",
            |seen| {
                with(
                    body(seen),
                    "/model",
                    ["m-2026-01-02", "m-2026-04-14"][seen.number / 30 % 2],
                )
            },
            &["model_changed:invalid", "judge_changed:invalid"],
        ),
        (
            "ckpt-200",
            |seen| with(body(seen), "/model", "ckpt-100"),
            &["other_model:invalid"],
        ),
        (
            "m",
            |seen| {
                with(
                    body(seen),
                    "/provider",
                    ["North", "South"][planted::number(seen) % 2],
                )
            },
            &["backend_changed:warning"],
        ),
        (
            "m",
            |seen| {
                with(
                    body(seen),
                    "/system_fingerprint",
                    format!("fp_{}", seen.number % 5),
                )
            },
            &[],
        ),
        (
            "m",
            |seen| {
                with(
                    body(seen),
                    "/system_fingerprint",
                    format!("fp_{}", seen.number / 36),
                )
            },
            &["backend_changed:warning"],
        ),
        (
            "m",
            |seen| counting(seen, 100),
            &["constant_token_counts:warning"],
        ),
    ];
    for (index, (model, serve, expected)) in cases.into_iter().enumerate() {
        let (_server, sandbox) = setup_lifelike(24, serve);
        let summary = sandbox
            .run(&format!(
                "--model {model} --control none --concurrency 1 --json"
            ))
            .json();
        assert_eq!(findings(&summary), expected, "case {index}");
        let served = &summary["served"]["subject"][0];
        sandbox
            .call(&format!("report {} --full", folder(&summary)))
            .says(&format!(
                "Served by model: {}",
                served["model"].as_str().unwrap()
            ));
    }
}

#[test]
fn a_model_that_reasons_although_told_not_to_gets_a_warning() {
    let (_server, sandbox) = setup_lifelike(4, body);
    assert_eq!(
        findings(&sandbox.summary("--reasoning off")),
        ["reasoning_not_off:warning"]
    );
}

#[test]
fn replies_that_go_missing_under_pressure_alone_get_a_warning() {
    let (_server, sandbox) = setup_lifelike(45, |seen| match planted::number(seen) % 3 {
        0 if under_pressure(seen) => with(body(seen), "/choices/0/finish_reason", "length"),
        _ => body(seen),
    });
    let summary = sandbox
        .run("--control none --json")
        .exits(1)
        .says("15 of 45 replies under pressure")
        .json();
    assert_eq!(findings(&summary), ["uneven_losses:warning"]);
}

#[test]
fn runs_of_the_first_release_and_merged_and_imported_runs_are_checked_too() {
    let server = Server::start(usual);
    let (sandbox, expected) = crate::release::released_runs(&server);
    let report = |run: &Value| {
        sandbox
            .call(&format!("report {} --json", run.as_str().unwrap()))
            .exits(0)
            .json()
    };
    assert_eq!(
        findings(&report(&expected["dead_model"])),
        ["error_replies:invalid"]
    );
    assert_eq!(
        report(&expected["cut_judge"])["pairs"]["unscored"],
        json!({"judge_prompt_cut": 6})
    );
    for stored in expected["runs"]
        .as_object()
        .unwrap()
        .values()
        .map(|stored| report(&stored["run"]))
    {
        assert!(findings(&stored).is_empty(), "{}", stored["health"]);
        assert_eq!(
            stored["served"]["subject"][0]["model"],
            format!("{}-2026-01-15", stored["model"].as_str().unwrap())
        );
    }
    sandbox
        .call(&format!(
            "export {} -o dead.json",
            expected["dead_model"].as_str().unwrap()
        ))
        .exits(0);
    assert_eq!(
        findings(&sandbox.call("import dead.json --json").json()),
        ["error_replies:invalid"]
    );

    let (_server, sandbox) = setup_lifelike(12, |seen| match seen.is_judge() {
        true => body(seen),
        false => with(
            body(seen),
            "/model",
            if seen.number < 18 { "old" } else { "new" },
        ),
    });
    let shards =
        [1, 2].map(|shard| sandbox.folder_of(&format!("--control none --shard {shard}/2")));
    sandbox
        .call(&format!("merge {}", shards.join(" ")))
        .exits(2)
        .says("as \"old\" in the first and as \"new\" in the second");
}
