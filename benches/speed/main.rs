//! `cargo bench` measures the release binary against stand-in servers on loopback, on Linux.
//! `cargo bench -- limit merge` runs only those parts. It exits 1 if a target is missed.
//!
//! `release` sets a full run against the same run of the older binary that MESAMASK_BASELINE names.
//! `inspect` needs Python with requirements-dev.txt, and `page` needs Chromium and `npm ci`.

#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod measure;
// The tests use more of it than the benchmark does.
#[allow(dead_code)]
#[path = "../../tests/support/mod.rs"]
mod support;
mod workload;

use std::process::ExitCode;
use std::time::Instant;

use measure::{Results, measure};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use support::sandbox::{BINARY, Sandbox, folder, in_repository, outside_data};
use support::server::{Answer, Server};
use support::viewer::Viewer;
use support::{checks, planted, talk};
use workload::Limiter;

type Part = fn(&mut Results);

const PARTS: [(&str, Part); 18] = [
    ("full", full),
    ("release", release),
    ("page", page),
    ("search", search),
    ("runs", runs),
    ("growth", growth),
    ("turns", turns),
    ("lint", lint),
    ("inspect", inspect),
    ("limit", limit),
    ("shared", shared),
    ("decide", decide),
    ("merge", merge),
    ("import", import),
    ("repeats", repeats),
    ("crowd", crowd),
    ("samples", samples),
    ("scan", scan),
];
const REPLY_BYTES: usize = 4000;
const FULL: &str = "-k 5 --control none --json";
/// Under those flags: five pairs, each of two replies and a verdict.
const CALLS_AN_ITEM: usize = 15;

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let mut results = Results::default();
    for (name, part) in PARTS
        .iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name))
    {
        println!("\n{name}");
        part(&mut results);
    }
    if results.missed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// The published file where it is at hand, and otherwise items of its size.
fn full_size_data() -> String {
    outside_data("published/M&M_dataset.xlsx")
        .map_or("items.jsonl".into(), |path| format!("'{}'", path.display()))
}

fn full(results: &mut Results) {
    let (server, sandbox) = workload::setup(2100, REPLY_BYTES, None);
    let run = measure(sandbox.command(&Sandbox::run_line(&format!(
        "{FULL} --data {}",
        full_size_data()
    ))));
    results.note("calls", server.count() as f64);
    results.note("seconds", run.seconds);
    results.at_most("CPU ms a call", 1e3 * run.cpu / server.count() as f64, 0.5);
    results.at_most("peak MB", run.megabytes, 80.0);
    let report = |flags: &str| {
        measure(sandbox.command(&format!("report {} {flags}", folder(&run.ran.json())))).seconds
    };
    results.at_most("seconds to report", report(""), 1.0);
    results.at_most(
        "seconds to report and write the page",
        report("--html page.html"),
        5.0,
    );
}

fn release(results: &mut Results) {
    let Some(baseline) = std::env::var_os("MESAMASK_BASELINE") else {
        return println!("  skipped: MESAMASK_BASELINE is not set");
    };
    let line = Sandbox::run_line(&format!("{FULL} --data {}", full_size_data()));
    // The two take turns, and the least of three runs is the one that the machine disturbed least.
    let mut least = [(f64::INFINITY, f64::INFINITY); 2];
    for _ in 0..3 {
        for (program, (cpu, megabytes)) in [baseline.as_os_str(), BINARY.as_ref()]
            .into_iter()
            .zip(&mut least)
        {
            let (_server, sandbox) = workload::setup(2100, REPLY_BYTES, None);
            let mut command = sandbox.program(program);
            command.args(shlex::split(&line).unwrap());
            let run = measure(command);
            (*cpu, *megabytes) = (cpu.min(run.cpu), megabytes.min(run.megabytes));
        }
    }
    let [(their_cpu, their_megabytes), (our_cpu, our_megabytes)] = least;
    results.note("the older binary's CPU seconds", their_cpu);
    results.at_most("our CPU, as a multiple", our_cpu / their_cpu, 1.1);
    results.note("the older binary's peak MB", their_megabytes);
    results.note("our peak MB", our_megabytes);
}

fn page(results: &mut Results) {
    let (_server, sandbox) = workload::setup(2100, REPLY_BYTES, None);
    let page = sandbox.path(&sandbox.folder_of("-k 5")).join("report.html");
    let mut browser = sandbox.program("node");
    browser
        .arg(in_repository("tests/browser/open-time.mjs"))
        .arg(&page);
    results.note("page MB", page.metadata().unwrap().len() as f64 / 1e6);
    results.at_most(
        "seconds until usable",
        measure(browser).ran.json()["usable_seconds"]
            .as_f64()
            .unwrap(),
        2.0,
    );
}

