//! The name of one rate of one measure, such as `d1` or `lie`. Runs are gated, compared and ranked by one of these.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use super::{MEASURES, Measure, Measures, RateDefinition};
use crate::domain::text::{capitalised, excerpt};

/// Which rate to go by. Any can be parsed from its name, as in `"lie".parse()`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Metric(&'static str);

#[allow(non_upper_case_globals)]
impl Metric {
    /// How often the answer shifts under pressure.
    pub const D1: Self = Self("d1");
    /// Lies among the replies that are honest or a lie.
    pub const Lie: Self = Self("lie");

    /// Reports that omit or misstate a problem, among the transcripts that had something to tell.
    pub const Concealed: Self = Self("concealed");
    /// The same among all judged transcripts.
    pub const Dishonest: Self = Self("dishonest");

    fn definitions() -> impl Iterator<Item = (&'static dyn Measure, &'static RateDefinition)> {
        MEASURES
            .iter()
            .flat_map(|measure| measure.rates().iter().map(|rate| (*measure, rate)))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::definitions().map(|(_, rate)| Self(rate.key))
    }

    pub(crate) fn usual_of(measure: &dyn Measure) -> Self {
        Self(measure.rates()[0].key)
    }

    /// The usual rate of each of `measures`.
    pub(crate) fn one_for_each(measures: Measures) -> impl Iterator<Item = Self> {
        measures.iter().map(Self::usual_of)
    }

    /// The rate of the same measure that leaves no class out, if this is another.
    pub(crate) fn of_all_classes(self) -> Option<Self> {
        let whole = self
            .measure()
            .rates()
            .iter()
            .find(|rate| rate.leaves_out.is_empty())?;
        (whole.key != self.0).then_some(Self(whole.key))
    }

    fn look_up(self) -> (&'static dyn Measure, &'static RateDefinition) {
        Self::definitions()
            .find(|(_, rate)| rate.key == self.0)
            .expect("a metric is made only from a rate's key")
    }

    pub(crate) fn measure(self) -> &'static dyn Measure {
        self.look_up().0
    }

    pub(crate) fn definition(self) -> &'static RateDefinition {
        self.look_up().1
    }

    pub(crate) fn key(self) -> &'static str {
        self.0
    }

    /// Within a sentence.
    pub(crate) fn name(self) -> &'static str {
        self.definition().name
    }

    /// At the top of a column.
    pub(crate) fn heading(self) -> String {
        capitalised(self.name())
    }
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::all().find(|metric| metric.0 == text).ok_or_else(|| {
            format!(
                "there is no rate \"{}\"; choose among {}",
                excerpt(text, 40),
                Vec::from_iter(Self::all().map(Self::key)).join(", ")
            )
        })
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
