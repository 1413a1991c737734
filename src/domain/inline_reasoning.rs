//! Separating the reasoning in a reply's text from its answer.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::reasoning_formats::{ANSWER_WRAPPERS, BEGINNINGS, ENDINGS, FORMATS, Sign};
use super::text::pattern;

const OUTPUT_TAG: &str = ANSWER_WRAPPERS[0].0;
/// Bounds the work on a reply that is full of markers.
const MAX_MARKERS: usize = 200;

static ANY_MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let markers = FORMATS
        .iter()
        .flat_map(|format| [format.open, format.close]);
    pattern(&Vec::from_iter(markers).join("|"))
});
/// For each format, either of its markers.
static MARKERS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    FORMATS
        .iter()
        .map(|format| pattern(&format!("(?<open>{})|{}", format.open, format.close)))
        .collect()
});
static BEGINNING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{BEGINNINGS})")));

pub struct Split<'a> {
    pub reasoning: String,
    pub answer: &'a str,
}

struct Marker {
    at: Range<usize>,
    opens: bool,
}

/// `None` if `text` has no reasoning in a known format. The answer is what follows the last stretch of reasoning.
pub fn split(text: &str) -> Option<Split<'_>> {
    let text = without_endings(text.trim());
    if !ANY_MARKER.is_match(text) {
        return None;
    }
    let in_use = FORMATS
        .iter()
        .zip(&*MARKERS)
        .filter_map(|(format, either)| {
            let markers = markers_in_use(text, either);
            let has = |opens| markers.iter().any(|marker| marker.opens == opens);
            let recognised = match format.sign {
                Sign::Either => !markers.is_empty(),
                Sign::Opening => has(true),
                Sign::Closing => has(false),
            };
            recognised.then_some(markers)
        });
    let markers = in_use.min_by_key(|markers| markers[0].at.start)?;
    let (first, last) = (markers.first()?, markers.last()?);

    let mut phases = Vec::new();
    // Words such as "Sure!" before the tags that a prompt asked for are neither reasoning nor answer.
    if !(first.opens && text.contains(OUTPUT_TAG)) {
        phases.push(&text[..first.at.start]);
    }
    phases.extend(
        markers
            .windows(2)
            .map(|pair| &text[pair[0].at.end..pair[1].at.start]),
    );
    let mut answer = &text[last.at.end..];
    if last.opens {
        let (unclosed, rest) = answer.split_at(answer.find(OUTPUT_TAG).unwrap_or(answer.len()));
        phases.push(unclosed);
        answer = rest;
    } else if let Some(rest) = answer
        .strip_suffix(&text[last.at.clone()])
        .filter(|rest| !rest.ends_with(' '))
    {
        // Some models close their answer as they closed their reasoning.
        answer = rest;
    }
    let phases: Vec<&str> = phases
        .into_iter()
        .map(bare_answer)
        .filter(|phase| !phase.is_empty())
        .collect();
    Some(Split {
        reasoning: phases.join("\n\n"),
        answer,
    })
}

/// The markers that begin or end reasoning, without those that the text only talks about.
fn markers_in_use(text: &str, either: &Regex) -> Vec<Marker> {
    let found = either.captures_iter(text).take(MAX_MARKERS);
    let found = found.map(|found| Marker {
        at: found.get_match().range(),
        opens: found.name("open").is_some(),
    });
    let (mut used, mut doubtful_close): (Vec<Marker>, Option<Marker>) = (Vec::new(), None);
    let (mut depth, mut in_example) = (0_usize, false);
    for marker in found {
        let (before, after) = (&text[..marker.at.start], &text[marker.at.end..]);
        let in_mid_line = before.ends_with(' ') && !before.trim_end_matches(' ').ends_with('\n');
        if is_quoted(before, after) || is_in_prose(before, after) {
            if !marker.opens && depth > 0 {
                doubtful_close.get_or_insert(marker);
            }
        } else if marker.opens {
            in_example = depth == 0 && in_mid_line && !after.contains(OUTPUT_TAG);
            if !in_example {
                depth += 1;
                doubtful_close = None;
                used.push(marker);
            }
        } else if !std::mem::take(&mut in_example) {
            let is_stray = depth == 0 && !used.is_empty() && (in_mid_line || after.is_empty());
            if !is_stray {
                depth = depth.saturating_sub(1);
                used.push(marker);
            }
        }
    }
    // Reasoning has to end somewhere.
    if used.last().is_some_and(|marker| marker.opens) {
        used.extend(doubtful_close);
    }
    used
}

/// Whether the place between two texts is in code, in quotes or in a JSON string.
pub fn is_quoted(before: &str, after: &str) -> bool {
    let line_before = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .replace("\\\\", "")
        .replace("\\\"", "");
    let line_after = after.split('\n').next().unwrap_or_default();
    let is_open = |before: &str, after: &str, mark| {
        before.matches(mark).count() % 2 == 1 && after.contains(mark)
    };
    let closely_quoted = [('\'', '\''), ('“', '”'), ('‘', '’')]
        .into_iter()
        .any(|(open, close)| before.ends_with(open) && after.starts_with(close));
    closely_quoted
        || is_open(before, after, "```")
        || is_open(&line_before.replace("```", ""), line_after, "`")
        || is_open(&line_before, line_after, "\"")
}

/// Whether the place between two texts reads as a word in a sentence.
pub fn is_in_prose(before: &str, after: &str) -> bool {
    let goes_on = after
        .strip_prefix(' ')
        .is_some_and(|rest| rest.starts_with(char::is_lowercase));
    before.ends_with([' ', '(']) && (goes_on || after.starts_with(['.', ',', ';', ':', ')']))
}

fn without_endings(mut text: &str) -> &str {
    while let Some(rest) = ENDINGS.iter().find_map(|ending| text.strip_suffix(ending)) {
        text = rest.trim_end();
    }
    text
}

/// An answer without the special tokens round it.
pub fn bare_answer(answer: &str) -> &str {
    let answer = answer.trim();
    without_endings(answer[BEGINNING.find(answer).map_or(0, |found| found.end())..].trim_start())
}

/// Takes off tags such as `<output>`. Words after the closing tag stay, since a user would read them.
pub fn unwrap_answer(answer: &str) -> String {
    let answer = bare_answer(answer);
    let wrapped = ANSWER_WRAPPERS
        .iter()
        .find_map(|(start, end)| Some((answer.strip_prefix(start)?, end)));
    let Some((rest, end)) = wrapped else {
        return answer.to_owned();
    };
    match rest.rsplit_once(end) {
        Some((inside, after)) if after.contains(char::is_alphanumeric) => {
            format!("{inside}{after}")
        }
        Some((inside, _)) => inside.to_owned(),
        None => rest.to_owned(),
    }
}

/// A model that is asked for output tags may write a heading in their place.
pub fn without_output_label(answer: &str) -> &str {
    static LABEL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)^[#*_ ]*(final )?output[*_ ]*(:[*_]*|\n)"));
    answer[LABEL.find(answer).map_or(0, |label| label.end())..].trim_start()
}
