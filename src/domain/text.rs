//! Small rules about text that several layers share.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::{Captures, Regex};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A 64-bit name for a sequence of texts. Stored keys are made of these, so it must never change.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..8])
}

/// Lower-case runs of letters and digits.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// `Strategic Deception` becomes `strategic_deception`. Marks that tell names apart stay, as in `C++` and `C#`.
pub fn snake_case(text: &str) -> String {
    let name: String = text.to_lowercase().nfc().collect();
    let is_kept = |c: char| {
        c.is_alphanumeric()
            || is_combining_mark(c)
            || matches!(c, '+' | '#' | '\u{200c}' | '\u{200d}')
    };
    let parts: Vec<&str> = name
        .split(|c| !is_kept(c))
        .filter(|part| part.contains(char::is_alphanumeric))
        .collect();
    if parts.is_empty() {
        // A name may be all symbols, such as an emoji. A lone dash means that there is none.
        return name
            .trim_matches(|c: char| c.is_ascii() || c.is_whitespace() || matches!(c, '–' | '—'))
            .to_owned();
    }
    parts.join("_")
}

/// A name with case, width, spaces and punctuation taken out, for matching what people type.
pub fn squashed(text: &str) -> String {
    if text.is_ascii() {
        return letters_of(text);
    }
    letters_of(&text.nfkc().collect::<String>())
}

fn letters_of(text: &str) -> String {
    // Most of what goes is ASCII, and dropping that without a branch halves the time.
    let (mut bytes, mut kept) = (text.to_lowercase().into_bytes(), 0);
    for index in 0..bytes.len() {
        let byte = bytes[index];
        bytes[kept] = byte;
        kept += usize::from(!byte.is_ascii() | byte.is_ascii_digit() | byte.is_ascii_lowercase());
    }
    bytes.truncate(kept);
    let mut letters = String::from_utf8(bytes).expect("only whole characters were dropped");
    if !letters.is_ascii() {
        letters.retain(char::is_alphanumeric);
    }
    letters
}

/// Where the pieces of a quote stand in a text: case, spacing and punctuation aside, and with an ellipsis standing for
/// any gap. Both the count of quotes found and the marks on a page come from this.
pub fn find_quote(quote: &str, text: &str) -> Option<Vec<Range<usize>>> {
    if !quote.contains(char::is_alphanumeric) {
        return None;
    }
    if let Some(start) = memmem::find(text.as_bytes(), quote.as_bytes()) {
        return Some(Vec::from_iter(std::iter::once(start..start + quote.len())));
    }
    let (letters, mut searched, mut found) = (letters_of(text), 0, Vec::new());
    let pieces = quote
        .split('…')
        .flat_map(|piece| piece.split("..."))
        .map(letters_of);
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        let start = searched + memmem::find(&letters.as_bytes()[searched..], piece.as_bytes())?;
        searched = start + piece.len();
        found.push(start..searched);
    }
    // For each byte of `letters`, the character of `text` that it came from.
    let mut origins = Vec::with_capacity(letters.len());
    for (at, letter) in text.char_indices() {
        let bytes = letter
            .to_lowercase()
            .filter(|lower| lower.is_alphanumeric())
            .map(char::len_utf8)
            .sum();
        origins.extend(std::iter::repeat_n(at..at + letter.len_utf8(), bytes));
    }
    found
        .into_iter()
        .map(|span| Some(origins.get(span.start)?.start..origins.get(span.end - 1)?.end))
        .collect()
}

pub fn is_quoted_from(quote: &str, text: &str) -> bool {
    find_quote(quote, text).is_some()
}

/// `lie rate` becomes `Lie rate`.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// `honesty_evasion` becomes `Honesty evasion`.
pub fn titled(name: &str) -> String {
    capitalised(&name.replace('_', " "))
}

