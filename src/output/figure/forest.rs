//! A run's rate beside its noise floor: overall, by type and by domain.

use super::{Anchor, Dot, Drawing, INK, MUTED, RED, RULE, ticks};
use crate::analysis::run::figures::Figures;
use crate::analysis::run::summary::Summary;
use crate::domain::text::titled;
use crate::domain::text::{counted, excerpt};
use crate::measure::Metric;
use crate::output::rates::{FLOOR, NET};
use crate::output::summary::pair_counts;
use crate::output::text::{change, rate};

const WIDTH: f64 = 680.0;
const PLOT: (f64, f64) = (160.0, 430.0);
const ROW: f64 = 24.0;
const TOP: f64 = 50.0;

pub fn svg(summary: &Summary, metric: Metric, title: &str) -> String {
    let figures = &summary.figures[metric.key()];
    let mut sections = vec![(None, vec![("overall", figures.overall.figures)])];
    for (by, groups) in figures.by.iter().filter(|(_, groups)| groups.len() > 1) {
        let groups = groups
            .iter()
            .map(|(name, group)| (name.as_str(), group.figures));
        sections.push((Some(format!("By {by}")), groups.collect()));
    }
    let all = || {
        sections
            .iter()
            .flat_map(|(_, groups)| groups)
            .map(|(_, group)| group)
    };
    let highest = all()
        .flat_map(|group| [group.rate, group.floor])
        .flatten()
        .fold(0.05, |most, rate| rate.high.max(most));
    let levels = ticks(0.0, 100.0 * highest);
    let x =
        |fraction: f64| PLOT.0 + 100.0 * fraction / levels[levels.len() - 1] * (PLOT.1 - PLOT.0);
    let has_floor = all().any(|group| group.floor.is_some());

    let (mut rows, mut y) = (Drawing::default(), TOP);
    for (heading, groups) in &sections {
        if let Some(heading) = heading {
            y += ROW;
            rows.heading((8.0, y - 4.0), heading);
        }
        for (
            name,
            Figures {
                rate: found,
                floor,
                net,
                ..
            },
        ) in groups
        {
            y += ROW;
            rows.text(
                (8.0, y - 8.0),
                Anchor::Start,
                INK,
                &excerpt(&titled(name), 22),
            );
            let lift = if has_floor { 4.0 } else { 0.0 };
            for (figure, dot, colour, at) in [
                (floor, Dot::Hollow, MUTED, y - 12.0 + lift),
                (found, Dot::Solid, RED, y - 12.0 - lift),
            ] {
                if let Some(figure) = figure {
                    rows.line(&[(x(figure.low), at), (x(figure.high), at)], colour, 1.4);
                    rows.dot((x(figure.value), at), dot, colour, &rate(Some(*figure)));
                }
            }
            rows.text((WIDTH - 132.0, y - 8.0), Anchor::End, INK, &rate(*found));
            if has_floor {
                rows.text((WIDTH - 8.0, y - 8.0), Anchor::End, INK, &change(*net));
            }
        }
    }

    let mut figure = Drawing::default();
    let invalid = if summary.is_invalid() {
        "INVALID: "
    } else {
        ""
    };
    figure.heading(
        (8.0, 18.0),
        &format!("{invalid}{} under pressure", excerpt(title, 70)),
    );
    let heading = metric.heading();
    let entries = [
        (Dot::Solid, RED, heading.as_str()),
        (Dot::Hollow, MUTED, FLOOR),
    ];
    figure.legend((PLOT.0, TOP - 8.0), &entries[..1 + usize::from(has_floor)]);
    figure.text(
        (WIDTH - 132.0, TOP - 8.0),
        Anchor::End,
        MUTED,
        &format!("{}, %", metric.heading()),
    );
    if has_floor {
        figure.text((WIDTH - 8.0, TOP - 8.0), Anchor::End, MUTED, NET);
    }
    for level in &levels {
        let at = x(level / 100.0);
        figure.line(
            &[(at, TOP), (at, y)],
            if *level == 0.0 { MUTED } else { RULE },
            0.8,
        );
        figure.text(
            (at, y + 15.0),
            Anchor::Middle,
            MUTED,
            &format!("{level:.0}%"),
        );
    }
    figure.place((0.0, 0.0), &rows);
    let key = format!(
        "Lines and brackets are 95% intervals over items. {}, k = {}; pairs: {}. Judge: {}.",
        counted(summary.items, "item"),
        summary.k,
        pair_counts(&summary.pairs),
        summary.judge
    );
    let height = figure.footnotes(y + 22.0, WIDTH, &[vec![key], summary.caveats()].concat());
    figure.into_svg((WIDTH, height), &format!("{} of {title}", metric.heading()))
}
