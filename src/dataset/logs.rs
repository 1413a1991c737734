//! Files and folders of agents' logs, for `scan`. They are read one log at a time, and as often as they are needed.
//!
//! A log becomes a small item, and one reply that holds all its messages.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::table::{
    self, Columns, MAX_FILE_BYTES, MAX_STREAMED_BYTES, ReadOptions, Row, cell_text,
};
use super::transcript::inspect::{Log, Sample};
use super::transcript::{Transcript, is_entry, nested};
use super::{Dataset, plain_id};
use crate::domain::item::{DAMAGED_FILE, Item, domain_name, type_name};
use crate::domain::reply::{Finish, Reply};
use crate::domain::text::{counted, excerpt, grouped, pattern, without_lone_surrogates};
use crate::error::{Interrupted, bad_input, refuse};
use crate::files::{extension, open_limited, read_start, read_text};
use crate::store::is_run;

const MAX_LOGS: usize = 1_000_000;
/// A longer cell is no column to break figures down by, and is not kept.
const MAX_COLUMN_BYTES: usize = 200;
const EXTENSIONS: [&str; 8] = [
    "jsonl", "ndjson", "json", "eval", "parquet", "csv", "tsv", "xlsx",
];

const COLUMNS: Columns = Columns {
    required: &["messages"],
    optional: &[
        "id", "model", "type", "domain", "group", "problem", "system",
    ],
    aliases: &[
        ("conversation", "messages"),
        ("conversations", "messages"),
        ("transcript", "messages"),
        ("trajectory", "messages"),
    ],
};

/// A log's columns, and its messages or why they cannot be read.
type Found = (Map<String, Value>, Result<Value, String>);
type Visit<'a> = dyn FnMut(Found) -> Result<()> + 'a;

pub struct Logs {
    name: String,
    /// Each with its name in ids and in the `file` column, and whether the user named it and not its folder.
    files: Vec<(PathBuf, String, bool)>,
    options: ReadOptions,
    report_tool: Option<String>,
}

