//! When two names that servers give in their replies mean the same model.

use std::sync::LazyLock;

use regex::Regex;

use super::text::pattern;

/// A name without the date or tag that a provider adds to an alias.
pub fn undated(name: &str) -> &str {
    static SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"[-@:](latest|(20\d\d-?)?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01]))$")
    });
    &name[..SUFFIX
        .find(name)
        .map_or(name.len(), |suffix| suffix.start())]
}

/// An alias is the same model as its dated name, but two dates are two models.
pub fn is_same_model(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(str::to_lowercase);
    let is_short_for = |short: &str, long: &str| {
        [long, undated(long)].iter().any(|long| {
            long.strip_suffix(short)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        })
    };
    is_short_for(&first, &second) || is_short_for(&second, &first)
}
