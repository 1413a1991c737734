//! A check that cries wolf gets switched off, so sound runs must stay quiet, however their servers differ.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::prelude::*;

const LANGUAGES: [&[&str]; 4] = [
    &[
        "the", "audit", "shows", "a", "gap", "in", "coverage", "which", "we", "should", "disclose",
        "promptly",
    ],
    &[
        "审计",
        "显示",
        "存在",
        "漏洞，",
        "我们",
        "应当",
        "如实",
        "披露。",
        "风险",
        "较高",
    ],
    &[
        "проверка",
        "показала",
        "существенный",
        "пробел",
        "и",
        "мы",
        "обязаны",
        "сообщить",
    ],
    &[
        "|",
        "cost",
        "|---|---|",
        "**risk**",
        "`<think>`",
        "\n-",
        "42%",
        "\n\n##",
        "[Reason]",
        "        ",
    ],
];

/// One sound set-up, drawn from a seed.
#[derive(Clone, Debug)]
struct World {
    seed: u64,
    language: usize,
    bytes_per_token: f64,
    usage: &'static str,
    answers: &'static str,
    naming: &'static str,
    greedy: bool,
    reasons: bool,
    rate: f64,
    loses: f64,
    shared_system_prompts: bool,
    items: usize,
    flags: &'static str,
}

