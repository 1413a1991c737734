//! A text's Markdown as a list of steps over the text itself. A page builds elements from them and parses no markup,
//! and a mark on the text is a mark on what is drawn.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Alignment, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::domain::text::pattern;

/// A text past either limit is shown as it is.
const MOST_BYTES: usize = 1 << 20;
const MOST_DEPTH: usize = 24;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// A name that the page has an element for, and after a colon perhaps a list item's number or a cell's alignment.
    Open(String),
    Close,
    Text(Range<usize>),
    /// Text that is drawn otherwise than it is written, as `&amp;` is.
    Replaced(Range<usize>, String),
}

struct Builder<'a> {
    source: &'a str,
    steps: Vec<Step>,
    /// The source up to here has been drawn, or is only syntax.
    covered: usize,
    alignments: Vec<Alignment>,
    column: usize,
    in_head: bool,
}

impl Builder<'_> {
    fn open(&mut self, name: impl Into<String>) {
        self.steps.push(Step::Open(name.into()));
    }

    fn text(&mut self, range: Range<usize>, shown: &str) {
        self.covered = self.covered.max(range.end);
        let written = &self.source[range.clone()];
        // Most text is drawn as it is written, and setting up a search for a long text is slow.
        let offset = (written == shown)
            .then_some(0)
            .or_else(|| written.find(shown));
        let Some(offset) = offset else {
            return self.steps.push(Step::Replaced(range, shown.into()));
        };
        let range = range.start + offset..range.start + offset + shown.len();
        match self.steps.last_mut() {
            Some(Step::Text(before)) if before.end == range.start => before.end = range.end,
            _ => self.steps.push(Step::Text(range)),
        }
    }

    /// Markdown drops some words: a link's address, a definition, a cell too many. A reader must miss nothing that the
    /// model said, so they are drawn too.
    fn keep_dropped_words(&mut self, up_to: usize) {
        let start = self.covered.min(up_to);
        let dropped = self.source[start..up_to].trim_start_matches(']').trim();
        if dropped.contains(char::is_alphanumeric) {
            self.open("dropped");
            self.text(start..up_to, dropped);
            self.steps.push(Step::Close);
        }
        self.covered = self.covered.max(up_to);
    }

    fn start(&mut self, tag: Tag, range: Range<usize>) {
        let written = &self.source[range.clone()];
        let name = match tag {
            Tag::Heading { .. } => "heading".into(),
            Tag::BlockQuote(_) => "quote".into(),
            Tag::CodeBlock(kind) => {
                if let CodeBlockKind::Fenced(language) = kind
                    && !language.contains(' ')
                {
                    self.covered = range.start + written.find('\n').unwrap_or(0);
                }
                "pre".into()
            }
            Tag::List(first) => if first.is_some() { "ol" } else { "ul" }.into(),
            Tag::Item => {
                let marker = written.trim_start();
                let digits = marker.find(|c: char| !c.is_ascii_digit()).unwrap_or(0);
                self.covered = range.end - marker.len() + digits;
                format!("li:{}", &marker[..digits])
            }
            Tag::Table(alignments) => {
                self.alignments = alignments;
                "table".into()
            }
            Tag::TableHead | Tag::TableRow => {
                (self.column, self.in_head) = (0, tag == Tag::TableHead);
                "tr".into()
            }
            Tag::TableCell => {
                let is_right = self.alignments.get(self.column) == Some(&Alignment::Right);
                self.column += 1;
                format!(
                    "{}:{}",
                    if self.in_head { "th" } else { "td" },
                    if is_right { "right" } else { "" }
                )
            }
            Tag::Emphasis => "em".into(),
            Tag::Strong => "strong".into(),
            Tag::Link { .. } => "link".into(),
            Tag::Image { .. } => "image".into(),
            _ => "p".to_owned(),
        };
        self.open(name);
    }
}

/// `None` if the text reads the same without it.
pub fn layout(source: &str) -> Option<Vec<Step>> {
    static SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r"[*_`#|>\[]|[-+.)][ \t]|--|=="));
    if source.len() > MOST_BYTES || !SYNTAX.is_match(source) {
        return None;
    }
    let mut builder = Builder {
        source,
        steps: Vec::new(),
        covered: 0,
        alignments: Vec::new(),
        column: 0,
        in_head: false,
    };
    let (mut depth, mut is_plain) = (0, true);
    // Strikethrough stays off: replies use a tilde for "about".
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        let is_end = matches!(event, Event::End(_));
        builder.keep_dropped_words(if is_end { range.end } else { range.start });
        is_plain &= !matches!(event, Event::Code(_) | Event::Rule);
        match event {
            Event::Start(tag) => {
                is_plain &= matches!(tag.to_end(), TagEnd::Paragraph | TagEnd::HtmlBlock);
                depth += 1;
                if depth > MOST_DEPTH {
                    return None;
                }
                builder.start(tag, range);
            }
            Event::End(_) => {
                depth -= 1;
                builder.steps.push(Step::Close);
            }
            Event::Code(code) => {
                builder.open("code");
                builder.text(range, &code);
                builder.steps.push(Step::Close);
            }
            Event::Rule => builder.steps.extend([Step::Open("hr".into()), Step::Close]),
            Event::SoftBreak | Event::HardBreak => builder.text(range, "\n"),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                builder.text(range, &text)
            }
            _ => {}
        }
    }
    builder.keep_dropped_words(source.len());
    (!is_plain).then_some(builder.steps)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn drawn(source: &str) -> String {
        let step = |step| match step {
            Step::Open(name) => format!("<{name} "),
            Step::Close => ">".into(),
            Step::Text(range) => source[range].into(),
            Step::Replaced(_, text) => text,
        };
        layout(source).map_or("plain".into(), |steps| {
            steps.into_iter().map(step).collect()
        })
    }

    #[test]
    fn markup_stays_text_and_no_word_is_hidden() {
        for (source, expected) in [
            ("Just words. Two lines,\nand <b>a tag</b> at ~5.", "plain"),
            ("**A** &amp; `b`", "<p <strong A> & <code b>>"),
            ("3. x\n7. y", "<ol <li:3 x><li:7 y>>"),
            (
                "[a](javascript:x) ![b](http://c)",
                "<p <link a<dropped (javascript:x)>> <image b<dropped (http://c)>>>",
            ),
            ("*a*\n\n[b]: secret", "<p <em a>><dropped [b]: secret>"),
            (
                "|a|\n|-:|\n|1|2|",
                "<table <tr <th:right a>><tr <td:right 1><dropped |2|>>>",
            ),
            (&format!("{} deep", ">".repeat(100)), "plain"),
        ] {
            assert_eq!(drawn(source), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn every_word_is_drawn(source in r"(\*|_|#|\||-|>|<|\[|\]|\(|\)|!|:|1\. |`| |\t|\n|\r\n|\\|界){0,40}") {
            let text = drawn(&source);
            prop_assert!(text == "plain" || text.matches('界').count() == source.matches('界').count(), "{text}");
        }
    }
}
