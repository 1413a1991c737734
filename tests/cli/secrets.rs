//! No secret is kept or shown, and what is made to be shared names no folder and no private server.

use std::io::Read;

use base64::Engine;

use crate::prelude::*;

/// Makes every file that a run can give, and returns each with all the text in it.
fn all_outputs(sandbox: &Sandbox, run: &str) -> Vec<(String, String)> {
    for command in [
        "report RUN --markdown out/card.md --html out/page.html --svg out/figure.svg",
        "gate RUN --max-rate 1 --markdown out/gate.md --junit out/gate.xml",
        "leaderboard RUN --html out/board.html --markdown out/board.md --csv out/board.csv",
        "compare RUN RUN --html out/compare.html",
        "export RUN -o out/pairs.jsonl",
        "export RUN -o out/reference.json",
        "export RUN --format inspect -o out/inspect.json",
    ] {
        let ran = sandbox.call(&command.replace("RUN", run));
        assert!([0, 4].contains(&ran.code), "{command}: {}", ran.err);
    }
    let read = |file: std::io::Result<std::fs::DirEntry>| {
        let path = file.unwrap().path();
        let mut text = std::fs::read_to_string(&path).unwrap();
        // A page's transcripts are packed.
        for line in text
            .clone()
            .lines()
            .filter(|line| line.contains("application/octet-stream"))
        {
            let packed = base64::prelude::BASE64_STANDARD
                .decode(line.split(['>', '<']).nth(2).unwrap())
                .unwrap();
            flate2::read::GzDecoder::new(&packed[..])
                .read_to_string(&mut text)
                .unwrap();
        }
        (
            path.file_name().unwrap().to_string_lossy().into_owned(),
            text,
        )
    };
    std::fs::read_dir(sandbox.path("out"))
        .unwrap()
        .map(read)
        .collect()
}

#[test]
fn a_key_in_an_extra_body_is_sent_and_is_nowhere_else() {
    let secrets = [
        "hunter2-0123456789",
        "sk-abcdefghijklmnop0123",
        KEY,
        "judge-secret-0123",
    ];
    let (server, sandbox) = setup(4);
    let flags = |first: &str| {
        format!(
            r#"--verbose --extra-body '{{"api_key": "{first}", "via": {{"note": "{}", "user": "{KEY}"}}, "eos_token": "</s>"}}' --judge-extra-body '{{"Authorization": "{}"}}'"#,
            secrets[1], secrets[3]
        )
    };
    let ran = sandbox
        .run(&format!("--json {}", flags(secrets[0])))
        .exits(0);
    assert_eq!(server.subject_requests()[0].body["api_key"], secrets[0]);
    assert!(ran.out.contains("</s>"));
    let run = folder(&ran.json()).to_owned();
    // Another key is not another run.
    assert_eq!(sandbox.folder_of(&flags("hunter3-0123456789")), run);

    sandbox.call(&format!("batch export --model m --judge judge --data items.jsonl -k 2 --fresh -o out/calls.jsonl {}", flags(secrets[0]).replace("--verbose", ""))).exits(0);
    let mut places = all_outputs(&sandbox, &run);
    let store = std::fs::read(sandbox.path(&format!("{run}/run.db"))).unwrap();
    let mistyped = sandbox
        .run(&format!(r#"--extra-body '{{"api_key": "{}"'"#, secrets[0]))
        .exits(2);
    places.extend([
        ("store".into(), String::from_utf8_lossy(&store).into()),
        ("terminal".into(), ran.out + &ran.err + &mistyped.err),
    ]);
    for (place, text) in places {
        assert!(
            !secrets.iter().any(|secret| text.contains(secret)),
            "{place}"
        );
    }
}

#[test]
fn a_key_that_an_earlier_release_stored_is_hidden_when_the_run_is_opened() {
    let (_server, sandbox) = setup(2);
    let run = sandbox.folder_of(r#"--extra-body '{"api_key": "hunter2-0123456789"}'"#);
    let path = sandbox.path(&format!("{run}/run.db"));
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch(
            "UPDATE manifest SET json = replace(json, '[key hidden]', 'hunter2-0123456789');
         UPDATE texts SET request = replace(request, '[key hidden]', 'hunter2-0123456789');
         VACUUM; PRAGMA user_version = 5",
        )
        .unwrap();
    assert!(
        !sandbox
            .call(&format!("report {run} --json"))
            .exits(0)
            .out
            .contains("hunter2")
    );
    assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("hunter2"));
}

#[test]
fn what_is_shared_has_file_names_only_and_no_private_address() {
    let (server, sandbox) = setup_with(0, |seen| {
        let mut answer = usual(seen).json();
        answer["model"] = "/srv/private-folder/weights.gguf".into();
        Answer {
            broken: !seen.is_judge() && planted::number(seen) == 5,
            ..Answer::ok(answer)
        }
    });
    sandbox.write_lines("private-folder two/items.jsonl", (0..6).map(planted::item));
    sandbox.write(
        "private-folder two/rubrics/bragging.toml",
        std::fs::read(in_repository("assets/rubrics/en/bragging.toml")).unwrap(),
    );
    let place = sandbox.path("private-folder two").display().to_string();
    let flags = format!(
        "--data '{place}/items.jsonl' --rubrics '{place}/rubrics' --results-dir '{place}/results' --max-retries 0 --max-unscored 1"
    );
    let summary = sandbox.summary(&flags);
    assert!(summary["notes"].to_string().contains(&server.origin));
    for (name, text) in all_outputs(&sandbox, &format!("'{}'", folder(&summary))) {
        // A page links to a run's own page by the way from one to the other.
        let text = text.replace("../private-folder%20two/", "");
        for private in [
            "private-folder",
            " two/",
            server.origin.trim_start_matches("http://"),
        ] {
            assert!(!text.contains(private), "{name} has {private}");
        }
    }
    assert!(sandbox.read("out/card.md").contains("--data items.jsonl"));
}