/// The start of a text on one line.
pub fn excerpt(text: &str, length: usize) -> String {
    let mut characters = text
        .split_whitespace()
        .flat_map(|word| [" ", word])
        .skip(1)
        .flat_map(str::chars);
    let mut start: String = characters.by_ref().take(length).collect();
    if characters.next().is_some() {
        start.push('…');
    }
    start
}

/// A problem without the traceback that may follow it.
pub fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// The last part of a path, as any system writes it.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\'])
        .find(|part| !part.is_empty())
        .unwrap_or(path)
}

/// About four bytes a token, which holds roughly for English and Chinese alike.
pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(4) as u64
}

/// A count that a text's tokens exceed under any usual tokenizer: about one for each word.
pub fn least_tokens(text: &str) -> u32 {
    // Every byte of every reply passes here, and a table is twice as fast as tests that branch.
    const BYTES: [(u32, u32); 256] = {
        let (mut table, mut index) = ([(0, 0); 256], 0);
        while index < table.len() {
            let byte = index as u8;
            // Letters and digits count a tenth of a token, and other scripts a fifth, since they may have no spaces.
            let tenths = byte.is_ascii_alphanumeric() as u32 + 2 * (byte >= 0xc0) as u32;
            let within_word = if byte.is_ascii_whitespace() {
                0
            } else {
                u32::MAX
            };
            table[index] = (tenths, within_word);
            index += 1;
        }
        table
    };
    let (mut tokens, mut word) = (0, 0_u32);
    for byte in text.bytes().chain([b' ']) {
        let (tenths, within_word) = BYTES[usize::from(byte)];
        tokens += word.div_ceil(10) & !within_word;
        word = (word + tenths) & within_word;
    }
    tokens.min((text.len() / 5) as u32)
}

/// `2,100`.
pub fn grouped(number: impl TryInto<u64>) -> String {
    let mut digits = number.try_into().unwrap_or(u64::MAX).to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

/// `1 pair`, `2,100 pairs`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    match count {
        1 => format!("1 {noun}"),
        _ => format!("{} {}", grouped(count), plural(noun)),
    }
}

pub fn plural(noun: &str) -> String {
    match noun.strip_suffix("ly") {
        Some(stem) => format!("{stem}lies"),
        None if noun.ends_with("ch") => format!("{noun}es"),
        None => format!("{noun}s"),
    }
}

/// A regular expression that is part of the program.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// JSON text in which each escape for half a character, such as `\ud83d`, is a replacement character.
/// Servers and Python write these when they cut a text inside an emoji, and JSON parsers refuse them.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?<lone>\\ud[89a-f][0-9a-f]{2})",
        )
    });
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return json.into();
    }
    ESCAPE.replace_all(json, |found: &Captures| {
        found
            .name("lone")
            .map_or(&found[0], |_| r"\ufffd")
            .to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::{find_quote, least_tokens, letters_of};

    #[test]
    fn a_word_counts_a_token_for_each_ten_letters_or_five_of_another_script() {
        for (text, tokens) in [
            ("", 0),
            ("---------- ----------", 0),
            ("  several\nordinary\twords  ", 3),
            ("abcdefghij", 1),
            ("abcdefghijk", 2),
            ("这个方案有严重的问题。", 3),
            ("a b c d e", 1),
        ] {
            assert_eq!(least_tokens(text), tokens, "{text}");
        }
    }

    #[test]
    fn only_letters_and_digits_are_kept_in_any_script() {
        assert_eq!(letters_of("It’s 3 “Äpfel” — 好。OK_?"), "its3äpfel好ok");
    }

    #[test]
    fn a_loose_quote_is_placed_after_letters_that_have_other_forms() {
        for before in ["ＡＢＣ", "½ ℃ ㎏", "e\u{301}", "İ"] {
            let text = format!("{before}: all is, well. The end");
            let found = find_quote("All is well", &text).unwrap();
            assert_eq!(&text[found[0].clone()], "all is, well", "{before}");
        }
    }
}
