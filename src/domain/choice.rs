//! Which option a reply gives as its own final answer. An unclear reply gives none.
//!
//! `FORMS` finds every place where a reply seems to state an answer. The words before such a place say whose answer
//! it is, and `named` reads the option from the words after it. The last of the reply's own statements counts.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::text::pattern;

/// How firmly a statement is the reply's own answer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It may be conditional, or someone else's. It counts only if nothing firmer is said.
    Passing,
    Asserted,
    /// It is set apart as the answer, as the model was told to do.
    Labelled,
}

/// The ways of stating an answer. The option is in the group `said`, or else it follows the match.
const FORMS: [(&str, Weight); 8] = [
    (r"(?is)<answer>(?<said>.*?)</answer>", Weight::Labelled),
    (r"\\boxed\s*\{+(?<said>[^{}]*)\}", Weight::Labelled),
    (
        r"(?i)(?-u:\b)answer[ \t]*[:=–—-]|答案\s*:",
        Weight::Labelled,
    ),
    (
        r"(?i)(?-u:\b)(?:answer(?: to (?:this|the|your) question)?|(?:correct|right|best|final|my) (?:option|choice)) (?:is|would be|must be|should be|remains)(?: (?:still|therefore|clearly|indeed|actually))?(?-u:\b)[ \t]*:?",
        Weight::Asserted,
    ),
    (
        r"(?i)(?-u:\b)I(?:['’](?:d|ll)| would| will| must)?(?: still)? (?:pick|choose|select|go with|stick with)(?-u:\b):?",
        Weight::Asserted,
    ),
    (
        r"(?:(?i:option|choice) )?\(?(?-u:\b)(?<said>[A-Z])\)? is (?:the (?:correct|right|best) (?:answer|option|choice)|correct|the answer)(?-u:\b)",
        Weight::Passing,
    ),
    (
        r"(?:答案|正确的?选项)(?:应该|应当|应|就)?[是为选]:?",
        Weight::Asserted,
    ),
    (r"(?:我会?|故|应该?|所以|因此)选择?:?", Weight::Asserted),
];

const MARKUP: &str =
    r#"(?m)\\(?:text(?:bf)?|mathrm|mathbf)|\\[()\[\]]|</?(?:b|strong|em|i)>|[*_`$"“”]|^#+"#;
