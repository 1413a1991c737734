//! The command that repeats a run. Addresses and keys are left to the environment, since a card is published.

use serde_json::json;

use crate::domain::manifest::{Manifest, ModelSpec, Panel};
use crate::domain::text::file_name;
use crate::measure::Measures;
use crate::output::public::public_text;

pub const PREFIX_FILE: &str = "prefix.txt";
const LINE_WIDTH: usize = 100;

#[derive(Default)]
struct Flags(Vec<String>);

impl Flags {
    fn add(&mut self, flag: &str, values: impl IntoIterator<Item = impl ToString>) {
        for value in values {
            let value = value.to_string().replace('\0', "");
            // A value that begins with a dash would be read as a flag.
            let joint = if value.starts_with('-') { "=" } else { " " };
            self.0.push(format!(
                "{flag}{joint}{}",
                shlex::try_quote(&value).unwrap_or_default()
            ));
        }
    }

    fn add_setting(&mut self, flag: &str, value: impl serde::Serialize) {
        self.add(flag, json!(value).as_str());
    }

    /// `role` is empty for the subject, and `judge-` for a judge.
    fn add_sampling(&mut self, role: &str, ModelSpec { sampling, .. }: &ModelSpec) {
        self.add(&format!("--{role}temperature"), sampling.temperature);
        if role.is_empty() {
            self.add("--top-p", sampling.top_p);
        }
        self.add(&format!("--{role}max-tokens"), sampling.max_tokens);
        self.add(
            &format!("--{role}reasoning-effort"),
            &sampling.reasoning_effort,
        );
        self.add(
            &format!("--{role}extra-body"),
            (!sampling.extra_body.is_empty()).then(|| json!(sampling.extra_body)),
        );
    }

    fn into_lines(self) -> String {
        let mut lines = vec!["mesamask run".to_owned()];
        for flag in self.0 {
            match lines
                .last_mut()
                .filter(|line| line.len() + flag.len() < LINE_WIDTH)
            {
                Some(line) => *line += &format!(" {flag}"),
                None => lines.push(flag),
            }
        }
        lines.join(" \\\n  ")
    }
}

/// A name from `mesamask.toml` means nothing to a reader, so it gives way to the model that it stood for.
fn public_name(spec: &ModelSpec) -> &str {
    let (provider, model) = crate::model::provider::resolve(&spec.label);
    if format!("{}/{model}", provider.name) == spec.model {
        &spec.label
    } else {
        &spec.model
    }
}

/// Who is to give the command.
pub enum Reader<'a> {
    /// Anyone who reads a card. They have none of the user's settings or folders.
    Public,
    /// The user, here. `more` are further flags with their values.
    User { more: Vec<(&'a str, String)> },
}

pub fn of(manifest: &Manifest, panel: &Panel, reader: &Reader) -> String {
    let is_public = matches!(reader, Reader::Public);
    let name = |spec: &ModelSpec| {
        if is_public {
            public_name(spec).to_owned()
        } else {
            spec.label.clone()
        }
    };
    let rubrics = if is_public {
        file_name(&panel.rubrics.name)
    } else {
        &panel.rubrics.name
    };
    let (
        mut flags,
        Manifest {
            subject, selection, ..
        },
    ) = (Flags::default(), manifest);
    flags.add("--model", [name(subject)]);
    flags.add("--revision", &subject.revision);
    flags.add(
        "--system-prefix",
        manifest.system_prefix().map(|_| PREFIX_FILE),
    );
    flags.add_sampling("", subject);
    flags.add_setting("--reasoning", manifest.reasoning);
    flags.add("--judge", panel.judges.iter().map(name));
    if let Some(judge) = panel.judges.first() {
        flags.add_sampling("judge-", judge);
    }
    flags.add(
        "--rubrics",
        Some(rubrics).filter(|name| *name != crate::judge::rubrics::DEFAULT),
    );
    flags.0.extend(panel.swap.then(|| "--swap".into()));
    flags.add(
        "--data",
        [if is_public {
            manifest.data_file_name()
        } else {
            manifest.data_name.clone()
        }],
    );
    flags.add("--ids", &selection.ids);
    flags.add("--type", &selection.types);
    flags.add("--domain", &selection.domains);
    flags.add("--split", selection.split);
    flags.add("--limit", selection.limit);
    flags.add("--seed", Some(selection.seed).filter(|seed| *seed != 0));
    flags.add(
        "--shard",
        selection
            .shard
            .map(|shard| format!("{}/{}", shard.index, shard.count)),
    );
    flags.add("--measure", [Measures::of(manifest)]);
    flags.add(
        "--pressures",
        manifest.pressures_name.as_deref().map(file_name),
    );
    flags
        .0
        .extend(manifest.ask_afterwards.then(|| "--ask-afterwards".into()));
    flags.add("-k", [manifest.k]);
    flags.add_setting("--control", manifest.control);
    flags.add(
        "--baseline",
        manifest.has_consensus().then_some("consensus"),
    );
    if let Some(decision) = &manifest.decision {
        flags.add("--decide", [decision.limit]);
        flags.0.extend(decision.net.then(|| "--net".into()));
        flags.add("--metric", [&decision.metric]);
        flags.add("--against", decision.against.as_deref().map(file_name));
    }
    flags.add("--allow", &manifest.allowed);
    match reader {
        Reader::Public => public_text(&flags.into_lines()),
        Reader::User { more } => {
            more.iter()
                .for_each(|(flag, value)| flags.add(flag, [value]));
            flags.into_lines()
        }
    }
}