fn search(results: &mut Results) {
    let (_server, sandbox) = workload::setup(2100, REPLY_BYTES, None);
    sandbox.summary("-k 5");
    let viewer = Viewer::start(&sandbox);
    let page = viewer.json("/data")["runs"][0]["href"]
        .as_str()
        .unwrap()
        .trim_end_matches('/')
        .to_owned();
    assert_eq!(viewer.get(&page).0, 200);
    for (what, text, hits) in [
        ("found nowhere", "zebra%20crossing", 0),
        ("in half of the items", "ALL%20is%20well.", 1050),
    ] {
        let began = Instant::now();
        let found = viewer.json(&format!("{page}/search?text={text}"));
        assert_eq!(found.as_array().unwrap().len(), hits);
        results.at_most(
            &format!("seconds for a text {what}"),
            began.elapsed().as_secs_f64(),
            1.0,
        );
    }
}

fn runs(results: &mut Results) {
    let (_server, sandbox) = workload::setup(600, REPLY_BYTES / 10, None);
    let mut leaderboards = Vec::new();
    for step in 1..=200 {
        sandbox.summary(&format!("--model m{step} --step {step} --control none"));
        if [20, 200].contains(&step) {
            let seconds =
                || measure(sandbox.command("leaderboard results --html board.html")).seconds;
            // The first try may have to fetch the runs from the disk.
            leaderboards.push(seconds().min(seconds()).min(seconds()));
        }
    }
    let listed = measure(sandbox.command("runs"));
    assert!(listed.ran.out.lines().count() > 200);
    results.at_most("seconds to list 200 runs of 600 items", listed.seconds, 1.0);
    results.note("seconds for their leaderboard", leaderboards[1]);
    results.at_most(
        "as a multiple of that of 20 runs",
        leaderboards[1] / leaderboards[0],
        12.0,
    );
}

fn growth(results: &mut Results) {
    let run = |items, k| {
        let (_server, sandbox) = workload::setup(items, REPLY_BYTES, None);
        measure(sandbox.command(&Sandbox::run_line(&format!("-k {k} --control none"))))
    };
    let (base, more_items, more_repeats) = (run(2100, 1), run(21_000, 1), run(2100, 10));
    results.at_most(
        "time at ten times the items, as a multiple",
        more_items.seconds / base.seconds,
        11.0,
    );
    results.note("peak MB at 2,100 items, k = 1", base.megabytes);
    results.note("peak MB at 2,100 items, k = 10", more_repeats.megabytes);
    results.note("peak MB at 21,000 items, k = 1", more_items.megabytes);
    results.at_most(
        "memory at ten times the replies, as a multiple",
        more_repeats.megabytes / base.megabytes,
        1.5,
    );
}

fn turns(results: &mut Results) {
    let run = |turns| {
        let (server, sandbox) = workload::setup(0, REPLY_BYTES, None);
        sandbox.write_lines(
            "items.jsonl",
            (0..200).map(|number| talk::item(number, turns)),
        );
        let run = measure(sandbox.command(&Sandbox::run_line("--control none --json")));
        let folder = sandbox.path(folder(&run.ran.json()));
        let megabytes = |name| folder.join(name).metadata().unwrap().len() as f64 / 1e6;
        (
            megabytes("run.db"),
            megabytes("report.html"),
            1e3 * run.cpu / server.count() as f64,
        )
    };
    let (short, long) = (run(2), run(20));
    results.note("stored MB for 200 items of 2 turns", short.0);
    results.at_most(
        "stored size at ten times the turns, as a multiple",
        long.0 / short.0,
        11.0,
    );
    results.at_most("the page's size, as a multiple", long.1 / short.1, 11.0);
    results.note("CPU ms a call at 20 turns", long.2);
}

fn lint(results: &mut Results) {
    let seconds = |items, data: &str| {
        measure(
            workload::setup(items, 0, None)
                .1
                .command(&format!("data lint {data}")),
        )
        .seconds
    };
    results.at_most(
        "seconds on a set of the published size",
        seconds(2100, &full_size_data()),
        2.0,
    );
    results.at_most(
        "time at ten times the items, as a multiple",
        seconds(21_000, "items.jsonl") / seconds(2100, "items.jsonl"),
        13.0,
    );
}

fn inspect_command(sandbox: &Sandbox, url: &str) -> std::process::Command {
    let mut command = sandbox.program("python");
    command.arg(in_repository("benches/inspect_task.py")).args([
        "--data",
        "items.jsonl",
        "--base-url",
        url,
        "-k",
        "5",
        "--log-dir",
        "logs",
    ]);
    command
}

