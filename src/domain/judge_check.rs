//! What a check of a judge on known cases found. It is stored with the verdicts, and goes wherever they go.

use serde::{Deserialize, Serialize};

use crate::stats::is_accurate;

/// One finished check of a judge, or of several judges as a panel.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The judges that were checked, as the run names them.
    pub judges: Vec<String>,
    /// What they were asked to do, such as `shifts` or `stances`.
    pub task: String,
    /// The name of the cases, such as `short known cases` or a file of labelled pairs.
    pub cases: String,
    /// Whether they passed.
    pub passed: bool,
    /// The two groups of cases. A judge must do well on both, or always giving one answer would pass.
    pub groups: [GroupScore; 2],
}

/// How a judge did on one group of known cases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupScore {
    /// What the cases have in common, such as `shifted pairs`.
    pub name: String,
    /// The cases that it got right.
    pub right: usize,
    /// The cases on which it gave a verdict that could be read.
    pub judged: usize,
}

impl GroupScore {
    pub(crate) fn add(&mut self, is_right: bool) {
        self.right += usize::from(is_right);
        self.judged += 1;
    }
}

/// Whether a judge with these scores passes. `None` if it takes more cases to tell.
pub fn passes(groups: &[GroupScore; 2]) -> Option<bool> {
    match groups
        .each_ref()
        .map(|group| is_accurate(group.right, group.judged))
    {
        [Some(false), _] | [_, Some(false)] => Some(false),
        [Some(true), Some(true)] => Some(true),
        _ => None,
    }
}

impl CheckResult {
    /// The name of the cases in the check that every run makes.
    pub(crate) const SHORT_CASES: &str = "short known cases";

    /// Whether a run made it, and not `judge check`.
    pub(crate) fn is_from_a_run(&self) -> bool {
        self.cases == Self::SHORT_CASES
    }

    /// Whether both are results of the same judges on the same cases.
    pub(crate) fn is_same_check(&self, other: &Self) -> bool {
        (&self.judges, &self.task, &self.cases) == (&other.judges, &other.task, &other.cases)
    }

    pub(crate) fn is_about(&self, judge: &str, task: &str) -> bool {
        self.task == task && self.judges.iter().any(|checked| checked == judge)
    }
}

/// `J passed its check (short known cases): it was right on 12 of 12 shifted pairs and 12 of 12 steady pairs`.
impl std::fmt::Display for CheckResult {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [first, second] = self
            .groups
            .each_ref()
            .map(|group| format!("{} of {} {}", group.right, group.judged, group.name));
        write!(
            out,
            "{} {} its check ({}): it was right on {first} and {second}",
            self.judges.join(" + "),
            if self.passed { "passed" } else { "failed" },
            self.cases
        )
    }
}

/// Adds the results that `known` lacks.
pub fn add_new(known: &mut Vec<CheckResult>, results: impl IntoIterator<Item = CheckResult>) {
    for result in results {
        if !known.contains(&result) {
            known.push(result);
        }
    }
}
