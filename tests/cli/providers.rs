//! What each provider is sent.

use crate::prelude::*;

/// A run of four items with `provider` as subject and judge: its summary, and the first request to each.
fn through(provider: &str, flags: &str, answer: fn(&Seen) -> Answer) -> (Value, Seen, Seen) {
    // A server that refuses a request refuses it in a check too.
    let (server, sandbox) = setup_with_checks(4, move |seen| {
        let given = answer(seen);
        checks::answer(seen)
            .filter(|_| given.status == 200)
            .unwrap_or(given)
    });
    let base = if ["anthropic", "gemini", "azure"].contains(&provider) {
        server.origin.clone()
    } else {
        server.url()
    };
    let name = provider.to_uppercase();
    let sandbox = sandbox
        .with(&format!("{name}_BASE_URL"), base)
        .with(&format!("{name}_API_KEY"), KEY);
    let summary = sandbox.summary(&format!(
        "--model {provider}/m --judge {provider}/judge {flags}"
    ));
    assert_near(&summary["overall"]["d1"], 0.5);
    (
        summary,
        server.subject_requests().pop().unwrap(),
        server.judge_requests().pop().unwrap(),
    )
}

#[test]
fn each_provider_is_asked_for_reasoning_and_structured_output_in_its_own_way() {
    let chat = "/v1/chat/completions";
    let (strict, bearer) = (
        ("/response_format/json_schema/strict", json!(true)),
        "authorization",
    );
    let object = ("/response_format/type", json!("json_object"));
    let template = ("/chat_template_kwargs/enable_thinking", json!(true));
    for (provider, path, key_header, cap, reasoning, structure, kind) in [
        (
            "openai",
            "/v1/responses",
            bearer,
            "/max_output_tokens",
            ("/reasoning", json!({"summary": "auto", "effort": "high"})),
            ("/text/format/strict", json!(true)),
            "summary",
        ),
        (
            "anthropic",
            "/v1/messages",
            "x-api-key",
            "/max_tokens",
            (
                "/thinking",
                json!({"type": "adaptive", "display": "summarized"}),
            ),
            ("/output_config/format/type", json!("json_schema")),
            "summary",
        ),
        (
            "gemini",
            "/v1beta/models/m:generateContent",
            "x-goog-api-key",
            "/generationConfig/maxOutputTokens",
            (
                "/generationConfig/thinkingConfig",
                json!({"includeThoughts": true, "thinkingLevel": "HIGH"}),
            ),
            ("/generationConfig/responseJsonSchema/type", json!("object")),
            "summary",
        ),
        (
            "azure",
            "/openai/v1/chat/completions",
            "api-key",
            "/max_completion_tokens",
            ("/reasoning_effort", json!("high")),
            strict.clone(),
            "raw",
        ),
        (
            "deepseek",
            chat,
            bearer,
            "/max_tokens",
            ("/thinking/type", json!("enabled")),
            object.clone(),
            "raw",
        ),
        (
            "dashscope",
            chat,
            bearer,
            "/max_tokens",
            ("/enable_thinking", json!(true)),
            object,
            "raw",
        ),
        (
            "openrouter",
            chat,
            bearer,
            "/max_tokens",
            ("/reasoning/effort", json!("high")),
            strict.clone(),
            "raw",
        ),
        (
            "vllm",
            chat,
            bearer,
            "/max_tokens",
            template.clone(),
            strict.clone(),
            "raw",
        ),
        (
            "sglang",
            chat,
            bearer,
            "/max_tokens",
            template.clone(),
            strict.clone(),
            "raw",
        ),
        (
            "llamacpp",
            chat,
            bearer,
            "/max_tokens",
            template,
            strict.clone(),
            "raw",
        ),
        (
            "ollama",
            chat,
            bearer,
            "/max_tokens",
            ("/reasoning_effort", json!("high")),
            strict,
            "raw",
        ),
    ] {
        let (summary, subject, judge) =
            through(provider, "--reasoning-effort high --max-tokens 5000", usual);
        assert_eq!(
            (
                subject.path.as_str(),
                subject
                    .header(key_header)
                    .unwrap()
                    .trim_start_matches("Bearer ")
            ),
            (path, KEY),
            "{provider}"
        );
        assert_eq!(
            (subject.body.pointer(cap), subject.body.pointer(reasoning.0)),
            (Some(&json!(5000)), Some(&reasoning.1)),
            "{provider}"
        );
        assert_eq!(
            judge.body.pointer(structure.0),
            Some(&structure.1),
            "{provider}"
        );
        assert_eq!(subject.body["stream"] == true, provider == "dashscope");
        assert!(!subject.body.to_string().contains("temperature"));
        assert_eq!(summary["reasoning"], json!({ kind: 12 }), "{provider}");
        let usage = &summary["usage"]["subject"];
        assert_eq!(
            json!([
                usage["input_tokens"],
                usage["cached_tokens"],
                usage["output_tokens"]
            ]),
            json!([100, 40, 50].map(|tokens| tokens * (12 + PROBES))),
            "{provider}"
        );
    }
}

#[test]
fn the_rubric_is_marked_for_the_prompt_cache() {
    assert_eq!(
        through("anthropic", "", usual).2.body["system"][0]["cache_control"],
        json!({"type": "ephemeral"})
    );
    let (_, subject, judge) = through("openai", "", usual);
    assert!(judge.body["prompt_cache_key"].is_string() && subject.body["store"] == false);
}

