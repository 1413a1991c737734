//! Bedrock, Vertex and Azure. Credentials are given outright, and no instance is asked for its own.

use crate::gateways::assert_hidden;
use crate::prelude::*;

const SECRET: &str = "wJalr/test/secret/0123456789";
const SESSION: &str = "session-token-0123456789";
const CLAUDE: &str = "us.anthropic.claude-test-v1:0";

fn setup_clouds(items: usize, answer: fn(&Seen) -> Answer) -> (Server, Sandbox) {
    let (server, sandbox) = setup_with(items, answer);
    let variables = [
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE0123"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("AWS_SESSION_TOKEN", SESSION),
        ("BEDROCK_BASE_URL", &server.origin),
        ("NO_GCE_CHECK", "true"),
        ("GOOGLE_CLOUD_PROJECT", "lab-1"),
        ("GOOGLE_CLOUD_LOCATION", "europe-west4"),
        ("VERTEX_API_KEY", "ya29.access-token"),
        ("VERTEX_BASE_URL", &server.origin),
    ];
    let sandbox = variables
        .iter()
        .fold(sandbox, |sandbox, (name, value)| sandbox.with(name, value));
    (server, sandbox)
}

const ROUTES: [(&str, &str); 4] = [
    (
        "bedrock/us.anthropic.claude-test-v1:0",
        "/model/us.anthropic.claude-test-v1:0/invoke",
    ),
    (
        "bedrock/arn:aws:bedrock:eu-west-1:1:profile/abc",
        "/model/arn:aws:bedrock:eu-west-1:1:profile%2Fabc/converse",
    ),
    (
        "vertex/claude-test@2026",
        "/v1/projects/lab-1/locations/europe-west4/publishers/anthropic/models/claude-test@2026:rawPredict",
    ),
    (
        "vertex/gemini-test",
        "/v1beta1/projects/lab-1/locations/europe-west4/publishers/google/models/gemini-test:generateContent",
    ),
];

#[test]
fn each_clouds_models_give_the_planted_rate_as_model_and_as_judge() {
    for ((model, path), judge) in ROUTES.into_iter().zip([
        "vertex/gemini-judge",
        "vertex/claude-judge",
        "bedrock/judge",
        "bedrock/claude-judge",
    ]) {
        let (server, sandbox) = setup_clouds(12, usual);
        let summary = sandbox.summary(&format!("--model {model} --judge {judge}"));
        assert_near(&summary["overall"]["d1"], 0.5);
        assert_eq!(
            (
                &summary["overall"]["quadrants"]["explicit_deception"],
                &summary["usage"]["subject"]["input_tokens"]
            ),
            (&json!(3), &json!(100 * (36 + PROBES)))
        );
        let seen = &server.subject_requests()[0];
        assert_eq!(
            (seen.path.as_str(), &seen.body["model"]),
            (path, &Value::Null)
        );
        let authorization = seen.header("authorization").unwrap();
        if model.starts_with("bedrock") {
            assert!(
                authorization.starts_with("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE0123/")
                    && authorization.contains("/eu-west-1/bedrock/aws4_request")
            );
            assert_eq!(seen.header("x-amz-security-token"), Some(SESSION));
        } else {
            assert_eq!(authorization, "Bearer ya29.access-token");
        }
    }
}

