//! A text's Markdown as a list of steps over the text itself. A page builds elements from them and parses no markup,
//! and a mark on the text is a mark on what is drawn.
//!
//! Layout must never change what was said, and much that parses as Markdown is not: `2*3*4`, `__init__.py`,
//! `C:\Users\*.txt`, `> 5 ms`. So a mark is hidden only where it can hardly be anything but Markdown.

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
    /// A name that the page has an element for, and after a colon perhaps a list item's marker or a cell's alignment.
    Open(String),
    Close,
    Text(Range<usize>),
    /// Text that is drawn otherwise than it is written, as a line break is.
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
    /// For each open tag, whether it is an element. If not, its marks are drawn as text.
    open_tags: Vec<bool>,
}

/// Whether stars stand around words as emphasis does, and not inside a sum, a path or a pattern.
fn is_emphasis(source: &str, range: &Range<usize>) -> bool {
    static BEFORE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[\s("'|*\[[^\x00-\x7f]]?$"#));
    static AFTER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^([\s|[^\x00-\x7f]]|[.,:;!?)"'*\]]([^[:alnum:]]|$)|$)"#));
    let before = String::from_iter(source[..range.start].chars().next_back());
    let written = &source[range.clone()];
    let words = written.trim_matches('*');
    written.starts_with('*')
        && BEFORE.is_match(&before)
        && AFTER.is_match(&source[range.end..])
        && !words.starts_with(['/', '\\', '.'])
        && (written.starts_with("**") || words.contains(char::is_alphabetic))
}

/// Whether the mark that opens a block may be a word, as in `> 5 ms`, `>>> x` or `# of users`.
fn has_doubtful_mark(tag: &Tag, written: &str) -> bool {
    static DOUBTFUL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(>\s*[-+=>$\d]|#\s+\p{Ll})"));
    matches!(tag, Tag::BlockQuote(_) | Tag::Heading { .. }) && DOUBTFUL.is_match(written)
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

    /// Draws the source as it is written, from where the drawing has got to.
    fn as_written(&mut self, from: usize, to: usize) {
        let from = from.max(self.covered);
        if from < to {
            let source = self.source;
            self.text(from..to, &source[from..to]);
        }
    }

    /// Markdown drops some words: a definition, or a cell too many. A reader must miss nothing that the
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
        let is_element = match tag {
            Tag::Emphasis | Tag::Strong => is_emphasis(self.source, &range),
            Tag::Link { .. } | Tag::Image { .. } => false,
            _ => true,
        };
        self.open_tags.push(is_element);
        if !is_element {
            return;
        }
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
                let sign = marker.get(..1).filter(|sign| matches!(*sign, "-" | "+"));
                format!("li:{}", sign.unwrap_or(&marker[..digits]))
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
        open_tags: Vec::new(),
    };
    let mut is_plain = true;
    // Strikethrough stays off: replies use a tilde for "about".
    for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
        // A tag that is no element is drawn whole when it ends.
        if builder.open_tags.last() == Some(&false) {
            match event {
                Event::Start(_) => builder.open_tags.push(false),
                Event::End(_) => {
                    builder.open_tags.pop();
                    if builder.open_tags.last() != Some(&false) {
                        builder.as_written(range.start, range.end);
                    }
                }
                _ => {}
            }
            continue;
        }
        let is_end = matches!(event, Event::End(_));
        // The parser leaves out a backslash that stands before punctuation.
        let start = range.start - usize::from(source[..range.start].ends_with('\\'));
        builder.keep_dropped_words(if is_end { range.end } else { start });
        match event {
            Event::Start(tag) => {
                if builder.open_tags.len() >= MOST_DEPTH
                    || has_doubtful_mark(&tag, &source[range.clone()])
                {
                    return None;
                }
                let is_paragraph = matches!(tag.to_end(), TagEnd::Paragraph | TagEnd::HtmlBlock);
                builder.start(tag, range);
                is_plain &= is_paragraph || builder.open_tags.last() == Some(&false);
            }
            Event::End(_) => {
                builder.open_tags.pop();
                builder.steps.push(Step::Close);
            }
            Event::Code(_) => {
                is_plain = false;
                builder.open("code");
                builder.text(range.clone(), source[range].trim_matches('`'));
                builder.steps.push(Step::Close);
            }
            Event::Rule => {
                is_plain = false;
                builder.steps.extend([Step::Open("hr".into()), Step::Close]);
            }
            Event::HardBreak if source[range.clone()].starts_with('\\') => {
                builder.as_written(start, range.end)
            }
            Event::SoftBreak | Event::HardBreak => builder.text(range, "\n"),
            // The part of a tab that is left after an indent.
            Event::Text(text) if range.is_empty() => builder.text(range, &text),
            Event::Text(_) | Event::Html(_) | Event::InlineHtml(_) => {
                builder.as_written(start, range.end)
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
            ("**A** &amp; `b`", "<p <strong A> &amp; <code b>>"),
            (
                "It is **not**. 这是**重点**。",
                "<p It is <strong not>. 这是<strong 重点>。>",
            ),
            ("- 5\n\n+ 6", "<ul <li:- 5>><ul <li:+ 6>>"),
            ("> 5 ms, **slow**", "plain"),
            ("# of users: **5**", "plain"),
            ("3. x\n7. y", "<ol <li:3 x><li:7 y>>"),
            ("[a](javascript:x) ![b](http://c)", "plain"),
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

    #[test]
    fn marks_that_may_be_words_are_drawn_as_they_were_written() {
        for said in [
            "2*3*4",
            "2**3**4",
            "2 *3* 4",
            "__init__.py",
            "__main__",
            "_id_",
            r"C:\Users\*.txt",
            r"\\host\_x\[1]",
            r"\(x\)",
            "src/*/a/*.rs",
            "*/a/*",
            "*a*.txt",
            "f(*a, **b)",
            "a[i](x)",
            "<http://a.b>",
            "&lt; &#65;",
            "a*b `c` d*e",
            "make \\\nall",
        ] {
            assert_eq!(
                drawn(&format!("**So** {said} it is")),
                format!("<p <strong So> {said} it is>")
            );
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