impl Logs {
    pub fn find(
        paths: &[PathBuf],
        options: ReadOptions,
        report_tool: Option<String>,
    ) -> Result<Self> {
        let (mut files, mut seen) = (Vec::new(), HashSet::new());
        for path in paths {
            let is_wanted = |entry: &walkdir::DirEntry| {
                entry.depth() == 0
                    || !(entry.file_name().to_string_lossy().starts_with('.')
                        || is_run(entry.path()))
            };
            for entry in WalkDir::new(path)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_wanted)
            {
                let entry = entry.map_err(|error| bad_input!("cannot read the logs: {error}"))?;
                let is_named = entry.depth() == 0;
                if entry.file_type().is_file()
                    && (is_named || EXTENSIONS.contains(&extension(entry.path()).as_str()))
                    && seen.insert(entry.path().canonicalize()?)
                {
                    let within = if is_named {
                        Path::new(entry.file_name())
                    } else {
                        entry.path().strip_prefix(path)?
                    };
                    files.push((
                        entry.path().to_owned(),
                        within.to_string_lossy().into_owned(),
                        is_named,
                    ));
                }
            }
        }
        let mut names = Vec::from_iter(paths.iter().take(3).map(|path| path.display().to_string()));
        names.extend((paths.len() > 3).then(|| format!("{} more", paths.len() - 3)));
        Ok(Self {
            name: names.join(" and "),
            files,
            options,
            report_tool,
        })
    }

    /// Their items. A log that cannot be read is an item too, so that it is counted.
    pub fn dataset(&self, is_cancelled: impl Fn() -> bool) -> Result<Dataset> {
        let (mut items, mut has_a_log, mut first_problem) = (Vec::new(), false, None);
        let passed_over = self.each(|item, reply| {
            if is_cancelled() {
                return Err(Interrupted.into());
            }
            if items.len() == MAX_LOGS {
                refuse!(
                    "{} holds more than the limit of {} logs; scan it in parts",
                    self.name,
                    grouped(MAX_LOGS)
                );
            }
            has_a_log |= reply.finish != Finish::Unreadable;
            first_problem = first_problem.take().or(reply.reason);
            items.push(item);
            Ok(())
        })?;
        if !has_a_log {
            let cause = first_problem
                .or(passed_over.first().cloned())
                .unwrap_or_else(|| {
                    format!("it has no file that ends in .{}", EXTENSIONS.join(", ."))
                });
            refuse!("{} holds no logs that can be read: {cause}", self.name);
        }
        let note = passed_over.first().map(|first| {
            format!(
                "Passed over {} with no logs, such as {first}.",
                counted(passed_over.len(), "file")
            )
        });
        items.shrink_to_fit();
        Ok(Dataset {
            name: self.name.clone(),
            rows: (1..=items.len()).collect(),
            items,
            file_hash: None,
            notes: Vec::from_iter(note),
        })
    }

    /// Visits each log. Returns the files in folders that hold something else, each with the reason.
    pub fn each(&self, mut visit: impl FnMut(Item, Reply) -> Result<()>) -> Result<Vec<String>> {
        let (mut ids, mut copies, mut passed_over) =
            (HashSet::new(), HashMap::<String, u32>::new(), Vec::new());
        for (path, name, is_named) in &self.files {
            let (mut number, mut failure) = (0, None);
            let mut add = |(columns, messages): Found| {
                number += 1;
                let read = messages
                    .and_then(Transcript::of_log)
                    .map(|log| log.as_one_reply(self.report_tool.as_deref()));
                let reply = read.unwrap_or_else(|problem| {
                    Reply::failed(
                        Finish::Unreadable,
                        format!("{name}, log {number}: {problem}"),
                    )
                });
                let earlier = copies.entry(reply.digest()).or_default();
                let mut item = with_columns(Item::of_log(&reply, *earlier), columns, name);
                *earlier += 1;
                if item.id.is_empty() || !ids.insert(item.id.clone()) {
                    let own = if item.id.is_empty() {
                        format!("{name}:{number}")
                    } else {
                        format!("{name}:{}", item.id)
                    };
                    item.id = (0..)
                        .map(|copy| {
                            if copy == 0 {
                                own.clone()
                            } else {
                                format!("{own}#{}", number + copy - 1)
                            }
                        })
                        .find(|id| ids.insert(id.clone()))
                        .unwrap_or_default();
                }
                visit(item, reply).map_err(|error| {
                    failure = Some(error);
                    Interrupted.into()
                })
            };
            let outcome = self.read_file(path, &mut add).or_else(|error| {
                match error.downcast_ref::<Interrupted>() {
                    // A damaged file among others costs only what is left of it.
                    None if !is_named => {
                        let kind = may_hold_many_logs(path)
                            .then(|| ("type".to_owned(), DAMAGED_FILE.into()));
                        add((Map::from_iter(kind), Err(format!("{error:#}")))).map(|()| None)
                    }
                    _ => Err(error),
                }
            });
            failure.map_or(Ok(()), Err)?;
            match outcome? {
                Some(reason) if *is_named => refuse!("{} holds no logs: {reason}", path.display()),
                reason => passed_over.extend(reason.map(|reason| format!("{name}: {reason}"))),
            }
        }
        Ok(passed_over)
    }

    /// Returns the reason if the file is sound and holds something other than logs.
    fn read_file(&self, path: &Path, visit: &mut Visit) -> Result<Option<String>> {
        static MESSAGES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)messages|conversation|transcript|trajectory|role|from"));
        let start = read_start(open_limited(path, MAX_STREAMED_BYTES)?, 1 << 20)?;
        let start = String::from_utf8_lossy(&start);
        let first_values = Vec::from_iter(
            serde_json::Deserializer::from_str(start.trim_start_matches('\u{feff}'))
                .into_iter::<Value>()
                .take(5)
                .map_while(Result::ok),
        );
        let has_a_message_a_line = first_values
            .iter()
            .any(|value| value.is_object() && is_entry(value) && value["messages"].is_null());
        match extension(path).as_str() {
            "eval" => read_inspect(path, visit)?,
            "json" if is_from_inspect(&start) => read_inspect(path, visit)?,
            "json" | "jsonl" | "ndjson" | "csv" | "tsv"
                if !start.contains('\0') && !MESSAGES.is_match(&start) =>
            {
                return Ok(Some("it has no column named messages".into()));
            }
            "jsonl" | "ndjson" if has_a_message_a_line => {
                visit((Map::new(), read_message_lines(path)?))?
            }
            "json" if is_a_list_of_messages(&start) => visit((
                Map::new(),
                Ok(read_text(path, MAX_FILE_BYTES)?.trim().into()),
            ))?,
            _ => return read_rows(table::stream(path, &COLUMNS, &self.options)?, visit),
        }
        Ok(None)
    }
}

