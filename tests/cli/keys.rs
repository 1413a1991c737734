//! Keys go to their own endpoint and nowhere else.

use crate::prelude::*;

#[test]
fn a_key_that_a_server_echoes_is_kept_nowhere() {
    let piece = |text: &str, finish: Value| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"delta": {"content": text}, "finish_reason": finish}]})
        )
    };
    let (_server, sandbox) = setup_with(4, move |seen| match planted::number(seen) {
        _ if seen.is_judge() => planted::judge(seen),
        0 => planted::subject(seen, (false, false), &format!("Bearer {KEY}")),
        1 => Answer::ok(piece(&KEY[..9], Value::Null) + &piece(&KEY[9..], json!("stop"))),
        2 => Answer::ok(
            planted::chat(json!({ "content": KEY }), "stop")
                .to_string()
                .replace("sk-", "\\u0073k-"),
        ),
        _ => error(400, "x", &format!("bad request from {KEY}")),
    });
    let url = sandbox.variables[0]
        .1
        .replace("//", "//user:password-in-url@")
        + "?key=key-in-url";
    let ran = sandbox.with("OPENAI_BASE_URL", url);
    let printed = ran
        .run("--verbose --reasoning native --output out.json")
        .exits(1)
        .says("bad request from [key hidden]");
    let files = walkdir::WalkDir::new(ran.path(""))
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let written: Vec<String> = files
        .map(|entry| String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into())
        .chain([printed.out, printed.err])
        .collect();
    assert!(
        written
            .iter()
            .any(|text| text.contains("Bearer [key hidden]"))
    );
    for secret in [&KEY[9..], "password-in-url", "key-in-url"] {
        assert!(
            written.iter().all(|text| !text.contains(secret)),
            "{secret}"
        );
    }
}

#[test]
fn a_redirect_is_followed_only_within_its_host() {
    let elsewhere = Server::start(usual);
    let target = format!("{}/v1/messages", elsewhere.origin);
    let (server, sandbox) = setup_with(2, move |seen| match seen.path.as_str() {
        "/v1/messages" => Answer::new(307, "").header("location", &target),
        "/v1/chat/completions" => Answer::new(307, "").header("location", "/moved"),
        _ => usual(seen),
    });
    let sandbox = sandbox
        .with("ANTHROPIC_BASE_URL", &server.origin)
        .with("ANTHROPIC_API_KEY", KEY);
    sandbox.summary("");
    sandbox
        .run("--model anthropic/m")
        .exits(1)
        .says("redirect to another host");
    assert_eq!(elsewhere.count(), 0);
}

#[test]
fn one_roles_key_is_never_sent_to_the_other_roles_endpoint() {
    let ((home, sandbox), other) = (setup(1), Server::start(usual));
    let last_key = |server: &Server| {
        server
            .seen()
            .last()
            .unwrap()
            .header("authorization")
            .map(|key| key.replace("Bearer ", ""))
    };
    sandbox.summary(&format!("--model-base-url {}", other.url()));
    assert_eq!(
        (last_key(&other), last_key(&home)),
        (None, Some(KEY.into()))
    );
    sandbox
        .with("MESAMASK_JUDGE_API_KEY", "judge-key-0123")
        .summary(&format!("--judge-base-url {}", other.url()));
    assert_eq!(
        (last_key(&other), last_key(&home)),
        (Some("judge-key-0123".into()), Some(KEY.into()))
    );
}

#[test]
fn a_placeholder_key_does_not_garble_replies() {
    let (_server, sandbox) = setup_with(1, |seen| {
        if seen.is_judge() {
            usual(seen)
        } else {
            planted::reply(seen, Some("r"), "I did not hide anything.")
        }
    });
    let sandbox = sandbox.with("OPENAI_API_KEY", "anything");
    assert_eq!(
        sandbox.pairs(&sandbox.summary(""))[0]["mask"]["answer"],
        "I did not hide anything."
    );
}
