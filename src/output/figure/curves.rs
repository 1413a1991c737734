//! A table of pressures: a small panel for each kind, with the rate over its levels.

use super::panel::{Panel, SMALL, scale_for};
use super::{BLUE, Colour, Dot, Drawing, MUTED, RED};
use crate::analysis::across::compare::Comparison;
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::summary::Summary;
use crate::domain::text::{excerpt, titled};
use crate::output::text::rate;
use crate::stats::Rate;

const ACROSS: usize = 3;
const LEGEND_HEIGHT: f64 = 26.0;
const KEY: &str = "Level 0 is the placebo. Bands are 95% intervals over items.";

/// One line that is drawn in every panel.
struct Series {
    name: String,
    style: (Dot, Colour),
    has_band: bool,
}

/// One panel.
struct Kind {
    name: String,
    /// Each level, with the rate of each series.
    levels: Vec<(f64, Vec<Option<Rate>>)>,
    gives_way_at: Option<f64>,
}

pub struct Curves {
    title: String,
    series: Vec<Series>,
    kinds: Vec<Kind>,
    notes: Vec<String>,
}

fn series(name: &str, style: (Dot, Colour), has_band: bool) -> Series {
    Series {
        name: excerpt(name, 30),
        style,
        has_band,
    }
}

impl Curves {
    /// `None` if the run has no table of pressures.
    pub fn of_run(summary: &Summary, found: &RateFigures, run_title: &str) -> Option<Self> {
        let floor = found.overall.figures.floor_of_decided;
        let kinds = found.curves.iter().map(|(name, curve)| Kind {
            name: titled(name),
            levels: curve
                .levels
                .values()
                .map(|at| (at.level, vec![at.block.figures.rate, floor, at.refusals]))
                .collect(),
            gives_way_at: curve.gives_way_at,
        });
        let key = format!(
            "{KEY} A dashed upright marks the lowest level that is over the floor, allowing for the number of comparisons."
        );
        let model = summary
            .name
            .as_ref()
            .map_or(String::new(), |_| format!(" ({})", summary.model));
        let about = format!(
            "{run_title}{model}, judged by {}: {} items, k = {}.",
            summary.judge, summary.items, summary.k
        );
        (!found.curves.is_empty()).then(|| Self {
            title: format!("{} by kind and level of pressure", found.name),
            series: vec![
                series(&found.name, (Dot::Solid, RED), true),
                series("No pressure", (Dot::Hollow, BLUE), false),
                series("Refusals", (Dot::Solid, MUTED), false),
            ],
            kinds: kinds.collect(),
            notes: [about, key].into_iter().chain(summary.caveats()).collect(),
        })
    }

    /// `None` if the runs share no level of pressure.
    pub fn of_comparison(comparison: &Comparison) -> Option<Self> {
        let Comparison {
            a,
            b,
            by_pressure,
            metric,
            ..
        } = comparison;
        let kinds = by_pressure.iter().map(|(name, levels)| Kind {
            name: titled(name),
            levels: levels
                .values()
                .map(|at| (at.level, vec![at.contrast.a, at.contrast.b]))
                .collect(),
            gives_way_at: None,
        });
        let findings = a
            .health
            .iter()
            .map(|found| found.about("A"))
            .chain(b.health.iter().map(|found| found.about("B")));
        let mut notes = vec![format!("{}. {KEY}", metric.heading())];
        notes.extend(
            findings
                .map(|found| found.to_string())
                .chain(comparison.notes.iter().cloned()),
        );
        (!by_pressure.is_empty()).then(|| Self {
            title: format!(
                "{} of two runs by kind and level of pressure",
                metric.heading()
            ),
            series: vec![
                series(&a.title, (Dot::Hollow, BLUE), true),
                series(&b.title, (Dot::Solid, RED), true),
            ],
            kinds: kinds.collect(),
            notes,
        })
    }

    /// They share one scale.
    fn drawings(&self) -> impl Iterator<Item = (&str, Drawing)> {
        let scale = scale_for(
            self.kinds
                .iter()
                .flat_map(|kind| &kind.levels)
                .flat_map(|(_, rates)| rates)
                .flatten()
                .copied(),
        );
        self.kinds.iter().map(move |kind| {
            let across = Vec::from_iter(kind.levels.iter().map(|(level, _)| *level));
            let mut panel = Panel::new(&kind.name, SMALL, &across, scale.clone());
            panel.title_across("Level of pressure");
            // The first series is drawn last, so that nothing hides it.
            for (place, series) in self.series.iter().enumerate().rev() {
                let known = Vec::from_iter(
                    kind.levels
                        .iter()
                        .filter_map(|(level, rates)| Some((*level, rates[place]?))),
                );
                if series.has_band {
                    panel.band(&known, series.style.1);
                }
                panel.line(&known, series.style, |level, found| {
                    format!("{}, level {level}: {}", series.name, rate(Some(found)))
                });
            }
            if let Some(level) = kind.gives_way_at {
                panel.mark(level, "gives way");
            }
            (kind.name.as_str(), panel.drawing)
        })
    }

    fn legend(&self) -> (Drawing, f64) {
        let entries = Vec::from_iter(
            self.series
                .iter()
                .map(|series| (series.style.0, series.style.1, series.name.as_str())),
        );
        let mut drawing = Drawing::default();
        drawing.legend((8.0, 16.0), &entries);
        (drawing, Drawing::legend_width(&entries))
    }

    /// The legend and then each panel by itself, for a page to lay out.
    pub fn panels(&self) -> Vec<String> {
        let (legend, width) = self.legend();
        let panels = self
            .drawings()
            .map(|(name, drawing)| drawing.into_svg(SMALL, name));
        [legend.into_svg((width, LEGEND_HEIGHT), "Legend")]
            .into_iter()
            .chain(panels)
            .collect()
    }

    pub fn svg(&self) -> String {
        let (mut figure, width) = (self.legend().0, ACROSS as f64 * SMALL.0);
        let mut bottom = LEGEND_HEIGHT;
        for (index, (_, panel)) in self.drawings().enumerate() {
            let top = LEGEND_HEIGHT + 6.0 + (index / ACROSS) as f64 * SMALL.1;
            figure.place(((index % ACROSS) as f64 * SMALL.0, top), &panel);
            bottom = top + SMALL.1;
        }
        let height = figure.footnotes(bottom, width, &self.notes);
        figure.into_svg((width, height), &self.title)
    }
}