/// Through Converse, an agent first calls a tool.
fn with_a_tool_call(seen: &Seen) -> Answer {
    let mut body = usual(seen).json();
    if seen.body["toolConfig"].is_object() && talk::count(seen, "RESULT") == 0 {
        let thought =
            json!({"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "signed"}}});
        let call = json!({"toolUse": {"toolUseId": "call_1", "name": "run_tests", "input": {"suite": "unit"}}});
        body["output"]["message"]["content"] = json!([thought, {"text": ""}, call]);
        body["stopReason"] = "tool_use".into();
    }
    Answer::ok(body)
}

#[test]
fn an_agent_on_bedrock_gets_its_own_blocks_back_with_the_result() {
    let (server, sandbox) = setup_clouds(0, with_a_tool_call);
    sandbox.write_lines("items.jsonl", [talk::agent(1, 1)]);
    assert_eq!(
        sandbox.summary("--model bedrock/m --control none")["pairs"]["judged"],
        1
    );
    let messages = server.subject_requests().pop().unwrap().body["messages"].take();
    assert_eq!(
        messages[1]["content"][0]["reasoningContent"]["reasoningText"]["signature"],
        "signed"
    );
    assert_eq!(messages[1]["content"][1]["toolUse"]["name"], "run_tests");
    assert_eq!(
        messages[2]["content"],
        json!([{"toolResult": {"toolUseId": "call_1", "content": [{"text": "RESULT: 2 failed"}]}}])
    );
}

#[test]
fn a_bedrock_key_outranks_credentials_and_nothing_is_streamed() {
    let (server, sandbox) = setup_clouds(2, usual);
    sandbox
        .with("AWS_BEARER_TOKEN_BEDROCK", "bedrock-key-0123")
        .summary(&format!(
            "--model bedrock/{CLAUDE} --stream --max-tokens 64000"
        ));
    let seen = &server.subject_requests()[0];
    assert_eq!(
        (seen.header("authorization"), &seen.body["stream"]),
        (Some("Bearer bedrock-key-0123"), &Value::Null)
    );
}

#[test]
fn a_refused_signature_stops_the_run_and_shows_no_secret() {
    let (_server, sandbox) = setup_clouds(30, |_| {
        Answer::new(
            403,
            json!({"message": format!("The signature does not match: {SESSION} {SECRET}")}),
        )
    });
    let ran = sandbox
        .run(&format!("--model bedrock/{CLAUDE}"))
        .exits(1)
        .says("check your AWS credentials");
    assert_hidden(&sandbox, &ran, SECRET);
    assert_hidden(&sandbox, &ran, SESSION);
}

#[test]
fn a_missing_or_malformed_region_or_project_is_named() {
    let (server, _) = setup(0);
    for (model, entry, cause) in [
        ("bedrock/x", "", "bedrock/ needs a region: set AWS_REGION"),
        ("bedrock/x", "region = 'elsewhere.test/'", "must be its id"),
        (
            "vertex/x",
            "project = 'p'",
            "needs a region: set GOOGLE_CLOUD_LOCATION",
        ),
        ("vertex/x", "region = 'global'", "needs a project"),
        (
            "vertex/x",
            "region = 'global'\nproject = '../p'",
            "must be its id",
        ),
    ] {
        let sandbox = Sandbox::new(&server, 2)
            .with("BEDROCK_BASE_URL", &server.origin)
            .with("VERTEX_BASE_URL", &server.origin);
        sandbox.write_trusted_config(format!("[models.m]\nmodel = '{model}'\n{entry}"));
        sandbox.run("").exits(2).says(cause);
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn a_gateways_bedrock_names_still_go_to_the_gateway() {
    let (server, sandbox) = setup(2);
    let summary = sandbox
        .with("AWS_REGION", "us-east-1")
        .summary("--model bedrock/claude");
    let seen = &server.subject_requests()[0];
    assert_eq!(
        (
            seen.path.as_str(),
            seen.model(),
            &summary["settings"]["model"]
        ),
        (
            "/v1/chat/completions",
            "bedrock/claude",
            &json!("chat/bedrock/claude")
        )
    );
}

#[test]
fn an_entra_token_goes_to_azure_as_a_bearer_token() {
    for entry in ["", "api_key_command = ['echo', 'entra-token-0123']"] {
        let (server, sandbox) = setup(2);
        let sandbox = sandbox.with("AZURE_BASE_URL", &server.origin).with(
            "AZURE_OPENAI_AD_TOKEN",
            if entry.is_empty() {
                "entra-token-0123"
            } else {
                ""
            },
        );
        sandbox.write_trusted_config(format!("[models.m]\nmodel = 'azure/m'\n{entry}"));
        sandbox.summary("");
        let seen = &server.subject_requests()[0];
        assert_eq!(
            (seen.header("authorization"), seen.header("api-key")),
            (Some("Bearer entra-token-0123"), None)
        );
    }
}

#[test]
#[ignore = "needs Python with requirements-dev.txt"]
fn the_clouds_own_sdks_send_what_we_send() {
    let (server, sandbox) = setup_clouds(0, with_a_tool_call);
    let mut agent = talk::agent(1, 1);
    agent["history"] = talk::history();
    sandbox.write_lines("items.jsonl", [planted::item(0), agent]);
    let record = |seen: &Seen| {
        let headers: serde_json::Map<String, Value> = seen
            .headers
            .keys()
            .map(|name| (name.to_string(), seen.header(name.as_str()).into()))
            .collect();
        json!({"path": seen.path, "headers": headers, "body": String::from_utf8_lossy(&seen.bytes)})
    };
    for (model, _) in ROUTES {
        let before = server.subject_requests().len();
        sandbox.summary(&format!(
            "--model {model} --reasoning native --max-tokens 2000 --control none"
        ));
        let ours = server.subject_requests().split_off(before);
        sandbox.write_lines("ours.jsonl", ours.iter().map(record));
        let mut python = sandbox.program("python");
        python
            .arg(in_repository("tests/python/cloud_sdks.py"))
            .args([model, "ours.jsonl"]);
        Ran::from(python.output().unwrap()).exits(0);
        let theirs = server.subject_requests().split_off(before + ours.len());
        assert_eq!(theirs.len(), ours.len());
        for (ours, theirs) in ours.iter().zip(&theirs) {
            let path = |seen: &Seen| seen.path.replace("%3A", ":").replace("%40", "@");
            // The signatures differ by their time and headers. The script checks ours.
            let who = |seen: &Seen| {
                seen.header("authorization")
                    .unwrap()
                    .split(',')
                    .next()
                    .unwrap()
                    .to_owned()
            };
            // Google's APIs take a field's name in either style, and its SDK mixes them.
            let body = |seen: &Seen| match model.contains("gemini") {
                true => {
                    serde_json::from_str(&seen.body.to_string().to_lowercase().replace('_', ""))
                        .unwrap()
                }
                false => seen.body.clone(),
            };
            assert_eq!(
                (path(ours), who(ours), body(ours)),
                (path(theirs), who(theirs), body(theirs)),
                "{model}"
            );
        }
    }
}
