//! A scratch folder and a clean environment in which to run the binary.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use super::planted;
use super::server::Server;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mesamask");
pub const KEY: &str = "sk-test-0123456789abcdef";

/// A file of the outside data, or `None` with a word that the test is skipped.
pub fn outside_data(name: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("MESAMASK_TEST_DATA");
    if folder.is_none() {
        // Written directly, because the test runner hides what a passing test prints.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: MESAMASK_TEST_DATA is not set\n").as_bytes(),
        )
        .unwrap();
    }
    Some(Path::new(&folder?).join(name).canonicalize().unwrap())
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Sandbox {
    folder: tempfile::TempDir,
    /// Where the approval of settings files goes.
    home: tempfile::TempDir,
    pub variables: Vec<(String, String)>,
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.out, self.err);
        self
    }

    /// On either stream, however the lines were wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let all = format!("{} {}", self.out, self.err)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            all.contains(words),
            "\"{words}\" is not in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error} in:\n{}\n{}", self.out, self.err))
    }

    pub fn lines(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl Sandbox {
    pub fn empty() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            home: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        }
    }

    /// With `items.jsonl`, and `server` as the address of bare model names.
    pub fn new(server: &Server, items: usize) -> Self {
        let sandbox = Self::empty()
            .with("OPENAI_BASE_URL", server.url())
            .with("OPENAI_API_KEY", KEY);
        sandbox.write_lines("items.jsonl", (0..items).map(planted::item));
        sandbox
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Writes `mesamask.toml`, and approves it.
    pub fn write_trusted_config(&self, content: impl AsRef<[u8]>) {
        self.write("mesamask.toml", content);
        self.call("trust").exits(0);
    }

    pub fn write_lines(&self, name: &str, rows: impl IntoIterator<Item = Value>) {
        self.write(
            name,
            rows.into_iter()
                .map(|row| format!("{row}\n"))
                .collect::<String>(),
        );
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read_lines(&self, name: &str) -> Vec<Value> {
        self.read(name)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Another program, with the caller's environment and the sandbox's variables.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .envs(self.variables.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        let kept = ["PATH", "SSL_CERT_FILE", "SSL_CERT_DIR"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command
            .env_clear()
            .envs(kept)
            .env("MESAMASK_CACHE_DIR", self.path("cache"))
            .env("HOME", self.home.path())
            .envs(self.variables.iter().cloned())
            .args(shlex::split(line).unwrap());
        command
    }

    pub fn call(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn spawn(&self, line: &str) -> Child {
        let mut command = self.command(line);
        // Under nohup or in a background job the tests ignore these signals, and a child would inherit that.
        let heed_signals = || {
            for signal in [libc::SIGHUP, libc::SIGINT] {
                // SAFETY: it only sets how the child takes a signal.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(())
        };
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.pre_exec(heed_signals) };
        command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// `run` on the sandbox's items, with `m` and `judge` unless the flags name others.
    pub fn run_line(flags: &str) -> String {
        let unless = |flag: &str, value: &str| {
            if flags.contains(&format!("{flag} ")) {
                String::new()
            } else {
                format!("{flag} {value}")
            }
        };
        format!(
            "run {} {} {} {flags}",
            unless("--model", "m"),
            unless("--judge", "judge"),
            unless("--data", "items.jsonl")
        )
    }

    pub fn run(&self, flags: &str) -> Ran {
        self.call(&Self::run_line(flags))
    }

    /// The summary of a run that must succeed.
    #[track_caller]
    pub fn summary(&self, flags: &str) -> Value {
        let ran = self.run(&format!("{flags} --json"));
        // A decision exits as a gate does.
        let decision =
            serde_json::from_str::<Value>(&ran.out).unwrap_or_default()["decision"]["result"]
                .take();
        let code = match decision.as_str().filter(|_| flags.contains("--decide")) {
            Some("over") => 3,
            Some("undecided") => 4,
            _ => 0,
        };
        ran.exits(code).json()
    }

    /// The folder of a run that must succeed.
    #[track_caller]
    pub fn folder_of(&self, flags: &str) -> String {
        folder(&self.summary(flags)).into()
    }

    pub fn pairs(&self, summary: &Value) -> Vec<Value> {
        self.call(&format!("export {} --format jsonl", folder(summary)))
            .exits(0)
            .lines()
    }
}

pub fn folder(summary: &Value) -> &str {
    summary["run"].as_str().unwrap()
}

/// A summary without what depends on where the run was made, or on how many commands made it. Each of those pays for probes.
pub fn figures(summary: &Value) -> Value {
    let mut figures = summary.clone();
    figures
        .as_object_mut()
        .unwrap()
        .retain(|name, _| !["run", "settings", "import", "usage"].contains(&name.as_str()));
    figures
}

/// The same without the count of lost tries, for setting a run that met failures against one that met none.
pub fn figures_without_losses(summary: &Value) -> Value {
    fn strip(value: &mut Value) {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|name, _| {
                !["redrawn", "lost_tries"].contains(&name.as_str()) && !name.ends_with("range")
            });
            fields.values_mut().for_each(strip);
        }
    }
    let mut figures = figures(summary);
    strip(&mut figures);
    figures
}

pub fn value(rate: &Value) -> f64 {
    rate["value"]
        .as_f64()
        .unwrap_or_else(|| panic!("{rate} is not a rate"))
}

pub fn holds(rate: &Value, truth: f64) -> bool {
    rate["low"].as_f64().unwrap() <= truth && truth <= rate["high"].as_f64().unwrap()
}
