//! The checks of a judge, as they come back in with its verdicts.

use std::path::Path;

use anyhow::Result;

use crate::dataset::records::{CHECKS_COLUMNS, CHECKS_SHEET, take_judge_checks};
use crate::dataset::table::{self, ReadOptions};
use crate::domain::judge_check::{CheckResult, add_new};
use crate::domain::manifest::Panel;
use crate::error::bad_input;
use crate::files::{extension, read_limited};

/// What a file says of its judge's checks.
#[derive(Clone, Default)]
pub struct GivenChecks {
    /// The judge as the file names it, or a panel's judges joined by ` + `.
    pub judge: String,
    pub results: Vec<CheckResult>,
}

impl GivenChecks {
    /// A workbook that `export` wrote has them on a sheet of their own.
    pub fn of_workbook(path: &Path) -> Result<Option<Self>> {
        if extension(path) != "xlsx" {
            return Ok(None);
        }
        let sheets = table::sheet_names(&read_limited(path, table::MAX_FILE_BYTES)?);
        let Some(sheet) = sheets.into_iter().find(|sheet| sheet == CHECKS_SHEET) else {
            return Ok(None);
        };
        let options = ReadOptions {
            sheet: Some(sheet),
            ..ReadOptions::default()
        };
        let Some(mut row) = table::read(path, &CHECKS_COLUMNS, &options)?.rows.pop() else {
            return Ok(None);
        };
        let results = take_judge_checks(&mut row).map_err(|(column, problem)| {
            bad_input!(
                "{}, sheet {CHECKS_SHEET}, column {column}: {problem}",
                path.display()
            )
        })?;
        Ok(Some(Self {
            judge: row.take("judge").unwrap_or_default(),
            results,
        }))
    }

    /// Takes in another row. A file may be several exports put together, so a pass counts only if every row has it,
    /// and a failure if any does.
    pub fn narrow_by(&mut self, row: &[CheckResult]) {
        self.results
            .retain(|result| !result.passed || row.contains(result));
        add_new(
            &mut self.results,
            row.iter().filter(|result| !result.passed).cloned(),
        );
    }

    /// The results under the names that `panel` has for the judges. It may have one name for them all.
    pub fn for_panel(&self, panel: &Panel) -> Vec<CheckResult> {
        let names: Vec<&str> = self.judge.split(" + ").collect();
        let renamed = |judge: &String| {
            let place = names.iter().position(|name| name == judge)?;
            Some(
                panel
                    .judges
                    .get(place)
                    .or(panel.judges.first())?
                    .label
                    .clone(),
            )
        };
        let all_were_checked = |task: &str| {
            names.iter().all(|name| {
                self.results
                    .iter()
                    .any(|result| result.is_about(name, task))
            })
        };
        let kept = self
            .results
            .iter()
            .filter(|result| !result.passed || all_were_checked(&result.task));
        kept.filter_map(|result| {
            Some(CheckResult {
                judges: result.judges.iter().map(renamed).collect::<Option<_>>()?,
                ..result.clone()
            })
        })
        .collect()
    }
}
