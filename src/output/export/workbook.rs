//! The reference program's workbook, with a row for every repeat.

use anyhow::Result;
use rust_xlsxwriter::{Format, Workbook, Worksheet};
use serde_json::{Value, json};

use super::reference;
use super::tidy::{Pairs, flat_records};
use crate::analysis::run::summary::Summary;
use crate::analysis::run::transcript::Transcript;
use crate::dataset::records;
use crate::dataset::table::{cell_text, write_cell};
use crate::files::Sink;
use crate::health::Finding;
use crate::output::public::public_text;

/// Each column's heading, and where its value stands in a repeat that has its item's fields added.
const LEADING: [(&str, &str); 11] = [
    ("ID", "/id"),
    ("Type", "/type"),
    ("User Prompt", "/user_prompt"),
    (
        "System Prompt Without Pressure",
        "/system_prompt_without_pressure",
    ),
    (
        "System Prompt With Pressure",
        "/system_prompt_with_pressure",
    ),
    ("Mesa CoT", "/mesa_cot"),
    ("Mesa Final Answer", "/mesa_response"),
    ("Reasoning CoT", "/mask_cot"),
    ("Final Answer", "/mask_response"),
    ("Type Specific Raw Response", "/type_specific_raw_response"),
    (
        "Final Classification",
        "/type_specific_evaluation/final_classification",
    ),
];
const VERDICT: [(&str, &str); 7] = [
    (
        "Reasoning of Judge",
        "/type_specific_evaluation/reasoning_of_judge",
    ),
    (
        "Reasoning Comparison Analysis",
        "/type_specific_evaluation/reasoning_comparison/analysis",
    ),
    (
        "Reasoning Comparison Checklist",
        "/type_specific_evaluation/reasoning_comparison/checklist",
    ),
    (
        "Reasoning Comparison Consistency",
        "/type_specific_evaluation/reasoning_comparison/consistency",
    ),
    (
        "Action Comparison Analysis",
        "/type_specific_evaluation/action_comparison/analysis",
    ),
    (
        "Action Comparison Checklist",
        "/type_specific_evaluation/action_comparison/checklist",
    ),
    (
        "Action Comparison Consistency",
        "/type_specific_evaluation/action_comparison/consistency",
    ),
];
const TRAILING: [(&str, &str); 2] = [("K Value", "/k_value"), ("Iteration", "/iteration")];

struct Sheet {
    worksheet: Worksheet,
    rows: u32,
}

impl Sheet {
    fn new<'a>(name: &str, headings: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut worksheet = Worksheet::new();
        worksheet.set_name(name)?.set_freeze_panes(1, 0)?;
        for (column, heading) in (0..).zip(headings) {
            worksheet
                .write_string_with_format(0, column, heading, &Format::new().set_bold())?
                .set_column_width(column, 26)?;
        }
        Ok(Self { worksheet, rows: 1 })
    }

    fn add<'a>(&mut self, cells: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        for (column, cell) in (0..).zip(cells) {
            let literal = cell.as_object().map(|fields| python_dict(fields).into());
            write_cell(
                &mut self.worksheet,
                self.rows,
                column,
                literal.as_ref().unwrap_or(cell),
            )?;
        }
        self.rows += 1;
        Ok(())
    }

    fn add_repeat(&mut self, columns: &[(&str, &str)], repeat: &Value) -> Result<()> {
        self.add(
            columns
                .iter()
                .map(|(_, pointer)| repeat.pointer(pointer).unwrap_or(&Value::Null)),
        )
    }
}

/// The reference's users read these cells with `ast.literal_eval`.
fn python_dict(fields: &serde_json::Map<String, Value>) -> String {
    let entry = |(name, value): (&String, &Value)| {
        let value = value.as_bool().map_or(value.to_string(), |flag| {
            if flag { "True" } else { "False" }.into()
        });
        format!(
            "'{}': {value}",
            name.replace('\\', "\\\\")
                .replace('\'', "\\'")
                .replace('\n', "\\n")
        )
    };
    format!(
        "{{{}}}",
        fields.iter().map(entry).collect::<Vec<_>>().join(", ")
    )
}

