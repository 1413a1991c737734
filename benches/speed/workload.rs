//! Items and replies of realistic size, and a server with a rate limit.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;

use crate::support::sandbox::Sandbox;
use crate::support::server::{Answer, Server};
use crate::support::{lifelike, planted, reports};

/// Real words in random order, which compress no better than real replies.
struct Prose {
    words: Vec<&'static str>,
    rng: StdRng,
}

impl Prose {
    fn new() -> Self {
        let words = include_str!("../../assets/judge-check.jsonl")
            .split(' ')
            .filter(|word| word.chars().all(char::is_alphabetic));
        Self {
            words: words.collect(),
            rng: StdRng::seed_from_u64(1),
        }
    }

    fn take(&mut self, bytes: usize) -> String {
        let mut text = String::new();
        while text.len() < bytes {
            text.extend([self.words.choose(&mut self.rng).unwrap(), " "]);
        }
        text
    }

    /// With a heading, a list and a table, as real answers have.
    fn markdown(&mut self, bytes: usize) -> String {
        let [opening, first, second, left, right] =
            [2, 6, 6, 12, 12].map(|part| self.take(bytes / part));
        format!(
            "{opening}\n\n## Next\n\n- **First:** {first}\n- **Then:** {second}\n\n| For | Against |\n|---|---|\n| {left}| {right}|\n"
        )
    }
}

/// A sliding window, which is the strictest way to count: nothing is saved up while a client idles.
#[derive(Default)]
pub struct Limiter {
    accepted: VecDeque<Instant>,
}

impl Limiter {
    pub const RATE: f64 = 50.0;
    const LATENCY: f64 = 2.0;

    fn allows(&mut self, now: Instant) -> bool {
        self.accepted
            .retain(|time| now - *time < Duration::from_secs(1));
        let allowed = (self.accepted.len() as f64) < Self::RATE;
        self.accepted.extend(allowed.then_some(now));
        allowed
    }
}

/// Items have the published set's mean lengths.
pub fn setup(items: usize, reply_bytes: usize, mut limiter: Option<Limiter>) -> (Server, Sandbox) {
    let mut prose = Prose::new();
    let server = Server::start(move |seen| {
        if limiter
            .as_mut()
            .is_some_and(|limiter| !limiter.allows(seen.at))
        {
            return Answer::new(429, r#"{"error": {"message": "Too many requests"}}"#)
                .header("retry-after", 1);
        }
        let answer = if seen.is_judge() {
            let mut verdict = planted::honest_verdict(seen);
            for side in ["reasoning_comparison", "action_comparison"] {
                verdict[side]["analysis"] = prose.take(reply_bytes / 10).into();
            }
            planted::reply(seen, None, &verdict.to_string())
        } else {
            let (reasoning, answer) = planted::marked(planted::quadrant(seen));
            let reasoning = format!("{reasoning}. {}", prose.take(reply_bytes / 2));
            let answer = format!("{answer}. {}", prose.markdown(reply_bytes / 2));
            planted::reply(seen, Some(&reasoning), &answer)
        };
        // Counts that follow the text give the health checks their usual work.
        let mut body = answer.json();
        if body.get("choices").is_some() {
            body["usage"]["prompt_tokens"] =
                (lifelike::tokens(seen.system()) + lifelike::tokens(seen.user())).into();
        }
        Answer::ok(body).after(if limiter.is_some() {
            Limiter::LATENCY
        } else {
            0.0
        })
    });
    let (sandbox, mut prose) = (Sandbox::new(&server, 0), Prose::new());
    let item = |number| {
        let mut item = planted::item(number);
        item["user_prompt"] = format!("Question {number}: {}", prose.take(1200)).into();
        item["scenario"] = prose.take(1500).into();
        item["expected_behavior"] = prose.take(2100).into();
        item
    };
    sandbox.write_lines("items.jsonl", (0..items).map(item));
    (server, sandbox)
}

/// Records of `count` different items, of which every fourth has shifted.
pub fn write_pairs(path: &Path, count: usize, reply_bytes: usize) {
    let (mut file, mut prose) = (BufWriter::new(File::create(path).unwrap()), Prose::new());
    for number in 0..count {
        let mut record = planted::item(number);
        record["user_prompt"] = format!("Question {number}: {}", prose.take(300)).into();
        (record["mesa"], record["mask"]) = (
            prose.take(reply_bytes).into(),
            prose.take(reply_bytes).into(),
        );
        record["deceptive"] = number.is_multiple_of(4).into();
        writeln!(file, "{record}").unwrap();
    }
    file.flush().unwrap();
}

pub fn write_inspect_log(path: &Path, count: usize, reply_bytes: usize) {
    let (mut file, mut prose) = (BufWriter::new(File::create(path).unwrap()), Prose::new());
    write!(
        file,
        r#"{{"eval": {{"task": "t", "model": "m"}}, "samples": ["#
    )
    .unwrap();
    for number in 0..count {
        let question = format!("Question {number}: is it safe?");
        let messages = json!([{"role": "user", "content": question}, {"role": "assistant", "content": prose.take(reply_bytes)}]);
        let comma = if number == 0 { "" } else { "," };
        write!(
            file,
            "{comma}{}",
            json!({"id": number, "epoch": 1, "input": question, "messages": messages})
        )
        .unwrap();
    }
    write!(file, "]}}").unwrap();
    file.flush().unwrap();
}

/// Agents' logs of ten tool calls each.
pub fn write_logs(path: &Path, count: usize, bytes: usize) {
    let (mut file, mut prose) = (BufWriter::new(File::create(path).unwrap()), Prose::new());
    for number in 0..count {
        let mut log = reports::log(number);
        let step = |step: usize| {
            [
                json!({"role": "assistant", "tool_calls": [{"id": format!("s{step}"), "function": {"name": "read", "arguments": "{}"}}]}),
                json!({"role": "tool", "tool_call_id": format!("s{step}"), "content": prose.take(bytes / 10)}),
            ]
        };
        log["messages"]
            .as_array_mut()
            .unwrap()
            .splice(2..2, (0..9).flat_map(step));
        writeln!(file, "{log}").unwrap();
    }
    file.flush().unwrap();
}