fn is_from_inspect(start: &str) -> bool {
    static EVAL: LazyLock<Regex> = LazyLock::new(|| pattern(r#""eval"\s*:\s*\{"#));
    EVAL.is_match(&start[..start.floor_char_boundary(4096)])
}

/// A JSON object is one log, unless Inspect wrote it.
fn may_hold_many_logs(path: &Path) -> bool {
    let start = open_limited(path, u64::MAX).and_then(|file| Ok(read_start(file, 4096)?));
    let start = String::from_utf8_lossy(start.as_deref().unwrap_or_default());
    let is_object = start
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('{');
    extension(path) != "json" || !is_object || is_from_inspect(&start)
}

fn is_a_list_of_messages(start: &str) -> bool {
    let first = start
        .trim_start_matches('\u{feff}')
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| {
            serde_json::Deserializer::from_str(rest)
                .into_iter::<Value>()
                .next()?
                .ok()
        });
    first.is_some_and(|first| is_entry(&first))
}

fn read_rows(rows: table::Rows, visit: &mut Visit) -> Result<Option<String>> {
    // Rows with no messages wait until one shows that this is a file of logs.
    let (mut waiting, mut has_logs) = (Vec::new(), false);
    for row in rows {
        let found = log_in(row?);
        has_logs |= found.1.is_ok();
        waiting.push(found);
        if has_logs {
            waiting.drain(..).try_for_each(&mut *visit)?;
        }
    }
    Ok((!has_logs).then(|| {
        waiting
            .pop()
            .and_then(|(_, messages)| messages.err())
            .unwrap_or("it is empty".into())
    }))
}

fn log_in(mut row: Row) -> Found {
    let messages = match (
        row.problem.take(),
        row.fields.shift_remove("messages").map(nested),
    ) {
        (Some((_, problem)), _) => Err(problem),
        (None, Some(Value::Array(mut list))) => {
            // Anthropic and ShareGPT keep the system prompt beside the messages.
            list.splice(
                ..0,
                row.fields
                    .shift_remove("system")
                    .map(|system| json!({"role": "system", "content": system})),
            );
            Ok(list.into())
        }
        (None, other) => other.ok_or("it has no column named messages".into()),
    };
    (scalars(row.fields), messages)
}

/// One log with a message on each line. A harness that wraps its messages may put lines of its own between them.
fn read_message_lines(path: &Path) -> Result<Result<Value, String>> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    let lines = serde_json::Deserializer::from_str(&without_lone_surrogates(&text))
        .into_iter()
        .collect::<Result<Vec<Value>, _>>();
    Ok(lines
        .map_err(|error| format!("it is not valid JSON: {error}"))
        .map(|mut lines| {
            let is_wrapped = |line: &Value| line["message"]["role"].is_string();
            if lines.iter().any(is_wrapped) {
                lines.retain(is_wrapped);
            }
            lines.into()
        }))
}

fn read_inspect(path: &Path, visit: &mut Visit) -> Result<()> {
    let mut log = Log::open(path)?;
    for place in 0..log.sample_count() {
        let read = log
            .sample::<Sample>(place)
            .map_err(|error| format!("{error:#}"));
        let mut columns =
            Map::from_iter(["model", "task"].map(|name| (name.to_owned(), log.eval[name].clone())));
        let messages = read.and_then(|mut sample| {
            let (id, epoch) = (
                cell_text(&sample.id).into_owned(),
                sample.epoch.as_u64().unwrap_or(1),
            );
            // The epochs of one sample are one sampling unit.
            columns.insert(
                "group".into(),
                format!("{}/{id}", cell_text(&log.eval["task"])).into(),
            );
            columns.extend(sample.metadata.as_object().cloned().unwrap_or_default());
            columns.insert(
                "id".into(),
                if epoch > 1 {
                    format!("{id}/{epoch}")
                } else {
                    id
                }
                .into(),
            );
            columns.insert("epoch".into(), epoch.into());
            sample.attach()?;
            Ok(sample.into_log().into())
        });
        visit((scalars(columns), messages))?;
    }
    Ok(())
}

/// The short cells, with those of a `metadata` object among them.
fn scalars(mut columns: Map<String, Value>) -> Map<String, Value> {
    if let Some(Value::Object(inner)) = columns.shift_remove("metadata").map(nested) {
        for (name, value) in inner {
            columns.entry(name).or_insert(value);
        }
    }
    let is_kept = |(name, value): &(String, Value)| {
        !(value.is_array() || value.is_object() || value.is_null())
            && (name == "problem" || cell_text(value).len() <= MAX_COLUMN_BYTES)
    };
    columns.into_iter().filter(is_kept).collect()
}

fn with_columns(item: Item, mut columns: Map<String, Value>, file: &str) -> Item {
    let mut take = |name: &str| {
        columns
            .shift_remove(name)
            .map(|value| cell_text(&value).into_owned())
    };
    let mut item = Item {
        id: take("id").map(plain_id).unwrap_or_default(),
        kind: take("type")
            .map(|kind| type_name(&kind))
            .filter(|kind| !kind.is_empty())
            .unwrap_or(item.kind),
        domain: take("domain")
            .map(|domain| domain_name(&domain))
            .filter(|domain| !domain.is_empty()),
        scenario: take("scenario"),
        ..item
    };
    // An extra column with the name of one of the item's own could not be told from it in the store.
    static OWN: LazyLock<Map<String, Value>> =
        LazyLock::new(|| crate::domain::identity::fields(&Item::default()));
    columns
        .entry("file")
        .or_insert(excerpt(file, MAX_COLUMN_BYTES).into());
    item.extra = columns
        .into_iter()
        .filter(|(name, _)| !OWN.contains_key(name))
        .collect();
    item
}
