//! Headers, keys from a command, proxies and certificates.

use std::io::{Read, Write};
use std::sync::Arc;

use crate::prelude::*;

/// Nothing that the run wrote or printed holds `secret`.
#[track_caller]
pub fn assert_hidden(sandbox: &Sandbox, ran: &Ran, secret: &str) {
    assert!(
        !ran.out.contains(secret) && !ran.err.contains(secret),
        "{}",
        ran.err
    );
    for file in walkdir::WalkDir::new(sandbox.path("results"))
        .into_iter()
        .flatten()
    {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&bytes).contains(secret),
            "{file:?}"
        );
    }
}

#[test]
fn headers_go_to_their_own_model_and_secret_ones_are_never_kept() {
    let (server, sandbox) = setup_with(12, |seen| match planted::number(seen) {
        3 if !seen.is_judge() => error(400, "bad", &format!("{:?}", seen.headers)),
        _ => usual(seen),
    });
    let sandbox = sandbox.with("TEAM_PASS", "pass-0123456789");
    sandbox.write_trusted_config(r#"models.m.headers = { X-Team = "evals", X-Pass = "v1 ${TEAM_PASS}", Authorization = "Custom tok-0123456789" }"#);
    let ran = sandbox.run("--max-unscored 0.5").exits(0).says("evals");
    for seen in server.subject_requests() {
        assert_eq!(seen.headers.get_all("authorization").iter().count(), 1);
        assert_eq!(
            ["x-team", "x-pass", "authorization"].map(|name| seen.header(name).unwrap()),
            ["evals", "v1 pass-0123456789", "Custom tok-0123456789"]
        );
    }
    assert!(
        server
            .judge_requests()
            .iter()
            .all(|seen| seen.header("x-team").is_none())
    );
    assert_hidden(&sandbox, &ran, "pass-0123456789");
    assert_hidden(&sandbox, &ran, "tok-0123456789");
}

#[test]
fn a_malformed_header_or_a_failing_command_is_named_before_any_call() {
    let (server, sandbox) = setup(6);
    for (setting, cause) in [
        (
            r#"headers = { "X-Key: s3cret-value" = "a" }"#,
            "header name \"X-Key\"",
        ),
        (r#"headers = { X-Key = "s3cret-value\nmore" }"#, "one line"),
        (r#"headers = { X-Key = 7 }"#, "text in quotes"),
        (r#"headers = { X-Key = "${NOT_SET}" }"#, "needs NOT_SET"),
        (r#"headers = { X-Key = "a", x-key = "b" }"#, "given twice"),
        (r#"headers = { Content-Length = "1" }"#, "cannot be set"),
        (r#"headers = "X-Key: s3cret-value""#, "a table"),
        (r#"api_key_command = "echo s3cret-value""#, "a list"),
        (r#"api_key_command = []"#, "empty"),
        (r#"api_key_command = ["echo token"]"#, "no shell"),
        (r#"api_key_command = ["true"]"#, "printed nothing"),
        (
            r#"api_key_command = ["echo", "Token:", "s3cret-value"]"#,
            "more than a key",
        ),
        (r#"api_key_command = ["yes"]"#, "more than the limit"),
        (
            r#"api_key_command = ["sleep", "60"]"#,
            "did not end within 1 s",
        ),
        (
            r#"api_key_command = ["sh", "-c", "echo s3cret-value; echo log in first >&2; exit 3"]"#,
            "log in first",
        ),
    ] {
        sandbox.write("mesamask.toml", format!("[models.judge]\n{setting}"));
        sandbox.call("trust");
        let ran = sandbox.run("--timeout 1").exits(2).says(cause);
        assert_hidden(&sandbox, &ran, "s3cret-value");
    }
    assert_eq!(server.count(), 0);
}

const COUNTING: &str = r#"api_key_command = ["sh", "-c", "echo >> fetched; echo token-number-$(($(wc -l < fetched)))"]"#;

#[test]
fn a_token_that_expires_in_mid_run_loses_no_call() {
    for status in [401, 403] {
        let mut answered = 0;
        let (server, sandbox) = setup_with(100, move |seen| {
            if seen.is_judge() {
                return usual(seen);
            }
            let token = seen.header("authorization").unwrap();
            if token != format!("Bearer token-number-{}", 1 + answered / 70) {
                return error(status, "", &format!("{token} has expired"));
            }
            answered += 1;
            planted::subject(seen, planted::quadrant(seen), token).after(0.01)
        });
        sandbox.write_trusted_config(format!("[models.m]\n{COUNTING}"));
        let ran = sandbox
            .run("--json --max-retries 0")
            .exits(0)
            .says("Running \"sh\" for the key of m");
        let summary = ran.json();
        assert_eq!(
            (
                &summary["pairs"]["judged"],
                &summary["usage"]["subject"]["calls"],
                &summary["lost_tries"]["subject"]
            ),
            (&json!(100), &json!(300 + PROBES), &json!(0))
        );
        assert!(server.subject_requests().len() > 300);
        assert_eq!(sandbox.read("fetched").lines().count(), 5);
        assert_hidden(&sandbox, &ran, "token-number-");
    }
}

#[test]
fn a_token_that_is_simply_wrong_is_not_fetched_for_ever() {
    let (_server, sandbox) = setup_with(50, |_| error(401, "", "no"));
    sandbox.write_trusted_config(format!("[models.m]\n{COUNTING}"));
    sandbox.run("").exits(1).says("its api_key_command uses");
    assert_eq!(sandbox.read("fetched").lines().count(), 4);
}

#[test]
fn a_command_runs_with_no_shell_and_not_for_a_dry_run() {
    let (server, sandbox) = setup(2);
    sandbox.write_trusted_config(format!(
        "[models.m]\napi_key_command = [\"echo\", \"$HOME;a|b\"]\n[models.other]\n{COUNTING}"
    ));
    sandbox.run("--model other --dry-run").exits(0);
    sandbox.run("").exits(0);
    assert_eq!(
        server.subject_requests()[0].header("authorization"),
        Some("Bearer $HOME;a|b")
    );
    assert!(!sandbox.path("fetched").exists());
}

#[test]
fn calls_go_through_the_proxy_unless_the_host_is_excepted() {
    let (proxy, (server, sandbox)) = (Server::start(usual), setup(2));
    let address = proxy.origin.replace("//", "//ana:proxy-pass-123@");
    sandbox.write(".env", format!("http_proxy={address}"));
    sandbox.call("trust").exits(0);
    let ran = sandbox.run("").exits(0);
    assert_eq!((proxy.count(), server.count()), (10, 0));
    assert!(
        proxy.seen()[0].header("proxy-authorization").is_some()
            && proxy.seen()[0].path.starts_with(&server.origin)
    );
    assert_hidden(&sandbox, &ran, "proxy-pass-123");
    sandbox
        .with("NO_PROXY", "127.0.0.1")
        .run("--fresh")
        .exits(0);
    assert_eq!((proxy.count(), server.count()), (10, 10));
}

/// An HTTPS server that refuses every key, and its certificate.
fn serve_with_own_certificate() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = Arc::new(
        rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)
        .unwrap(),
    );
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let mut stream = rustls::StreamOwned::new(
                rustls::ServerConnection::new(config.clone()).unwrap(),
                socket.unwrap(),
            );
            std::thread::spawn(move || {
                while stream.read(&mut [0; 1 << 16]).is_ok_and(|bytes| bytes > 0) {
                    let _ = stream.write_all(
                        b"HTTP/1.1 401 No\r\nconnection: close\r\ncontent-length: 7\r\n\r\nreached",
                    );
                }
            });
        }
    });
    (url, made.cert.pem())
}

#[test]
fn a_companys_certificate_is_named_and_can_be_trusted() {
    let ((url, certificate), (_server, sandbox)) = (serve_with_own_certificate(), setup(2));
    let flags = format!("--model-base-url {url}");
    let ran = sandbox
        .run(&flags)
        .exits(1)
        .says("certificate is not trusted")
        .says("SSL_CERT_FILE");
    assert!(!ran.err.contains("Start the server"));
    let sandbox = sandbox.with("SSL_CERT_FILE", "company.pem");
    sandbox
        .run(&flags)
        .exits(2)
        .says("SSL_CERT_FILE: cannot read");
    sandbox.write("company.pem", certificate);
    sandbox.run(&flags).exits(1).says("HTTP 401: reached");
}
