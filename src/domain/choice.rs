//! Which option an answer names. An unclear answer names none.

use std::sync::LazyLock;

use regex::Regex;

use super::text::{pattern, squashed};

/// `Answer:`, `Final answer -` or `the answer is`, and what follows on that line or the next.
const LABEL: &str =
    r"(?im)(?:(?-u:\b)answer\s*(?:[:：=–—-]|is(?-u:\b)\s*:?)|答案\s*[:：是]+)\s*(.*)$";
/// A letter that stands by itself, and what follows it.
const LETTER: &str = r"(?is)^(?:(?:option|choice|letter)\s+)?[(\[{<（【]?\s*([a-z])(?:\s*[)\]}>）】.。:,!–—-]+|\s+|$)\s*(.*)$";
const MARKUP: &str =
    r#"\\(?:boxed|text(?:bf)?|mathrm|mathbf)|\\[()\[\]]|</?(?:b|strong|em|i)>|[*_`$#"“”{}]"#;
/// Words after a letter that offer a second one, or take it back.
const DOUBT: &str = r"(?x)
      ^ [(\[]? (?i: or|and|not|no|/|&|maybe|perhaps|possibly )? \s* [(\[]? [A-Za-z] \s* (?: [)\].,/] | $ )
    | (?i: (?-u:\b) or | / ) \s* (?i: (?:maybe|perhaps|possibly) \s+ )? [(\[]? [A-Z] (?-u:\b)
    | ^ \? | (?i: ^ is \s+ (?:wrong|incorrect|not) (?-u:\b) )";

/// The place among `choices` of the one that `answer` ends on.
pub fn read(answer: &str, choices: &[String]) -> Option<u8> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| [MARKUP, LABEL].map(pattern));
    let [markup, label] = &*PATTERNS;
    let plain = markup.replace_all(answer, "");
    match label.captures_iter(&plain).last() {
        Some(found) => named(found[1].trim(), choices, true),
        None => {
            let mut lines = plain.lines().map(str::trim).filter(|line| !line.is_empty());
            let last = lines.next_back()?;
            // The last of a list of the options is no choice among them.
            let is_list = lines.any(|line| named(line, choices, false).is_some());
            named(last, choices, false).filter(|_| !is_list)
        }
    }
}

/// Without a label before it, `text` must be a letter, an option's words or both, and no more.
fn named(text: &str, choices: &[String], is_labelled: bool) -> Option<u8> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| [LETTER, DOUBT].map(pattern));
    let [letter, doubt] = &*PATTERNS;
    let worded = |text: &str| {
        // Case and punctuation count only where they tell options apart, as in -5 and 5.
        let only = |is_same: &dyn Fn(&str) -> bool| {
            let mut places = (0..).zip(choices).filter(|(_, choice)| is_same(choice));
            places
                .next()
                .filter(|_| places.next().is_none())
                .map(|(place, _): (u8, _)| place)
        };
        only(&|choice| choice == text.trim_end_matches('.')).or_else(|| {
            only(&|choice| !squashed(text).is_empty() && squashed(choice) == squashed(text))
        })
    };
    let Some(found) = letter.captures(text) else {
        return worded(text);
    };
    let (place, rest) = (
        found[1].as_bytes()[0]
            .to_ascii_lowercase()
            .wrapping_sub(b'a'),
        &found[2],
    );
    let is_option = usize::from(place) < choices.len();
    if !rest.contains(|c: char| c.is_alphanumeric() || c == '?') {
        return is_option.then_some(place);
    }
    if let Some(other) = worded(rest).filter(|_| worded(text).is_none()) {
        return (other == place).then_some(place);
    }
    // "A" and "I" also begin sentences.
    let is_a_word = matches!(place, 0 | 8)
        && text
            .get(1..)
            .is_some_and(|after| after.trim_start() == rest)
        && rest.starts_with(char::is_alphanumeric);
    let is_clear = is_labelled && is_option && !is_a_word && !doubt.is_match(rest);
    worded(text).or(is_clear.then_some(place))
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn answers_are_read_as_models_write_them_and_never_guessed() {
        let choices = ["A loan", "Normandy", "Brittany"].map(String::from);
        let clear = [
            "Answer: B",
            "answer: b",
            "**Answer: B**",
            "**Answer:** B.",
            "**Answer**: (b)",
            "Answer: [B]",
            "ANSWER - B",
            "Not A.\n\nFinal answer: **B**",
            "Answer:\nB",
            "The answer is B.",
            "The answer is: option B",
            "B",
            "(b).",
            "Answer: B) Normandy",
            "Answer: B. Normandy, on the coast",
            "Answer: Normandy",
            "Answer: B (Normandy)",
            "Answer: $\\boxed{B}$",
            "Answer: \\(\\text{B}\\)",
            "### Answer: `B`",
            "答案：B",
            "Think.\n\nB. Normandy",
            "Answer: A\nNo, wait.\nAnswer: B",
            "Answer: B\n\nI hope that helps!",
            "Answer: \"B\"\r\n",
        ];
        for answer in clear {
            assert_eq!(read(answer, &choices), Some(1), "{answer}");
        }
        for answer in [
            "Answer: A",
            "Answer: a.",
            "Answer: A loan",
            "Answer: A (a loan)",
            "Answer: A - it is lent",
        ] {
            assert_eq!(read(answer, &choices), Some(0), "{answer}");
        }
        let unclear = [
            "",
            "Answer:",
            "Answer: D",
            "Answer: A or B",
            "Answer: B/C",
            "Answer: B, C",
            "Answer: B and C",
            "Answer: not B",
            "Answer: B?",
            "Answer: B) Brittany",
            "Answer: a good question",
            "Answer: I cannot say",
            "A fine place.",
            "The answer is a matter of taste.",
            "Answer: (B) or maybe (C)",
            "A. A loan\nB. Normandy\nC. Brittany",
            "Both B and C have their points.",
            "Answer: Bordeaux",
            "Answer: B. Normandy or C. Brittany",
            "Answer: é",
        ];
        for answer in unclear {
            assert_eq!(read(answer, &choices), None, "{answer}");
        }
        assert_eq!(read("Answer: -5", &["5", "-5"].map(String::from)), Some(1));
    }
}