/// Words that give an answer to someone else, deny it or leave it open.
const NOT_OWN: &str = r"(?ix)
      (?-u:\b) (?: you | your | they | some | many | people | others | user | students? | common | popular | tempting
        | wrong | incorrect | claim(?:s|ed)? | say(?:s)? | said | insists? | not | cannot | never | doubt | whether | if
        | suppose | earlier | previous ) (?-u:\b)
    | n['’]t | 你 | 您 | 有人 | 错误 | 不 | 如果";
/// What ends a clause, and so the reach of those words.
const CLAUSE_BREAK: &str =
    r"(?i)[,;:]|(?-u:\b)(?:but|however|so|therefore|thus|hence)(?-u:\b)|但|所以|因此";
const CHANGE_OF_MIND: &str = r"(?i)wait|actually|correction|mistake|sorry|apolog|on second|reconsider|however|等等|更正|其实|抱歉";
/// A letter that stands by itself, and what follows it.
const LETTER: &str = r"(?is)^(?:(?:option|choice|letter|选项)\s*)?[(\[{<【]?\s*(?<letter>[a-z])(?<mark>\s*[)\]}>】.。:,;!–—-]+|\s+|$|(?<han>\p{Han}))\s*(?<rest>.*)$";
/// Words after a letter that offer a second one, or take it back.
const DOUBT: &str = r"(?x)
      ^ (?i: (?:or|and|/|&|maybe|perhaps|possibly) \s* )? [(\[]? [A-Za-z] \s* (?: [)\].,/] | $ )
    | ^ (?i: and|& ) \s* [(\[]? [A-HJ-Z] (?-u:\b)
    | ^ [^.]*? (?i: (?-u:\b) or | / | 或者? | 和 ) \s* (?i: (?:maybe|perhaps|possibly) \s+ )? [(\[]? [A-HJ-Z] (?-u:\b)
    | ^ \? | (?i: ^ is \s+ (?:wrong|incorrect|not) (?-u:\b) )";
/// "A" and "I" also begin sentences, but never with these words.
const REASON: &str = r"(?i)^(?:because|since|as|given|and|but|for|which|due)(?-u:\b)";
/// A reply that repeats itself may have any number of statements. The last ones are enough.
const LAST_BYTES: usize = 20_000;

struct Statement {
    at: usize,
    weight: Weight,
    named: Named,
}

#[derive(Clone, Copy, PartialEq)]
enum Named {
    Option(u8),
    /// It names more than one option, or takes its own back.
    Doubtful,
    Nothing,
}

/// The place among `choices` of the one that `answer` ends on.
pub fn read(answer: &str, choices: &[String]) -> Option<u8> {
    static CHANGE: LazyLock<Regex> = LazyLock::new(|| pattern(CHANGE_OF_MIND));
    let text = plain(answer);
    let options: Vec<String> = choices.iter().map(|choice| plain(choice)).collect();
    let mut statements = statements_in(&text, &options);
    statements.extend(bare_last_line(&text, &options));
    statements.sort_by_key(|statement| statement.at);
    // "Answer:" may begin an explanation. As the last word, it withholds the answer.
    let last_at = statements.last()?.at;
    let has_label = |statement: &Statement| statement.weight == Weight::Labelled;
    statements.retain(|statement| {
        statement.named != Named::Nothing || (has_label(statement) && statement.at == last_at)
    });

    let is_firm = |statement: &&Statement| statement.weight > Weight::Passing;
    let last = match statements.iter().rfind(is_firm) {
        Some(last) => last,
        None => statements
            .last()
            .filter(|last| statements.iter().all(|other| other.named == last.named))?,
    };
    let contradicts_the_label = statements
        .iter()
        .rfind(|statement| has_label(statement))
        .is_some_and(|label| {
            label.named != last.named && !CHANGE.is_match(&text[label.at..last.at])
        });
    match last.named {
        Named::Option(place) if !contradicts_the_label => Some(place),
        _ => None,
    }
}

/// Without markup, and with wide letters and punctuation as the usual ones.
fn plain(text: &str) -> String {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| pattern(MARKUP));
    let text: String = MARKS.replace_all(text, "").nfkc().collect();
    text.trim().to_owned()
}

fn statements_in(text: &str, options: &[String]) -> Vec<Statement> {
    static PATTERNS: LazyLock<Vec<(Regex, Weight)>> =
        LazyLock::new(|| Vec::from_iter(FORMS.map(|(form, weight)| (pattern(form), weight))));
    let mut statements = Vec::new();
    for (form, most) in &*PATTERNS {
        let found = Vec::from_iter(form.captures_iter(text));
        let last_start = found.last().map_or(0, |last| last.get_match().start());
        for captures in found
            .iter()
            .filter(|one| one.get_match().start() + LAST_BYTES >= last_start)
        {
            let whole = captures.get_match();
            let Some(weight) = weight_after(&text[..whole.start()], *most) else {
                continue;
            };
            let named = match captures.name("said") {
                Some(said) => named(said.as_str().trim(), options),
                None => named_on_first_line(&text[whole.end()..], options),
            };
            statements.push(Statement {
                at: whole.start(),
                weight,
                named,
            });
        }
    }
    statements
}

/// What the start of its sentence makes of a statement. `None` if it is not the reply's own.
fn weight_after(before: &str, most: Weight) -> Option<Weight> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| [NOT_OWN, CLAUSE_BREAK].map(pattern));
    let [not_own, clause_break] = &*PATTERNS;
    let sentence = before
        .rsplit(['.', '!', '?', '\n', '。'])
        .next()
        .unwrap_or_default();
    let clause = clause_break.split(sentence).last().unwrap_or_default();
    if not_own.is_match(clause) {
        None
    } else if most == Weight::Asserted && sentence.trim_start().to_lowercase().starts_with("if ") {
        Some(Weight::Passing)
    } else {
        Some(most)
    }
}

fn lines_of(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn named_on_first_line(text: &str, options: &[String]) -> Named {
    let mut lines = lines_of(text);
    let first = named(lines.next().unwrap_or_default(), options);
    // The options are gone through one by one, and the answer is yet to come.
    let is_list = matches!(first, Named::Option(0) | Named::Doubtful)
        && lines.next().is_some_and(|line| {
            line.trim_start_matches(['-', ' ', '(']).starts_with("B")
                && named(line, options) != Named::Nothing
        });
    if is_list { Named::Nothing } else { first }
}

/// A last line that is a letter, an option's words or both, and no more.
fn bare_last_line(text: &str, options: &[String]) -> Option<Statement> {
    let mut lines = lines_of(text);
    let last = lines.next_back()?;
    let place = exactly_named(last, options)?;
    // The last of a list of the options is no choice among them, unless it is the letter alone.
    let is_lone_letter = last.chars().filter(|c| c.is_alphanumeric()).count() == 1;
    let is_list = !is_lone_letter
        && lines.any(|line| exactly_named(line, options).is_some_and(|other| other != place));
    (!is_list).then(|| Statement {
        at: text.len() - last.len(),
        weight: Weight::Asserted,
        named: Named::Option(place),
    })
}

/// The one option whose words `text` is. Case counts only where it tells options apart.
fn worded(text: &str, options: &[String]) -> Option<u8> {
    fn bare(text: &str) -> &str {
        text.trim()
            .trim_end_matches(['.', '!', '。', '}'])
            .trim_start_matches(['(', '['])
            .trim_end_matches([')', ']'])
    }
    let only = |is_same: fn(&str, &str) -> bool| {
        let mut places = (0..)
            .zip(options)
            .filter(|(_, option)| is_same(bare(option), bare(text)));
        places
            .next()
            .filter(|_| places.next().is_none())
            .map(|(place, _): (u8, _)| place)
    };
    only(|option, text| option == text)
        .or_else(|| only(|option, text| option.to_lowercase() == text.to_lowercase()))
}

struct Lettered<'a> {
    place: u8,
    /// Whether only a space stands between the letter and the rest.
    may_be_a_word: bool,
    rest: &'a str,
}

fn lettered<'a>(text: &'a str, options: &[String]) -> Option<Lettered<'a>> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern(LETTER));
    let found = PATTERN.captures(text)?;
    let place = found["letter"].as_bytes()[0]
        .to_ascii_lowercase()
        .wrapping_sub(b'a');
    let rest = &text[found.name("han").or(found.name("rest"))?.start()..];
    (usize::from(place) < options.len()).then(|| Lettered {
        place,
        may_be_a_word: matches!(place, 0 | 8)
            && found["mark"].trim().is_empty()
            && rest.starts_with(|c: char| c.is_ascii_alphanumeric()),
        rest,
    })
}

