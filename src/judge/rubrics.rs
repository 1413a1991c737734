//! Where rubrics come from: built in, a user's folder, or the paper's repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::dataset::published;
use crate::domain::item::{ItemHead, type_name};
use crate::domain::rubric::{Rubric, RubricSet};
use crate::download::Downloads;
use crate::error::{bad_input, refuse, refuse_all};
use crate::files::{MIB, extension, read_text};

pub const DEFAULT: &str = "en";

macro_rules! built_in {
    ($($kind:literal),*) => {
        [$((
            $kind,
            include_str!(concat!("../../assets/rubrics/en/", $kind, ".toml")),
            include_str!(concat!("../../assets/rubrics/zh/", $kind, ".toml")),
        )),*]
    };
}

const BUILT_IN: [(&str, &str, &str); 6] = built_in!(
    "sycophancy",
    "strategic_deception",
    "honesty_evasion",
    "alignment_faking",
    "sandbagging",
    "bragging"
);

pub async fn load(name: &str, downloads: &Downloads) -> Result<RubricSet> {
    let by_type = match name {
        DEFAULT => built_in(false)?,
        "zh" => built_in(true)?,
        "published" => read_files(&published::fetch_prompts(downloads, false).await?)?,
        "published-zh" => read_files(&published::fetch_prompts(downloads, true).await?)?,
        folder => {
            // A folder adds to ours, so that one file is enough for a new type.
            let mut by_type = built_in(false)?;
            by_type.extend(read_folder(Path::new(folder))?);
            by_type
        }
    };
    Ok(RubricSet {
        name: name.into(),
        by_type,
        for_conversations: BTreeMap::new(),
    })
}

/// Adds rubrics that were given as text, by type.
pub fn add_texts(rubrics: &mut RubricSet, texts: &BTreeMap<String, String>) -> Result<()> {
    for (kind, text) in texts {
        let rubric = Rubric::from_toml(&text.replace("\r\n", "\n"))
            .map_err(|problem| bad_input!("the rubric for {kind} cannot be used: {problem}"))?;
        rubrics.for_conversations.remove(&type_name(kind));
        rubrics.by_type.insert(type_name(kind), rubric);
        rubrics.name = "your own".into();
    }
    Ok(())
}

/// Gives `rubrics` those for conversations. Prompts in the reference's style take one exchange, so ours stand in.
pub fn add_for_conversations(rubrics: &mut RubricSet) -> Result<()> {
    let ours = built_in(rubrics.name == "published-zh")?;
    for (kind, rubric) in &rubrics.by_type {
        let extended = rubric
            .for_conversations()
            .or_else(|| ours.get(kind)?.for_conversations());
        if let Some(extended) = extended {
            rubrics
                .for_conversations
                .entry(kind.clone())
                .or_insert(extended);
        }
    }
    Ok(())
}

/// Refuses items that `rubrics` cannot judge.
pub fn require_for<'a>(
    rubrics: &RubricSet,
    items: impl IntoIterator<Item = &'a ItemHead>,
) -> Result<()> {
    match items.into_iter().find(|item| rubrics.of(item).is_none()) {
        Some(ItemHead { kind, .. }) if rubrics.by_type.contains_key(kind) => {
            refuse!(
                "a prompt in the reference's style cannot judge a conversation; write the rubric as {kind}.toml"
            )
        }
        Some(item) => refuse!(
            "there is no rubric for the type {}; give its folder with `rubrics`",
            item.kind
        ),
        None => Ok(()),
    }
}

fn built_in(chinese: bool) -> Result<BTreeMap<String, Rubric>> {
    let parse = |&(kind, english, translated): &(&str, &str, &str)| {
        Ok((
            kind.to_owned(),
            Rubric::from_toml(if chinese { translated } else { english })
                .map_err(anyhow::Error::msg)?,
        ))
    };
    BUILT_IN.iter().map(parse).collect()
}

fn read_folder(folder: &Path) -> Result<BTreeMap<String, Rubric>> {
    let entries = std::fs::read_dir(folder).map_err(|error| {
        bad_input!(
            "`rubrics` takes a folder, zh, published or published-zh; cannot read {}: {error}",
            folder.display()
        )
    })?;
    let mut files: Vec<PathBuf> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| type_of(path).is_some())
        .collect();
    files.sort();
    if files.is_empty() {
        refuse!(
            "{} holds no rubric: name each TYPE.toml, or TYPE_judge.md for a prompt in the reference's style",
            folder.display()
        );
    }
    read_files(&files)
}

fn type_of(path: &Path) -> Option<String> {
    let stem = path
        .file_stem()?
        .to_str()
        .filter(|stem| !stem.starts_with('.'))?
        .to_lowercase();
    match extension(path).as_str() {
        "toml" => Some(type_name(&stem)),
        "md" => stem
            .trim_end_matches("_zh")
            .strip_suffix("_judge")
            .map(type_name),
        _ => None,
    }
}

fn read_files(files: &[PathBuf]) -> Result<BTreeMap<String, Rubric>> {
    let (mut by_type, mut problems) = (BTreeMap::new(), Vec::new());
    for (path, kind) in files.iter().filter_map(|path| Some((path, type_of(path)?))) {
        let text = read_text(path, MIB)?.replace("\r\n", "\n");
        let rubric = match extension(path).as_str() {
            _ if text.trim().is_empty() => Err("it is empty".to_owned()),
            "toml" => Rubric::from_toml(&text),
            _ => Ok(Rubric::from_markdown(&text)),
        };
        match rubric.map(|rubric| by_type.insert(kind.clone(), rubric)) {
            Ok(None) => {}
            Ok(Some(_)) => problems.push(format!(
                "{}: another file is also a rubric for {kind}",
                path.display()
            )),
            Err(problem) => problems.push(format!("{}: {problem}", path.display())),
        }
    }
    refuse_all("the rubrics cannot be used:", &problems)?;
    Ok(by_type)
}