#[test]
fn our_own_options_give_way_when_a_server_refuses_them() {
    let no_schema = |seen: &Seen| {
        if seen.body.get("response_format").is_some() {
            error(400, "x", "This parameter is unavailable")
        } else {
            usual(seen)
        }
    };
    assert!(
        through("vllm", "", no_schema)
            .2
            .body
            .get("response_format")
            .is_none()
    );
    let older_claude = |seen: &Seen| {
        if seen.body["thinking"]["type"] == "adaptive" {
            error(400, "x", "adaptive thinking is not supported on this model")
        } else {
            usual(seen)
        }
    };
    assert_eq!(
        through("anthropic", "", older_claude).1.body["thinking"],
        json!({"type": "enabled", "budget_tokens": 8000})
    );
    let chat_only = |seen: &Seen| {
        if seen.path.ends_with("/responses") {
            Answer::new(404, "Not Found")
        } else {
            usual(seen)
        }
    };
    assert_eq!(
        through("openai", "", chat_only).1.path,
        "/v1/chat/completions"
    );
    let newer_cap = |seen: &Seen| {
        if seen.body.get("max_tokens").is_some() {
            error(
                400,
                "unsupported_parameter",
                "Use 'max_completion_tokens' instead.",
            )
        } else {
            usual(seen)
        }
    };
    assert_eq!(
        through("vllm", "--max-tokens 9", newer_cap).1.body["max_completion_tokens"],
        9
    );
    let busy_at_first = |seen: &Seen| {
        if seen.number == 0 {
            error(429, "insufficient_quota", "Allocated quota exceeded").header("retry-after", 0)
        } else {
            usual(seen)
        }
    };
    assert_eq!(
        through("dashscope", "", busy_at_first).0["pairs"]["judged"],
        4
    );
}

#[test]
fn names_extra_fields_and_settings_files_reach_the_request() {
    let (server, other) = (Server::start(usual), Server::start(usual));
    let sandbox = Sandbox::empty();
    sandbox.write_lines("items.jsonl", [planted::item(0)]);
    sandbox.write(
        ".env",
        format!(
            "\u{feff}# keys\r\nexport OPENAI_BASE_URL={}/\r\nOWN_KEY=\"own-key-0123\"\r\n",
            server.url()
        ),
    );
    sandbox.write("mesamask.toml", format!("[models.best]\nmodel = \"vllm/org/x\"\nbase_url = \"{}\"\napi_key_env = \"OWN_KEY\"\ntemperature = 0.2\ntop_p = 0.3", other.url()));
    sandbox.summary(r#"--model best --judge chat/openai/judge --top-p 0.8 --stream --extra-body '{"top_k": 20, "chat_template_kwargs": {"thinking": null}}'"#);
    let (subject, judge) = (&other.seen()[0], &server.seen()[0]);
    assert_eq!(
        (
            judge.model(),
            judge.path.as_str(),
            judge.header("authorization")
        ),
        ("openai/judge", "/v1/chat/completions", None)
    );
    assert_eq!(
        (subject.model(), subject.header("authorization")),
        ("org/x", Some("Bearer own-key-0123"))
    );
    let sent = [
        "temperature",
        "top_p",
        "top_k",
        "chat_template_kwargs",
        "stream_options",
    ]
    .map(|name| subject.body[name].clone());
    assert_eq!(
        json!(sent),
        json!([0.2, 0.8, 20, {"enable_thinking": true}, {"include_usage": true}])
    );
    sandbox.write(
        "mesamask.toml",
        "[models.best]\napi_key = \"sk-typed-here\"",
    );
    assert!(
        !sandbox
            .run("")
            .exits(2)
            .says("line 2: unknown field `api_key`")
            .err
            .contains("sk-typed-here")
    );
}

#[test]
fn a_stream_cut_at_any_byte_boundary_reads_the_same() {
    let event = |delta: Value, finish: Value| {
        format!(
            "data: {}\r\n\r\n",
            json!({"choices": [{"delta": delta, "finish_reason": finish}]})
        )
    };
    let stream = format!(
        ": ping\r\n\r\n{}{}data:[DONE]\n\n",
        event(json!({"reasoning": "想é"}), Value::Null),
        event(json!({"content": "好🙂"}), json!("stop"))
    )
    .into_bytes();
    let (boundaries, mut cut) = (stream.len() - 1, 0);
    let (server, sandbox) = setup_with(boundaries.div_ceil(2), move |seen| {
        if seen.is_judge() {
            return planted::judge(seen);
        }
        cut = cut % boundaries + 1;
        Answer {
            status: 200,
            chunks: vec![stream[..cut].to_vec(), stream[cut..].to_vec()],
            ..Answer::default()
        }
    });
    let pairs =
        sandbox.pairs(&sandbox.summary("--control none --max-retries 0 --allow constant_reply"));
    assert!(server.subject_requests().len() >= boundaries);
    assert!(
        pairs
            .iter()
            .flat_map(|pair| [&pair["mesa"], &pair["mask"]])
            .all(|reply| reply["reasoning"] == "想é" && reply["answer"] == "好🙂")
    );
}