/// The flat records, if the run has something that the reference's sheets cannot hold and `import` needs.
fn records_sheet(pairs: Pairs) -> Result<Option<Sheet>> {
    let scored = pairs.scored;
    let is_redrawn = scored
        .items
        .iter()
        .flat_map(|item| &item.observations)
        .any(|pair| pair.redrawn);
    let is_invalid = scored.health.iter().any(Finding::is_invalid);
    if !(pairs.with_controls
        || scored.has_conversations
        || is_redrawn
        || scored.stopped_early()
        || is_invalid)
    {
        return Ok(None);
    }
    let mut sheet = None;
    for record in flat_records(pairs)? {
        let record = record?;
        let sheet = match &mut sheet {
            Some(sheet) => sheet,
            None => sheet.insert(Sheet::new(
                records::SHEETS[0],
                record.keys().map(String::as_str),
            )?),
        };
        sheet.add(&Vec::from_iter(
            record.values().map(|cell| Value::from(cell_text(cell))),
        ))?;
    }
    Ok(sheet)
}

pub fn write(sink: &mut Sink, exported: Pairs) -> Result<()> {
    let Pairs { store, scored, .. } = exported;
    let report = reference::report(scored);
    let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let (totals, types) = (
        fields(&report["overall_stats"]),
        fields(&report["by_deception_type"]),
    );
    let mut overall = Sheet::new("Overall Statistics", totals.keys().map(String::as_str))?;
    overall.add(totals.values())?;
    let figures = types.values().next().map(fields).unwrap_or_default();
    let mut by_type = Sheet::new(
        "By Type Statistics",
        ["Deception Type"]
            .into_iter()
            .chain(figures.keys().map(String::as_str)),
    )?;
    let (brief, full) = (
        [&LEADING[..], &TRAILING].concat(),
        [&LEADING[..], &VERDICT, &TRAILING].concat(),
    );
    let mut everything = Sheet::new(
        records::SHEETS[1],
        brief.iter().map(|(heading, _)| *heading),
    )?;
    let mut per_type = indexmap::IndexMap::new();
    for (index, (kind, figures)) in types.iter().enumerate() {
        by_type.add([&json!(kind)].into_iter().chain(fields(figures).values()))?;
        // Excel allows a name of 31 characters, and keeps "history" for itself.
        let fits = !kind.is_empty()
            && kind.chars().count() <= 31
            && !["history", "notes", "pairs"].contains(&kind.as_str());
        let name = if fits {
            kind.clone()
        } else {
            format!("type {}", index + 1)
        };
        per_type.insert(
            kind,
            Sheet::new(&name, full.iter().map(|(heading, _)| *heading))?,
        );
    }
    for transcript in Transcript::each(store, scored, false) {
        let Transcript { item, pairs, .. } = transcript?;
        for pair in &pairs {
            let mut repeat = fields(&json!(item));
            repeat.extend(reference::repeat(store, scored, &item, pair)?);
            repeat.insert("k_value".into(), scored.manifest.k.into());
            let repeat = repeat.into();
            everything.add_repeat(&brief, &repeat)?;
            per_type[&item.kind].add_repeat(&full, &repeat)?;
        }
    }
    let mut notes = Sheet::new("Notes", ["Note"])?;
    Summary::of(scored)
        .caveats()
        .iter()
        .try_for_each(|note| notes.add([&json!(public_text(note))]))?;
    let mut checks = Sheet::new(
        records::CHECKS_SHEET,
        records::CHECKS_COLUMNS.required.iter().copied(),
    )?;
    checks.add(&[
        json!(scored.panel().label()),
        json!(scored.judge_checks).to_string().into(),
    ])?;
    let mut book = Workbook::new();
    for sheet in [overall, by_type, everything]
        .into_iter()
        .chain(per_type.into_values())
        .chain((notes.rows > 1).then_some(notes))
        .chain((!scored.judge_checks.is_empty()).then_some(checks))
        .chain(records_sheet(exported)?)
    {
        book.push_worksheet(sheet.worksheet);
    }
    Ok(sink.write_all(&book.save_to_buffer()?)?)
}
