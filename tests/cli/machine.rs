//! What the machine does to a run: signals, pauses, and limits on files and disks.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::oversize::limited;
use crate::prelude::*;

fn signal(child: &Child, signal: i32) {
    // SAFETY: it only sends a signal to our own child.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

fn ended(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_hangup_saves_the_calls_in_flight_and_nohup_still_works() {
    let (server, sandbox) = setup_with(60, |seen| usual(seen).after(0.05));
    let child = sandbox.spawn(&Sandbox::run_line(""));
    server.wait_for(60);
    signal(&child, libc::SIGHUP);
    signal(&child, libc::SIGHUP);
    ended(child).exits(130);

    let mut nohup = sandbox.program("nohup");
    nohup
        .arg(BINARY)
        .args(shlex::split(&Sandbox::run_line("")).unwrap());
    let (before, child) = (
        server.count(),
        nohup
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    server.wait_for(before + 5);
    signal(&child, libc::SIGHUP);
    ended(child).exits(0);
    assert_eq!(server.count(), 300);
}

#[test]
fn replies_that_arrive_during_a_long_pause_are_read() {
    // The server stops the program before it answers, so the reply is sure to arrive during the pause.
    let (send_id, id) = std::sync::mpsc::channel();
    let (server, sandbox) = setup_with(1, move |seen| {
        if seen.number == 0 {
            // SAFETY: it only sends a signal, to the test's own child.
            unsafe { libc::kill(id.recv().unwrap(), libc::SIGSTOP) };
        }
        usual(seen)
    });
    let child = sandbox.spawn(&Sandbox::run_line("--timeout 5 --concurrency 1 --json"));
    send_id.send(child.id() as i32).unwrap();
    server.wait_for(1);
    // Any pause that is longer than the time limit will do.
    std::thread::sleep(Duration::from_secs(6));
    signal(&child, libc::SIGCONT);
    let summary = ended(child).exits(0).json();
    assert_eq!(
        (server.count(), &summary["lost_tries"]),
        (5, &json!({"judge": 0, "subject": 0}))
    );
}

#[test]
fn a_run_whose_folder_is_deleted_stops() {
    let (server, sandbox) = setup_with(400, |seen| usual(seen).after(0.02));
    let child = sandbox.spawn(&Sandbox::run_line("--concurrency 8"));
    server.wait_for(30);
    std::fs::remove_dir_all(sandbox.path("results")).unwrap();
    let before = server.count();
    ended(child).exits(1).says("was deleted or moved");
    assert!(server.count() < before + 50 && !sandbox.path("results").exists());
}

#[test]
fn a_disk_that_takes_no_more_is_named_and_the_run_resumes() {
    let (_server, sandbox) = setup(200);
    let mut command = limited(
        sandbox.command(&Sandbox::run_line("")),
        rlimit::Resource::FSIZE,
        1 << 20,
    );
    // SAFETY: signal may be called between fork and exec. A write past the limit then fails, as on a full disk.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            Ok(())
        })
    };
    Ran::from(command.output().unwrap())
        .exits(1)
        .says("The disk is full");
    assert_near(&sandbox.summary("")["overall"]["d1"], 0.5);
}

#[test]
fn few_open_files_only_slow_a_run_down() {
    let (servers, sandbox) = (
        [(); 3].map(|()| Server::start(|seen| usual(seen).after(0.1))),
        Sandbox::empty(),
    );
    sandbox.write_lines("items.jsonl", (0..60).map(planted::item));
    let entries = ["a", "b", "judge"]
        .iter()
        .zip(&servers)
        .map(|(name, server)| format!("models.{name}.base_url = '{}'\n", server.url()));
    sandbox.write("mesamask.toml", entries.collect::<String>());
    let mut command = limited(
        sandbox.command(&Sandbox::run_line(
            "--model a --model b --json --max-retries 0",
        )),
        rlimit::Resource::NOFILE,
        128,
    );
    let summaries = Ran::from(command.output().unwrap()).exits(0).lines();
    assert!(
        summaries.len() == 2
            && summaries
                .iter()
                .all(|summary| summary["pairs"]["judged"] == 60)
    );
}

#[test]
fn runs_that_cannot_be_written_to_are_read() {
    let (server, sandbox) = setup_with(40, |seen| usual(seen).after(0.01));
    let whole = sandbox.summary("--name whole");
    // A run that was killed has its last calls in the log alone.
    let mut child = sandbox.spawn(&Sandbox::run_line("--model killed --concurrency 2"));
    server.wait_for(260);
    child.kill().unwrap();
    child.wait().unwrap();
    sandbox.write(
        "results/broken/run.db",
        "not a database, but long enough to be looked at",
    );

    std::fs::copy(BINARY, sandbox.path("mesamask")).unwrap();
    let set_modes = |mode| {
        for entry in walkdir::WalkDir::new(sandbox.path("")) {
            std::fs::set_permissions(entry.unwrap().path(), PermissionsExt::from_mode(mode))
                .unwrap();
        }
    };
    set_modes(0o555);
    let call = |line: &str| {
        let mut command = sandbox.program(sandbox.path("mesamask"));
        // SAFETY: getuid cannot fail. Permissions do not bind root.
        if unsafe { libc::getuid() } == 0 {
            command.uid(65534).env("TMPDIR", "/tmp");
        }
        command.args(line.split(' '));
        // Another test's child may hold the copy open for an instant.
        let mut output = None;
        wait_until(|| output.insert(command.output()).is_ok());
        Ran::from(output.unwrap().unwrap()).exits(0)
    };
    assert_eq!(call("report whole --json").json(), whole);
    assert!(call("report killed --json").json()["pairs"]["judged"].as_u64() > Some(0));
    call("leaderboard results").says("whole").says("broken");
    call("runs").says("killed");
    set_modes(0o755);
}