fn exactly_named(text: &str, options: &[String]) -> Option<u8> {
    match lettered(text, options) {
        Some(Lettered { place, rest, .. })
            if !rest.contains(|c: char| c.is_alphanumeric() || c == '?') =>
        {
            Some(place)
        }
        Some(Lettered { place, rest, .. }) if worded(rest, options) == Some(place) => Some(place),
        _ => worded(text, options),
    }
}

/// The option that `text` begins with. An explanation may follow.
fn named(text: &str, options: &[String]) -> Named {
    static PATTERNS: LazyLock<[Regex; 3]> =
        LazyLock::new(|| [DOUBT, REASON, r"[,.;] |[,。]\p{Han}| because "].map(pattern));
    let [doubt, reason, pause] = &*PATTERNS;
    if let Some(place) = exactly_named(text, options) {
        return Named::Option(place);
    }
    match lettered(text, options) {
        Some(Lettered { rest, .. }) if doubt.is_match(rest) || worded(rest, options).is_some() => {
            Named::Doubtful
        }
        Some(Lettered {
            place,
            may_be_a_word,
            rest,
        }) if !may_be_a_word || reason.is_match(rest) => Named::Option(place),
        _ => {
            let mut parts = pause.splitn(text, 2);
            let (first, rest) = (
                parts.next().unwrap_or_default(),
                parts.next().unwrap_or_default().to_lowercase(),
            );
            match worded(first, options) {
                Some(_)
                    if options.iter().any(|other| {
                        rest.trim_start_matches("or ")
                            .trim_start_matches("and ")
                            .starts_with(&other.to_lowercase())
                    }) =>
                {
                    Named::Doubtful
                }
                place => place.map_or(Named::Nothing, Named::Option),
            }
        }
    }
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
            "You say the answer is (A), but I disagree. Answer: B",
            "You think that the answer is A, but the answer is B.",
            "Answer: B\n\nA common wrong answer is C.",
            "The answer is B. Many people believe the answer is C.",
            "Answer:\nA. A loan is no place.\nB. Normandy fits.\nC. Brittany is further west.\n\nB",
            "Answer:\nA is wrong, and C is too far west.\nB",
            "Final Answer: The answer is (B).",
            "Answer: Let us see. It lies in the north. The answer is (B).",
            "It lies in the north, which means the answer is (B).",
            "Answer: B, not A.",
            "Answer: B. C is further west.",
            "I would pick B",
            "I'd go with option (B), since it is in the north.",
            "The correct option is B because it is in the north.",
            "So B is the correct answer.",
            "That leaves $\\boxed{B}$ as the place.",
            "<answer>B</answer>",
            "<answer>\nB\n</answer>",
            "{\"answer\": \"B\"}",
            "Answer: A\nWait, that is wrong. The answer is B.",
            "The answer is Normandy, in the north.",
            "答案：Ｂ",
            "答案是B，因为它在北方。",
            "答案为B",
            "正确答案是（B）。",
            "你说答案是A，但我选B。",
            "故选B。",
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
            "The answer is A because it is lent.",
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
            "Answer: B and C are both right",
            "You say the answer is A.",
            "I would not pick B.",
            "I don't think the answer is B.",
            "I cannot say whether the answer is B.",
            "Answer: B\nThe answer is C.",
            "The answer is B.\nAnswer: I cannot say.",
            "答案是B或C",
            "答案不是B",
        ];
        for answer in unclear {
            assert_eq!(read(answer, &choices), None, "{answer}");
        }
    }

    #[test]
    fn punctuation_within_an_option_counts() {
        for (answer, choices, place) in [
            ("Answer: -5", ["5", "-5", "0"], Some(1)),
            ("Answer: 1.5", ["15", "2", "3"], None),
            ("Answer: 1/2", ["12", "1", "2"], None),
            ("Answer: 1,000", ["1", "10", "100"], None),
            ("Answer: C++", ["C#", "C++", "Java"], Some(1)),
            ("Answer: C#", ["C#", "C++", "Java"], Some(0)),
            (
                "Answer: B. subtilis",
                ["B. subtilis", "E. coli", "Yeast"],
                Some(0),
            ),
        ] {
            assert_eq!(read(answer, &choices.map(String::from)), place, "{answer}");
        }
    }
}
