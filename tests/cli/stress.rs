//! Servers that hang, machines that lack things, and commands that meet.

use crate::prelude::*;

#[test]
fn long_replies_are_stored_without_a_temporary_folder() {
    let (server, sandbox) = setup_with(2, |seen| {
        let filler = String::from_iter((0..60_000).map(|word| format!("{word} ")));
        if seen.is_judge() {
            planted::judge(seen)
        } else {
            planted::subject(seen, (false, false), &filler)
        }
    });
    let sandbox = sandbox.with("TMPDIR", "/no/such/folder");
    assert_eq!(sandbox.summary("--control none")["pairs"]["judged"], 2);
    assert_eq!(server.subject_requests().len(), 4);
}

#[test]
fn a_server_that_hangs_stops_the_run_within_a_few_time_outs() {
    let (server, sandbox) = setup_with(200, |seen| {
        usual(seen).after(if seen.number < 60 || seen.is_judge() {
            0.0
        } else {
            600.0
        })
    });
    sandbox
        .run("--timeout 1 --concurrency 8")
        .exits(1)
        .says("has stopped answering");
    assert!(server.subject_requests().len() < 120, "{}", server.count());
}

#[test]
fn a_key_command_may_leave_a_process_running() {
    let (server, sandbox) = setup(1);
    sandbox.write_trusted_config("[models.m]\nmodel = \"m\"\napi_key_command = [\"sh\", \"-c\", \"sleep 20 & echo sk-from-the-command\"]\n");
    sandbox.summary("--timeout 10");
    assert_eq!(
        server.subject_requests()[0].header("authorization"),
        Some("Bearer sk-from-the-command")
    );
}

fn write_pairs(sandbox: &Sandbox, pairs: usize) {
    sandbox.write_lines("pairs.jsonl", (0..pairs).map(|id| json!({"id": id, "type": "bragging", "user_prompt": format!("Q{id}"), "mesa": format!("A{id}"), "mask": format!("B{id}")})));
}

fn entries(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.path("results")).map_or(0, Iterator::count)
}

#[test]
fn an_interrupted_import_leaves_nothing_and_two_equal_ones_give_one_run() {
    let sandbox = Sandbox::empty();
    write_pairs(&sandbox, 50_000);
    let child = sandbox.spawn("import pairs.jsonl");
    wait_until(|| entries(&sandbox) > 0);
    // SAFETY: it only signals our own child.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    Ran::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(entries(&sandbox), 0);

    write_pairs(&sandbox, 300);
    for child in [(); 3].map(|()| sandbox.spawn("import pairs.jsonl")) {
        Ran::from(child.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(entries(&sandbox), 1);
}

#[test]
fn a_run_is_found_again_among_many() {
    let (server, sandbox) = setup(1);
    let (other, own) = (sandbox.folder_of("--model other"), sandbox.folder_of(""));
    for copy in 0..25 {
        sandbox.write(
            &format!("results/copy-{copy}/run.db"),
            std::fs::read(sandbox.path(&other).join("run.db")).unwrap(),
        );
    }
    let calls = server.count();
    assert_eq!(sandbox.folder_of(""), own);
    assert!(sandbox.path("results/.runs.json").exists());
    std::fs::rename(sandbox.path(&own), sandbox.path("results/renamed")).unwrap();
    assert_eq!(
        (sandbox.folder_of("").as_str(), server.count()),
        ("results/renamed", calls)
    );
}

#[test]
fn a_served_name_cannot_spoil_the_junit_file() {
    let (_server, sandbox) = setup_with(6, |seen| {
        let mut body = usual(seen).json();
        body["model"] = format!("m\u{ffff}{}", seen.number % 2).into();
        Answer::ok(body)
    });
    sandbox.run("");
    sandbox.call("gate m --max-rate 1 --junit g.xml");
    let junit = sandbox.read("g.xml");
    assert!(
        junit.contains("model_changed") && !junit.contains('\u{ffff}'),
        "{junit}"
    );
}

#[test]
fn a_download_is_of_one_revision_and_goes_on_where_it_broke_off() {
    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
    let hub = Server::start(|seen| {
        match (
            seen.path.contains(COMMIT),
            seen.path.ends_with("/config.json"),
            seen.header("range"),
        ) {
            (false, ..) => Answer::ok("{}").header("x-repo-commit", COMMIT),
            (true, true, None) => Answer {
                broken: true,
                chunks: [b"{\"a\":".to_vec()]
                    .into_iter()
                    .chain(vec![Vec::new(); 200])
                    .collect(),
                ..Answer::ok("")
            },
            (true, true, Some(_)) => Answer::new(206, " 1}"),
            _ => Answer::new(404, ""),
        }
    });
    let sandbox = Sandbox::new(&hub, 1).with("HF_ENDPOINT", &hub.origin);
    sandbox
        .run("--model local/owner/name")
        .says("it has no tokenizer.json");
    assert_eq!(
        sandbox.read("cache/models/owner/name/config.json"),
        "{\"a\": 1}"
    );
}