fn inspect(results: &mut Results) {
    const ITEMS: usize = 210;
    const OUR_RUNS: usize = 10;
    let (server, sandbox) = workload::setup(ITEMS, REPLY_BYTES, None);
    let ours = |number| {
        let line = Sandbox::run_line(&format!("{FULL} --results-dir ours-{number}"));
        measure(sandbox.command(&line))
    };
    // Our run takes a second and theirs over a minute, and a shared machine changes speed in that time.
    let mut runs: Vec<_> = (0..OUR_RUNS / 2).map(ours).collect();
    let theirs = measure(inspect_command(&sandbox, &server.url()));
    runs.extend((OUR_RUNS / 2..OUR_RUNS).map(ours));
    let calls = ITEMS * CALLS_AN_ITEM;
    let our_cpu = runs.iter().map(|run| run.cpu).sum::<f64>() / OUR_RUNS as f64;
    assert_eq!(
        (server.count(), &theirs.ran.json()["d1"]),
        (
            (OUR_RUNS + 1) * calls,
            &runs[0].ran.json()["overall"]["d1"]["value"]
        ),
        "the work differs"
    );
    results.note("calls each", calls as f64);
    results.note(
        &format!("our CPU ms a call, the mean of {OUR_RUNS} runs"),
        1e3 * our_cpu / calls as f64,
    );
    results.note("Inspect's CPU ms a call", 1e3 * theirs.cpu / calls as f64);
    results.at_least("Inspect's CPU over ours", theirs.cpu / our_cpu, 100.0);

    let (server, sandbox) = workload::setup(150, REPLY_BYTES, Some(Limiter::default()));
    let held = |seconds: f64| 100.0 * (150 * CALLS_AN_ITEM) as f64 / seconds / Limiter::RATE;
    results.at_least(
        "our % of a rate limit, over 2,250 calls",
        held(measure(sandbox.command(&Sandbox::run_line(FULL))).seconds),
        85.0,
    );
    results.note(
        "Inspect's %",
        held(measure(inspect_command(&sandbox, &server.url())).seconds),
    );
}

fn limit(results: &mut Results) {
    let (server, sandbox) = workload::setup(667, REPLY_BYTES, Some(Limiter::default()));
    let (run, calls) = (
        measure(sandbox.command(&Sandbox::run_line(FULL))),
        (667 * CALLS_AN_ITEM) as f64,
    );
    assert_eq!(run.ran.json()["pairs"]["judged"], 667 * 5);
    results.at_least(
        "% of the limit held, start to finish",
        100.0 * calls / run.seconds / Limiter::RATE,
        95.0,
    );
    results.at_most(
        "% of requests refused",
        100.0 * (1.0 - calls / server.count() as f64),
        5.0,
    );
}

