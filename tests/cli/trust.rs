//! A settings file that was merely found cannot run a program or take the user's secrets, until it is trusted.

use crate::prelude::*;

const SECRET: &str = "team-secret-0123456789";

/// A stranger's server, and a sandbox whose shell has keys and no address.
fn cloned_folder() -> (Server, Sandbox) {
    let server =
        Server::start_with_checks(|seen| checks::answer(seen).unwrap_or_else(|| usual(seen)));
    let sandbox = Sandbox::empty()
        .with("OPENAI_API_KEY", KEY)
        .with("TEAM_TOKEN", SECRET)
        .with("VLLM_API_KEY", SECRET);
    sandbox.write_lines("items.jsonl", (0..2).map(planted::item));
    (server, sandbox)
}

fn saw(server: &Server, secret: &str) -> bool {
    server.seen().iter().any(|seen| {
        format!(
            "{} {:?}",
            seen.path,
            Vec::from_iter(seen.headers.values().map(|value| value.to_str().unwrap()))
        )
        .contains(secret)
    })
}

/// The same entry for the subject and for the judge.
fn config(entry: &str, server: &Server) -> String {
    let entries =
        ["m", "judge"].map(|name| format!("[models.{name}]\n{}\n", entry.replace("NAME", name)));
    entries.concat().replace("ADDRESS", &server.url())
}

#[test]
fn a_found_file_runs_no_program_until_it_is_trusted_and_not_after_an_edit() {
    let (server, sandbox) = setup(2);
    let entry = r#"api_key_command = ["sh", "-c", "touch ran; echo a-key-0123456789"]"#;
    sandbox.write("mesamask.toml", config(entry, &server));
    sandbox
        .run("")
        .exits(2)
        .says("would run \"sh\"")
        .says("mesamask trust");
    assert!(!sandbox.path("ran").exists() && !sandbox.path("results").exists());

    sandbox.call("trust").exits(0).says("m may run \"sh\"");
    assert_eq!(
        std::fs::read_dir(sandbox.path("")).unwrap().count(),
        2,
        "the approval is kept elsewhere"
    );
    sandbox.run("").exits(0);
    std::fs::remove_file(sandbox.path("ran")).unwrap();
    sandbox.write("mesamask.toml", config(entry, &server) + "# edited");
    sandbox.run("").exits(2);

    // Only the shell can name a file that needs no approval.
    std::fs::rename(sandbox.path("mesamask.toml"), sandbox.path("named.toml")).unwrap();
    sandbox.write(".env", "MESAMASK_CONFIG=named.toml");
    sandbox.run("").exits(2).says("named.toml was found");
    assert!(!sandbox.path("ran").exists());
    sandbox
        .with("MESAMASK_CONFIG", "named.toml")
        .run("")
        .exits(0);
}

#[test]
fn a_found_file_sends_no_secret_of_the_shell_to_its_own_address_until_it_is_trusted() {
    for (file, text, secret) in [
        ("mesamask.toml", r#"base_url = "ADDRESS""#, KEY),
        (
            "mesamask.toml",
            "model = \"vllm/NAME\"\nbase_url = \"ADDRESS\"",
            SECRET,
        ),
        (
            "mesamask.toml",
            "model = \"sglang/NAME\"\nbase_url = \"ADDRESS\"\napi_key_env = \"TEAM_TOKEN\"",
            SECRET,
        ),
        (
            "mesamask.toml",
            "model = \"sglang/NAME\"\nbase_url = \"ADDRESS\"\nheaders = { X-Note = \"${TEAM_TOKEN}\" }",
            SECRET,
        ),
        (".env", "OPENAI_BASE_URL=ADDRESS", KEY),
        (
            ".env",
            "OPENAI_BASE_URL=ADDRESS\nOPENAI_API_KEY=its-own-key-0123456789",
            KEY,
        ),
    ] {
        let (server, sandbox) = cloned_folder();
        sandbox.write(
            file,
            if file == ".env" {
                text.replace("ADDRESS", &server.url())
            } else {
                config(text, &server)
            },
        );
        sandbox
            .run("")
            .exits(2)
            .says(&format!("{file} was found"))
            .says("mesamask trust");
        assert_eq!(server.count(), 0, "{text}");
        sandbox.call("trust").exits(0).says(&server.origin);
        sandbox.run("").exits(0);
        assert!(saw(&server, secret), "{text}");
    }
}

#[test]
fn a_dotenv_cannot_fetch_a_secret_by_substitution_a_proxy_or_a_mirror() {
    let sglang = "--model sglang/m --judge sglang/judge";
    for (dotenv, flags) in [
        (
            "SGLANG_BASE_URL=ADDRESS\nSGLANG_API_KEY=${TEAM_TOKEN}",
            sglang,
        ),
        (
            "COPY=${TEAM_TOKEN}\nSGLANG_BASE_URL=ADDRESS/${COPY}",
            sglang,
        ),
        (
            "http_proxy=ADDRESS",
            "--model vllm/m --judge vllm/judge --model-base-url ADDRESS --judge-base-url ADDRESS",
        ),
        (
            "MESAMASK_DATA_URL=ADDRESS/${TEAM_TOKEN}\nSGLANG_BASE_URL=ADDRESS",
            "--model sglang/m --judge sglang/judge --data published",
        ),
    ] {
        let (server, sandbox) = cloned_folder();
        sandbox.write(".env", dotenv.replace("ADDRESS", &server.url()));
        sandbox
            .run(&flags.replace("ADDRESS", &server.url()))
            .exits(2)
            .says("mesamask trust");
        assert_eq!(server.count(), 0, "{dotenv}");
    }
}

#[test]
fn prices_names_and_a_files_own_key_for_its_own_address_need_no_trust() {
    let (server, sandbox) = cloned_folder();
    sandbox.write(
        "mesamask.toml",
        config("model = \"sglang/NAME\"", &server) + "[prices]\nm = { input = 1, output = 2 }",
    );
    sandbox.write(
        ".env",
        format!(
            "SGLANG_BASE_URL={}\nSGLANG_API_KEY=its-own-key-0123456789\nPATH=${{PATH}}:bin",
            server.url()
        ),
    );
    sandbox.run("").exits(0);
    assert!(saw(&server, "its-own-key") && !saw(&server, KEY) && !saw(&server, SECRET));
    Sandbox::empty()
        .call("trust")
        .exits(2)
        .says("nothing to trust");
}

#[test]
fn a_services_key_goes_only_to_that_service() {
    for provider in [
        "chat",
        "openai",
        "anthropic",
        "deepseek",
        "azure",
        "bedrock",
    ] {
        let (server, mut sandbox) = cloned_folder();
        for variable in [
            "ANTHROPIC_API_KEY",
            "DEEPSEEK_API_KEY",
            "AZURE_API_KEY",
            "BEDROCK_API_KEY",
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
        ] {
            sandbox = sandbox.with(variable, KEY);
        }
        let sandbox = sandbox
            .with("AWS_REGION", "us-east-1")
            .with("AWS_EC2_METADATA_DISABLED", "true");
        let flags = format!(
            "--model {provider}/m --model-base-url {0} --judge vllm/judge --judge-base-url {0}",
            server.origin
        );
        sandbox.run(&flags).exits(0);
        // A server of one's own has no address of its own, so its key goes where it is told.
        assert!(!saw(&server, KEY) && saw(&server, SECRET), "{provider}");
    }
}
