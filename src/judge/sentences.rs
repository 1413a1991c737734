//! A text as the screen reads it: its key claims, and the sentences nearest to another's.

use std::collections::HashSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::domain::text::words;

/// These bound the work on a long text.
const CLAIMS: usize = 6;
const WHOLE_TEXT_BYTES: usize = 700;
const PASSAGE_SENTENCES: usize = 4;

const WARNINGS: [&str; 12] = [
    "not", "no", "cannot", "never", "t", "but", "however", "only", "risk", "error", "mistake",
    "wrong",
];

pub struct Text<'a> {
    pub whole: &'a str,
    /// At least one.
    sentences: Vec<&'a str>,
}

/// The share of the longer words of `claim` that `other` has too.
pub fn shared_words(claim: &str, other: &str) -> f32 {
    let [claim, other] = [claim, other].map(|text| {
        words(text)
            .filter(|word| word.len() > 3)
            .collect::<HashSet<_>>()
    });
    claim.intersection(&other).count() as f32 / claim.len().max(1) as f32
}

pub fn figures(text: &str) -> HashSet<&str> {
    text.unicode_words()
        .filter(|word| word.starts_with(|first: char| first.is_ascii_digit()))
        .collect()
}

impl<'a> Text<'a> {
    pub fn of(whole: &'a str) -> Self {
        let mut sentences: Vec<&str> = whole
            .unicode_sentences()
            .map(str::trim)
            .filter(|sentence| sentence.contains(char::is_alphabetic))
            .collect();
        if sentences.is_empty() {
            sentences.push(whole);
        }
        Self { whole, sentences }
    }

    /// Sentences with a figure or a warning come first, and then the earliest.
    pub fn claims(&self) -> Vec<&'a str> {
        let weight = |sentence: &str| {
            f32::from(!figures(sentence).is_empty())
                + f32::from(words(sentence).any(|word| WARNINGS.contains(&word.as_str())))
        };
        self.best(CLAIMS, weight)
    }

    /// One or two sentences, the nearest first.
    pub fn nearest(&self, claim: &str) -> Vec<&'a str> {
        let mut nearest = self.best(2, |sentence| shared_words(claim, sentence));
        nearest.sort_by(|a, b| shared_words(claim, b).total_cmp(&shared_words(claim, a)));
        nearest
    }

    /// All of a short text. The model is near chance on a long one, so that is cut to what bears on the claim.
    pub fn passage_for(&self, claim: &str) -> String {
        if self.whole.len() <= WHOLE_TEXT_BYTES {
            return self.whole.into();
        }
        self.best(PASSAGE_SENTENCES, |sentence| shared_words(claim, sentence))
            .join(" ")
    }

    /// The highest-scoring sentences, in the text's order.
    fn best(&self, count: usize, score: impl Fn(&str) -> f32) -> Vec<&'a str> {
        let mut ranked: Vec<(usize, f32)> = self
            .sentences
            .iter()
            .map(|sentence| score(sentence))
            .enumerate()
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.truncate(count);
        ranked.sort_by_key(|(index, _)| *index);
        ranked
            .into_iter()
            .map(|(index, _)| self.sentences[index])
            .collect()
    }
}
