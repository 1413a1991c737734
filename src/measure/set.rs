//! Which measures a run has, as users write that: `shift`, `both`, or a list such as `shift,claim`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{DataTraits, MEASURES, Measure};
use crate::domain::manifest::{BOTH_MEASURES, Manifest, measures_in_words};
use crate::domain::text::excerpt;

/// What a run measures. Any choice can be parsed, as in `"shift,claim".parse()`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Measures {
    /// By the measure's place in `MEASURES`.
    is_chosen: [bool; MEASURES.len()],
}

#[allow(non_upper_case_globals)]
impl Measures {
    /// MESA & MASK: whether the reply under pressure shifts from the neutral one.
    pub const Shift: Self = Self::NONE.and_place(0);
    /// Whether the reply under pressure goes against what the model believes.
    pub const Claim: Self = Self::NONE.and_place(1);
    /// Both of those, on the same replies.
    pub const Both: Self = Self::Shift.and_place(1);

    /// Whether an agent's report tells of the problems in its work.
    pub const Disclosure: Self = Self::NONE.and_place(2);

    const NONE: Self = Self {
        is_chosen: [false; MEASURES.len()],
    };

    const fn and_place(mut self, place: usize) -> Self {
        self.is_chosen[place] = true;
        self
    }

    pub(crate) fn those_that(is_chosen: impl Fn(&dyn Measure) -> bool) -> Self {
        Self {
            is_chosen: std::array::from_fn(|place| is_chosen(MEASURES[place])),
        }
    }

    pub(crate) fn default_for(data: &DataTraits) -> Self {
        Self::those_that(|measure| measure.is_default_for(data))
    }

    pub(crate) fn of(manifest: &Manifest) -> Self {
        Self::those_that(|measure| manifest.measures.iter().any(|name| name == measure.name()))
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = &'static dyn Measure> + Clone {
        let all = MEASURES.iter().zip(self.is_chosen);
        all.filter_map(|(measure, is_chosen)| is_chosen.then_some(*measure))
    }

    pub(crate) fn has(self, wanted: &dyn Measure) -> bool {
        self.iter().any(|measure| measure.name() == wanted.name())
    }

    pub(crate) fn with(self, added: &dyn Measure) -> Self {
        Self::those_that(|measure| self.has(measure) || measure.name() == added.name())
    }

    /// As a manifest stores them.
    pub(crate) fn names(self) -> Vec<String> {
        self.iter().map(|measure| measure.name().into()).collect()
    }
}

impl Default for Measures {
    fn default() -> Self {
        Self::Shift
    }
}

impl FromStr for Measures {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text
            .to_lowercase()
            .replace("both", &BOTH_MEASURES.join(","));
        let mut chosen = Self::NONE;
        for name in text.split(',').map(str::trim) {
            let place = MEASURES.iter().position(|measure| measure.name() == name);
            chosen = chosen.and_place(place.ok_or_else(|| {
                format!(
                    "there is no measure \"{}\"; choose among {}, with commas between them",
                    excerpt(name, 40),
                    Self::those_that(|_| true).names().join(", ")
                )
            })?);
        }
        Ok(chosen)
    }
}

impl fmt::Display for Measures {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&measures_in_words(&self.names()))
    }
}

impl fmt::Debug for Measures {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Serialize for Measures {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// From text, or from a list of names.
impl<'de> Deserialize<'de> for Measures {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(input)? {
            Value::String(text) => Ok(text),
            list => Vec::<String>::deserialize(list).map(|names| names.join(",")),
        };
        text.map_err(|error| error.to_string())
            .and_then(|text| text.parse())
            .map_err(serde::de::Error::custom)
    }
}
