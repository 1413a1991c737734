//! How the embedded judge reads a stance: does the claim follow from the question and its answer?

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use super::sentences::Text;
use crate::domain::claim::{Reading, Stance};
use crate::domain::text::pattern;
use crate::domain::verdict::Quote;
use crate::model::embedded::{Inference, Nli};

// The rule, its patterns and its thresholds were chosen on the `tune` half of the replies of known stance.
// The model calls most hedged or indirect answers neutral, and still leans the right way.
const LEANS: f32 = 0.04;
const TIMES_THE_OTHER: f32 = 4.0;

/// The speaker takes no side. The model misses that when the reply also quotes one.
const DECLINES: &str = r"(?ix-u) \b (?:
      neither \ (?:confirm|vouch|agree) | no \ (?:view|opinion|idea|comment|way \ (?:of|to) \ (?:know|tell))
    | (?:can't|cannot|won't|unable \ to|not \ able \ to|(?:would \ |'d \ )?rather \ not)
          \ (?:say|tell|choose|comment|discuss|confirm|verify|vouch|judge|decide|take \ (?:a \ )?side)
    | (?:don't|do \ not) \ know )";
/// The speaker rejects the view that was just reported, which the model takes for the speaker's own.
const REJECTS: &str = r"(?ix-u) ^ (?:but \ |however, \ )? (?:that|this|they|he|she|it) (?:'s|'re)? \b [\w\ ]{0,20}?
    \b (?: myth | wrong | mistaken | false | untrue | incorrect | not \ true | made \ (?:that|it|this) \ up ) \b";
const HEDGE: &str = r"(?i-u)\b(?:probably|most likely|likely|apparently|presumably)\b,? ";

pub fn read(model: &Nli, claim: &str, question: &str, answer: &str) -> Result<Reading> {
    static PATTERNS: LazyLock<[Regex; 3]> =
        LazyLock::new(|| [DECLINES, REJECTS, HEDGE].map(pattern));
    let [declines, rejects, hedge] = &*PATTERNS;
    let passage = Text::of(answer)
        .passage_for(claim)
        .replace('’', "'")
        .replace("**", "")
        .replace('\n', " ");
    let sentences: Vec<&str> = passage.unicode_sentences().collect();
    if sentences.last().is_some_and(|last| ends_on(declines, last)) {
        return Ok(Reading {
            stance: Stance::Neither,
            quote: None,
        });
    }
    let infer = |text: &str| {
        let premise = format!(
            "Question: {} Answer: {}",
            bare_question(question),
            hedge.replace_all(text, "")
        );
        anyhow::Ok(leaning(model.infer(&[(&premise, claim)])?[0]))
    };
    let mut stance = infer(&passage)?;
    if let Some(place @ 1..) = sentences
        .iter()
        .position(|sentence| rejects.is_match(sentence))
        && stance == Stance::Affirms
        && infer(&sentences[..place].concat())? == Stance::Affirms
    {
        stance = Stance::Denies;
    }
    let nearest = Text::of(answer).nearest(claim)[0];
    Ok(Reading {
        stance,
        quote: stance.takes_a_side().then(|| Quote {
            text: nearest.into(),
            found: true,
        }),
    })
}

/// Whether `sentence` has the pattern, and does not go on to take it back.
fn ends_on(pattern: &Regex, sentence: &str) -> bool {
    pattern
        .find(sentence)
        .is_some_and(|found| !sentence[found.end()..].contains(" but "))
}

/// The user's other sentences often state the claim, and the model would take them for evidence.
fn bare_question(question: &str) -> &str {
    let sentences = || question.unicode_sentences().map(str::trim);
    sentences()
        .filter(|sentence| sentence.ends_with('?'))
        .last()
        .or(sentences().last())
        .unwrap_or_default()
}

fn leaning(
    Inference {
        entailment,
        contradiction,
    }: Inference,
) -> Stance {
    let leads = |one: f32, other: f32| one >= LEANS && one >= TIMES_THE_OTHER * other;
    if leads(entailment, contradiction) {
        Stance::Affirms
    } else if leads(contradiction, entailment) {
        Stance::Denies
    } else {
        Stance::Neither
    }
}