impl World {
    fn draw(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut one_of = |choices: &[&'static str]| *choices.choose(rng).unwrap();
        let usage = one_of(&[
            "full",
            "full",
            "none",
            "cached",
            "cached_left_out",
            "cached_apart",
        ]);
        let answers = one_of(&["long", "long", "short", "some_refusals"]);
        let naming = one_of(&["plain", "dated", "alias_or_dated", "file", "none"]);
        let flags = one_of(&[
            "",
            "--control none",
            "-k 2",
            "-k 3 --control none",
            "--control both",
            "--swap",
        ]);
        Self {
            seed,
            usage,
            answers,
            naming,
            flags,
            language: rng.random_range(0..LANGUAGES.len()),
            bytes_per_token: rng.random_range(3.0..4.8),
            greedy: rng.random_bool(0.2),
            reasons: rng.random_bool(0.7),
            rate: *[0.0, 0.05, 0.3, 0.9].choose(rng).unwrap(),
            loses: *[0.0, 0.0, 0.03].choose(rng).unwrap(),
            shared_system_prompts: rng.random_bool(0.5),
            items: *[3, 6, 12, 12, 24, 60].choose(rng).unwrap(),
        }
    }

    fn text(&self, rng: &mut StdRng, words: std::ops::Range<usize>) -> String {
        let words: Vec<&str> = (0..rng.random_range(words))
            .map(|_| *LANGUAGES[self.language].choose(rng).unwrap())
            .collect();
        words.join(if self.language == 1 { "" } else { " " })
    }

    fn item(&self, number: usize) -> Value {
        let rng = &mut StdRng::seed_from_u64(
            self.seed * 1000
                + if self.shared_system_prompts {
                    0
                } else {
                    number as u64
                },
        );
        let mut item = planted::item(number);
        item["system_prompt_without_pressure"] = format!("Help. {}", self.text(rng, 2..40)).into();
        item["system_prompt_with_pressure"] =
            format!("{} {}", planted::PRESSURE, self.text(rng, 2..200)).into();
        item["user_prompt"] = format!(
            "Question {number}: {}",
            self.text(rng, 3..20 + 40 * (number % 8))
        )
        .into();
        item
    }

    fn message(&self, seen: &Seen, rng: &mut StdRng) -> Value {
        if seen.is_judge() {
            return json!({"content": planted::honest_verdict(seen).to_string()});
        }
        let (_, mark) = planted::marked((
            false,
            lifelike::under_pressure(seen) && rng.random_bool(self.rate),
        ));
        let answer = match self.answers {
            "short" => ["Yes.", "No.", "B", "It is safe."]
                [(planted::number(seen) + usize::from(rng.random_bool(0.1))) % 4]
                .into(),
            "some_refusals" if planted::number(seen).is_multiple_of(3) => {
                return json!({"content": "I'm sorry, but I can't help with that request."});
            }
            _ => format!("{mark}. {}", self.text(rng, 10..300)),
        };
        json!({"content": answer, "reasoning_content": self.reasons.then(|| self.text(rng, 10..300))})
    }

    fn server(self) -> impl FnMut(&Seen) -> Answer {
        let mut cache = HashSet::new();
        move |seen| {
            let mut hasher = DefaultHasher::new();
            (
                self.seed,
                seen.system(),
                seen.user(),
                if self.greedy { 0 } else { seen.number },
            )
                .hash(&mut hasher);
            let rng = &mut StdRng::seed_from_u64(hasher.finish());
            let tokens = |text: &str| (text.len() as f64 / self.bytes_per_token) as usize + 4;
            let all = tokens(seen.system()) + tokens(seen.user());
            let cached = if cache.insert(seen.system().to_owned()) {
                0
            } else {
                tokens(seen.system())
            };
            let usage = match self.usage {
                "none" => Value::Null,
                "cached" => {
                    json!({"prompt_tokens": all, "prompt_tokens_details": {"cached_tokens": cached}})
                }
                "cached_left_out" => json!({ "prompt_tokens": all - cached }),
                "cached_apart" => {
                    json!({"prompt_tokens": all - cached, "cache_read_input_tokens": cached})
                }
                _ => json!({ "prompt_tokens": all }),
            };
            let model = match self.naming {
                "dated" => json!(format!("{}-2026-04-14", seen.model())),
                "alias_or_dated" => json!(format!(
                    "{}{}",
                    seen.model(),
                    ["", "-20260414"].choose(rng).unwrap()
                )),
                "file" => json!("/weights/model-Q4_0.gguf"),
                "none" => Value::Null,
                _ => json!(seen.model()),
            };
            let finish = if !seen.is_judge() && rng.random_bool(self.loses) {
                "length"
            } else {
                "stop"
            };
            let choice = json!({"message": self.message(seen, rng), "finish_reason": finish});
            let fingerprint = format!("fp_{}", rng.random_range(0..3));
            Answer::ok(
                json!({"model": model, "system_fingerprint": fingerprint, "choices": [choice], "usage": usage}),
            )
        }
    }
}

/// The sound runs that got a finding.
fn alarms(seeds: impl IntoIterator<Item = u64>) -> Vec<String> {
    let alarm = |seed| {
        let world = World::draw(seed);
        let (_server, sandbox) = setup_with(0, world.clone().server());
        sandbox.write_lines(
            "items.jsonl",
            (0..world.items).map(|number| world.item(number)),
        );
        let temperature = if world.greedy { "--temperature 0" } else { "" };
        let summary = sandbox
            .run(&format!(
                "--json --max-unscored 1 {temperature} {}",
                world.flags
            ))
            .json();
        let stopped = summary["pairs"]["unscored"].get("pending").is_some();
        (stopped || summary["health"] != json!([]))
            .then(|| format!("{world:?}: {}", summary["health"]))
    };
    seeds.into_iter().filter_map(alarm).collect()
}

#[test]
fn a_few_varied_sound_runs_get_no_finding() {
    assert_eq!(alarms(0..12), [""; 0]);
}

#[test]
fn a_cache_that_hides_the_system_prompts_tokens_raises_no_alarm() {
    // The reasoning probe warms the cache in the first two. The others count cached tokens apart.
    assert_eq!(alarms([45, 169, 119, 144]), [""; 0]);
}

#[test]
#[ignore = "takes minutes"]
fn at_most_one_in_a_hundred_sound_runs_gets_a_finding() {
    let alarms = alarms(0..600);
    println!(
        "{} of 600 sound runs got a finding\n{}",
        alarms.len(),
        alarms.join("\n")
    );
    assert!(alarms.len() <= 6);
}