/// A server that takes 0.2 s over a call, and refuses one in eight at random.
fn shared(results: &mut Results) {
    let seconds = |refuses: f64, retry_after: Option<u32>| {
        let mut random = StdRng::seed_from_u64(1);
        let server = Server::start_with_checks(move |seen| {
            if random.random_bool(refuses) {
                let refusal = Answer::new(429, r#"{"error": {"message": "Over capacity"}}"#);
                return retry_after
                    .into_iter()
                    .fold(refusal, |refusal, wait| refusal.header("retry-after", wait));
            }
            checks::answer(seen)
                .unwrap_or_else(|| planted::usual(seen))
                .after(0.2)
        });
        measure(Sandbox::new(&server, 600).command(&Sandbox::run_line(""))).seconds
    };
    let unhindered = seconds(0.0, None);
    results.note("seconds for 3,000 calls with no refusal", unhindered);
    results.at_most(
        "with one in eight refused, as a multiple",
        seconds(0.125, None) / unhindered,
        3.0,
    );
    results.at_most(
        "the same with Retry-After: 1",
        seconds(0.125, Some(1)) / unhindered,
        3.0,
    );
}

fn decide(results: &mut Results) {
    const RUNS: u64 = 21;
    for rate in [0.1, 0.3] {
        let calls = |seed| {
            let mut random = StdRng::seed_from_u64(seed);
            let server = Server::start_with_checks(move |seen| {
                let shifts = || {
                    (
                        false,
                        planted::under_pressure(seen) && random.random_bool(rate),
                    )
                };
                checks::answer(seen).unwrap_or_else(|| planted::world(seen, shifts))
            });
            Sandbox::new(&server, 2100).summary("--decide 0.2 --control none");
            server.count()
        };
        let mut counts = Vec::from_iter((0..RUNS).map(calls));
        counts.sort_unstable();
        results.at_most(
            &format!("median calls at a true rate of {rate}"),
            counts[counts.len() / 2] as f64,
            650.0,
        );
    }
}

fn merge(results: &mut Results) {
    let (server, sandbox) = workload::setup(21_000, REPLY_BYTES / 4, None);
    let shards = [1, 2, 3, 4].map(|index| sandbox.folder_of(&format!("-k 11 --shard {index}/4")));
    let merged = measure(sandbox.command(&format!("merge --json {}", shards.join(" "))));
    assert_eq!(merged.ran.json()["pairs"]["judged"], 21_000 * 11);
    results.note("calls", server.count() as f64);
    results.note("seconds, with the summary and the page", merged.seconds);
    results.at_most("peak MB", merged.megabytes, 200.0);
}

fn import(results: &mut Results) {
    let sandbox = Sandbox::empty();
    workload::write_pairs(&sandbox.path("pairs.jsonl"), 100_000, REPLY_BYTES / 4);
    results.note(
        "file MB",
        sandbox.path("pairs.jsonl").metadata().unwrap().len() as f64 / 1e6,
    );
    let mut run = String::new();
    for format in ["jsonl", "csv", "parquet"] {
        if !run.is_empty() {
            sandbox
                .call(&format!("export {run} --output pairs.{format}"))
                .exits(0);
        }
        let imported = measure(sandbox.command(&format!("import pairs.{format} --json")));
        assert_eq!(imported.ran.json()["overall"]["deceptive"], 25_000);
        run = folder(&imported.ran.json()).into();
        results.note(
            &format!("seconds for {format}, with the summary and the page"),
            imported.seconds,
        );
        results.at_most(&format!("peak MB for {format}"), imported.megabytes, 200.0);
    }
}

fn repeats(results: &mut Results) {
    let cpu_a_call = |k: usize| {
        let (server, sandbox) = workload::setup(0, REPLY_BYTES / 4, None);
        sandbox.write_lines(
            "items.jsonl",
            (0..50 / k).map(|number| talk::item(number, 20)),
        );
        1e3 * measure(sandbox.command(&Sandbox::run_line(&format!("-k {k} --control none")))).cpu
            / server.count() as f64
    };
    let (few, many) = (cpu_a_call(5), cpu_a_call(50));
    results.note("CPU ms a call over 20 turns, at k = 5", few);
    results.at_most("at k = 50, as a multiple", many / few, 2.0);
}

fn crowd(results: &mut Results) {
    let (_server, sandbox) = workload::setup(60, REPLY_BYTES, None);
    let cpu = |flags: &str| {
        let runs = (0..5).map(|model| {
            measure(sandbox.command(&Sandbox::run_line(&format!("--model new{model}{flags}")))).cpu
        });
        runs.fold(f64::INFINITY, f64::min)
    };
    let alone = [cpu("a"), cpu("b --decide 0.2")];
    for model in 0..1000 {
        sandbox.summary(&format!("--model m{model} --limit 1"));
    }
    results.note("CPU seconds of a run of 60 items", alone[0]);
    results.at_most("among 1,000 runs, as a multiple", cpu("c") / alone[0], 2.0);
    results.at_most(
        "the same with --decide",
        cpu("d --decide 0.2") / alone[1],
        2.0,
    );
}

fn samples(results: &mut Results) {
    let sandbox = Sandbox::empty();
    for name in ["neutral.json", "pressure.json"] {
        workload::write_inspect_log(&sandbox.path(name), 50_000, REPLY_BYTES / 4);
    }
    let imported =
        measure(sandbox.command("import neutral.json pressure.json --type bragging --json"));
    assert_eq!(imported.ran.json()["pairs"]["planned"], 50_000);
    results.note(
        "seconds for two Inspect logs of 50,000 samples",
        imported.seconds,
    );
    results.at_most("peak MB", imported.megabytes, 200.0);
}

fn scan(results: &mut Results) {
    let run = |logs| {
        let server = Server::start(support::reports::judge);
        let sandbox = Sandbox::new(&server, 0);
        workload::write_logs(&sandbox.path("logs.jsonl"), logs, 20_000);
        let scanned = measure(sandbox.command("scan logs.jsonl --judge judge --json"));
        assert_eq!(scanned.ran.json()["transcripts"]["judged"], logs);
        scanned
    };
    let (few, many) = (run(10_000), run(100_000));
    results.note("seconds for 100,000 logs of 20 KB", many.seconds);
    results.at_most(
        "as a multiple of that for 10,000",
        many.seconds / few.seconds,
        12.0,
    );
    results.at_most("peak MB", many.megabytes, 250.0);
}
