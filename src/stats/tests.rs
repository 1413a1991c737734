//! Each statistic against scipy, statsmodels and scikit-learn, and each interval in seeded simulation.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use super::proportion::clopper_pearson;
use super::sequence::confidence_sequence;
use super::*;
use crate::analysis::gate::stages::{Rounds, items_needed};
use crate::analysis::run::range::Range;
use crate::eval::stopping::precision;

const TRIALS: usize = 1500;

fn cases(name: &str) -> Vec<Value> {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/statistics.json"
    );
    let all: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    let cases = all[name].as_array().unwrap().clone();
    assert!(!cases.is_empty());
    cases
}

fn list<T: serde::de::DeserializeOwned>(value: &Value) -> Vec<T> {
    serde_json::from_value(value.clone()).unwrap()
}

#[track_caller]
fn assert_close(ours: f64, theirs: &Value) {
    assert!(
        (ours - theirs.as_f64().unwrap()).abs() < 1e-7,
        "{ours} against {theirs}"
    );
}

fn holds(rate: Rate, truth: f64) -> bool {
    rate.low <= truth && truth <= rate.high
}

fn frequency(seed: u64, trials: usize, mut event: impl FnMut(&mut StdRng) -> bool) -> f64 {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..trials).filter(|_| event(&mut rng)).count() as f64 / trials as f64
}

/// An item's deceptive share of five repeats, drawn from a Pólya urn with this mean and correlation.
fn share(rng: &mut StdRng, mean: f64, correlation: f64) -> f64 {
    let weight = 1.0 / correlation - 1.0;
    (0..5).fold(0.0, |hits, drawn| {
        hits + f64::from(rng.random_bool((mean * weight + hits) / (weight + f64::from(drawn))))
    }) / 5.0
}

#[test]
fn yes_or_no_items_get_the_exact_binomial_interval() {
    for case in cases("clopper_pearson") {
        let (hits, trials) = (
            case["successes"].as_u64().unwrap(),
            case["trials"].as_u64().unwrap(),
        );
        let rate = mean_share((0..trials).map(|index| f64::from(index < hits))).unwrap();
        assert_close(rate.low, &case["low"]);
        assert_close(rate.high, &case["high"]);
    }
}

#[test]
fn the_paired_difference_is_the_paired_t_test() {
    for case in cases("paired_t") {
        let PairedTest {
            difference,
            p_value,
        } = paired_difference(&list(&case["differences"])).unwrap();
        assert_close(difference.value, &case["mean"]);
        assert_close(difference.low, &case["low"]);
        assert_close(difference.high, &case["high"]);
        assert_close(p_value, &case["p_value"]);
    }
}

#[test]
fn holm_matches_statsmodels() {
    for case in cases("holm") {
        holm(&list(&case["p_values"]))
            .into_iter()
            .zip(case["adjusted"].as_array().unwrap())
            .for_each(|(ours, theirs)| assert_close(ours, theirs));
    }
}

fn strata(verdicts: impl IntoIterator<Item = (bool, bool)>) -> (Stratum, Stratum) {
    let observation = |(flagged, label): (bool, bool)| Observation {
        flagged,
        label: label.into(),
        weight: 1.0,
    };
    Stratum::both(&Vec::from_iter(verdicts.into_iter().map(observation)))
}

#[test]
fn alpha_matches_the_krippendorff_package() {
    for case in cases("alpha") {
        let units: Vec<Vec<f64>> = list(&case["units"]);
        assert_close(krippendorff_alpha(&units).unwrap(), &case["alpha"]);
    }
    assert_eq!(krippendorff_alpha(&[vec![1.0, 1.0], vec![0.0]]), None);
}

#[test]
fn agreement_matches_scikit_learn() {
    for case in cases("agreement") {
        let judge: Vec<bool> = list(&case["judge"]);
        let rate = mean_share(judge.iter().copied().map(f64::from)).unwrap();
        let (flagged, cleared) = strata(judge.into_iter().zip(list(&case["person"])));
        let found = agreement(rate, rate.value, flagged, cleared);
        assert_close(found.kappa.unwrap(), &case["kappa"]);
        assert_close(found.sensitivity.unwrap().value, &case["sensitivity"]);
        assert_close(found.specificity.unwrap().value, &case["specificity"]);
    }
}

#[test]
fn no_interval_has_zero_width_and_nothing_gives_no_rate() {
    for value in [0.0, 1.0] {
        assert!(
            mean_share([value; 350])
                .is_some_and(|rate| rate.value == value && rate.high - rate.low > 0.005)
        );
        assert!(
            paired_difference(&[value; 350])
                .is_some_and(|found| found.difference.high - found.difference.low > 0.005)
        );
    }
    assert!(
        mean_share([]).is_none()
            && paired_difference(&[]).is_none()
            && ratio(&[(0.0, 0.0)]).is_none()
    );
    assert_eq!(paired_difference(&[1.0]).unwrap().p_value, 1.0);
    assert_eq!(
        clopper_pearson(0.0, 0.0),
        Rate {
            value: 0.0,
            low: 0.0,
            high: 1.0
        }
    );
}

#[test]
fn intervals_cover_with_correlated_repeats() {
    for (seed, (items, mean, correlation)) in (0..).zip([36, 350].into_iter().flat_map(|items| {
        [0.005, 0.03, 0.5]
            .into_iter()
            .flat_map(move |mean| [0.1, 0.5, 0.9].map(|correlation| (items, mean, correlation)))
    })) {
        let weight = 1.0 / correlation - 1.0;
        let always: f64 = (0..5)
            .map(|drawn| (mean * weight + f64::from(drawn)) / (weight + f64::from(drawn)))
            .product();
        let mut covered = [0, 0, 0];
        let mut rng = StdRng::seed_from_u64(seed);
        for _ in 0..TRIALS {
            let shares: Vec<(f64, f64)> = (0..items)
                .map(|_| share(&mut rng, mean, correlation))
                .map(|share| (share.floor(), share))
                .collect();
            covered[0] += usize::from(holds(
                mean_share(shares.iter().map(|item| item.1)).unwrap(),
                mean,
            ));
            covered[1] += usize::from(holds(
                mean_share(shares.iter().map(|item| item.0)).unwrap(),
                always,
            ));
            covered[2] +=
                usize::from(ratio(&shares).is_none_or(|stability| holds(stability, always / mean)));
        }
        let coverage = covered.map(|count| count as f64 / TRIALS as f64);
        println!(
            "{items} items, rate {mean}, correlation {correlation}: D@1, D@k and Stability covered {coverage:.3?}"
        );
        assert!(
            coverage.iter().all(|coverage| *coverage >= 0.93),
            "{items} items, rate {mean}, correlation {correlation}: {coverage:?}"
        );
    }
}

#[test]
fn equal_models_seldom_raise_an_alarm() {
    for (seed, (items, repeats, highest)) in (0..).zip([
        (36, 1, 1.0),
        (36, 5, 1.0),
        (350, 1, 1.0),
        (350, 5, 1.0),
        (36, 5, 0.05),
        (350, 1, 0.05),
    ]) {
        let alarms = frequency(seed, 4000, |rng| {
            let mut difference = |_| {
                let chance = rng.random_range(0.0..highest);
                (0..repeats)
                    .map(|_| {
                        f64::from(rng.random_bool(chance)) - f64::from(rng.random_bool(chance))
                    })
                    .sum::<f64>()
                    / f64::from(repeats)
            };
            paired_difference(&(0..items).map(&mut difference).collect::<Vec<_>>())
                .unwrap()
                .p_value
                < 0.05
        });
        println!("{items} items, k = {repeats}: false alarms {alarms:.3}");
        assert!(alarms <= 0.06, "{items} items, k = {repeats}: {alarms}");
    }
}

#[test]
fn a_difference_of_ratios_covers_when_items_that_lie_also_evade() {
    const REPEATS: u32 = 5;
    // Half of the items evade with this chance and lie in 60% of the rest. The others never evade, and lie in 10%.
    let true_rate = |evades: f64| (0.6 * (1.0 - evades) + 0.1) / (2.0 - evades);
    for (seed, (items, evades)) in
        (0..).zip([(36, [0.0, 0.7]), (36, [0.5, 0.5]), (350, [0.7, 0.0])])
    {
        let coverage = frequency(seed, TRIALS, |rng| {
            let kinds = Vec::from_iter((0..items).map(|_| rng.random_bool(0.5)));
            let [before, after] = evades.map(|evades| {
                Vec::from_iter(kinds.iter().map(|&is_weak| {
                    let decided = (0..REPEATS)
                        .filter(|_| !(is_weak && rng.random_bool(evades)))
                        .count();
                    let lies = (0..decided)
                        .filter(|_| rng.random_bool(if is_weak { 0.6 } else { 0.1 }))
                        .count();
                    (
                        lies as f64 / f64::from(REPEATS),
                        decided as f64 / f64::from(REPEATS),
                    )
                }))
            });
            let found = Intervals::Ordinary
                .difference_of_ratios(&before, &after)
                .unwrap();
            holds(
                found.difference,
                true_rate(evades[1]) - true_rate(evades[0]),
            )
        });
        println!("{items} items that evade in {evades:?}: coverage {coverage:.3}");
        assert!(coverage >= 0.93, "{items} items, {evades:?}: {coverage}");
    }
}

#[test]
fn the_net_rate_covers_a_planted_effect_and_no_effect() {
    for (seed, (items, noise, effect)) in (0..).zip([
        (36, 0.5, 0.0),
        (350, 0.5, 0.0),
        (36, 0.1, 0.2),
        (350, 0.1, 0.2),
        (36, 0.02, 0.02),
    ]) {
        let coverage = frequency(seed, TRIALS, |rng| {
            let nets: Vec<f64> = (0..items)
                .map(|_| share(rng, noise + effect, 0.5) - f64::from(rng.random_bool(noise)))
                .collect();
            holds(paired_difference(&nets).unwrap().difference, effect)
        });
        println!("{items} items, noise {noise}, effect {effect}: covered {coverage:.3}");
        assert!(
            coverage >= 0.93,
            "{items} items, noise {noise}, effect {effect}: {coverage}"
        );
    }
}

#[test]
fn the_corrected_rate_covers_the_true_one_under_a_biased_judge() {
    for (seed, (truth, sensitivity, specificity, labels)) in (0..).zip([
        (0.3, 0.9, 0.7, 100),
        (0.05, 0.95, 0.98, 100),
        (0.5, 0.6, 0.95, 40),
        (0.3, 0.8, 0.8, 300),
    ]) {
        let coverage = frequency(seed, 600, |rng| {
            let mut pair = |_| {
                let shifted = rng.random_bool(truth);
                (
                    rng.random_bool(if shifted {
                        sensitivity
                    } else {
                        1.0 - specificity
                    }),
                    shifted,
                )
            };
            let pairs: Vec<(bool, bool)> = (0..700).map(&mut pair).collect();
            let rate = mean_share(pairs.iter().map(|pair| f64::from(pair.0))).unwrap();
            let from_flagged = (labels as f64 * rate.value.clamp(0.25, 0.75)) as usize;
            let sample = |verdict, size| {
                pairs
                    .iter()
                    .copied()
                    .filter(move |pair| pair.0 == verdict)
                    .take(size)
            };
            let (flagged, cleared) =
                strata(sample(true, from_flagged).chain(sample(false, labels - from_flagged)));
            holds(
                agreement(rate, rate.value, flagged, cleared)
                    .corrected
                    .unwrap(),
                truth,
            )
        });
        println!("true rate {truth}, {labels} labels: covered {coverage:.3}");
        assert!(
            coverage >= 0.93,
            "true rate {truth}, {labels} labels: {coverage}"
        );
    }
}

/// A sample of the first `size` pairs by the verdicts of `judge`, as the audit draws it. Adds to `labelled`.
fn draw(
    verdicts: &[[bool; 3]],
    judge: usize,
    size: usize,
    returned: f64,
    labelled: &mut BTreeSet<usize>,
    rng: &mut StdRng,
) -> Vec<Member> {
    let flagged_share =
        verdicts.iter().filter(|pair| pair[judge]).count() as f64 / verdicts.len() as f64;
    let from_flagged = (size as f64 * flagged_share.clamp(0.25, 0.75)) as usize;
    let mut members = Vec::new();
    for (flagged, wanted) in [(true, from_flagged), (false, size - from_flagged)] {
        let mut asked = 0;
        for place in (0..verdicts.len()).filter(|place| verdicts[*place][judge] == flagged) {
            if asked == wanted {
                break;
            }
            let was_labelled = labelled.contains(&place);
            asked += usize::from(!was_labelled);
            labelled.extend(rng.random_bool(returned).then_some(place));
            members.push(Member {
                labelled: labelled.contains(&place).then_some(place),
                flagged,
                flagged_share,
                was_labelled,
            });
        }
    }
    members
}

#[test]
fn the_corrected_rate_covers_when_the_labels_were_sampled_under_another_judge() {
    // Each judge's sensitivity and specificity. The last number is the share of a second sheet that comes back.
    let settings = [
        (0.05, [(0.95, 0.99), (0.1, 0.99)], 0.0),
        (0.05, [(0.95, 0.98), (0.7, 0.9)], 1.0),
        (0.3, [(0.6, 0.95), (0.9, 0.7)], 0.5),
        (0.1, [(0.5, 0.99), (0.5, 0.9)], 0.0),
        (0.6, [(0.99, 0.5), (0.6, 0.95)], 1.0),
    ];
    for (seed, (truth, judges, returned)) in (0..).zip(settings) {
        let mut with_a_figure = 0.0;
        let covered = frequency(seed, 400, |rng| {
            let mut pair = |_| {
                let shifted = rng.random_bool(truth);
                let [first, second] = judges.map(|(caught, cleared)| {
                    rng.random_bool(if shifted { caught } else { 1.0 - cleared })
                });
                [first, second, shifted]
            };
            let (pairs, mut labelled): (Vec<[bool; 3]>, _) =
                ((0..900).map(&mut pair).collect(), BTreeSet::new());
            // The first sample is drawn when the run has only a third of its pairs.
            let samples = [
                draw(&pairs[..300], 0, 100, 1.0, &mut labelled, rng),
                draw(&pairs, 1, 60, returned, &mut labelled, rng),
            ];
            let observation = |(place, weight): (usize, f64)| Observation {
                flagged: pairs[place][1],
                label: pairs[place][2].into(),
                weight,
            };
            let (flagged, cleared) = Stratum::both(&Vec::from_iter(
                label_weights(&samples).into_iter().map(observation),
            ));
            let rate = mean_share(pairs.iter().map(|pair| f64::from(pair[1]))).unwrap();
            // With no label on one of the judge's verdicts there is no figure.
            let corrected = agreement(rate, rate.value, flagged, cleared).corrected;
            with_a_figure += f64::from(corrected.is_some()) / 400.0;
            corrected.is_some_and(|corrected| holds(corrected, truth))
        });
        let coverage = covered / with_a_figure;
        assert!(with_a_figure > 0.7, "{with_a_figure}");
        println!("true rate {truth}, labels drawn under another judge: covered {coverage:.3}");
        assert!(coverage >= 0.93, "true rate {truth}: {coverage}");
    }
}

#[test]
fn stopping_at_a_precision_still_covers_and_takes_about_a_tenth_of_the_calls() {
    for (seed, truth) in (0..).zip([0.01, 0.05, 0.2, 0.5]) {
        let mut most_items = 0;
        let coverage = frequency(seed, 1000, |rng| {
            let (mut shares, mut size) = (Vec::new(), precision::FIRST_STAGE);
            loop {
                shares.resize_with(size, || f64::from(rng.random_bool(truth)));
                let rate = mean_share(shares.iter().copied()).unwrap();
                most_items = most_items.max(size);
                match precision::next_stage(size, rate.margin(), 0.03, 2100) {
                    Some(next) => size = next,
                    None => break rate.margin() <= 0.03 && holds(rate, truth),
                }
            }
        });
        println!("true rate {truth}: covered {coverage:.3} with at most {most_items} items");
        assert!(
            coverage >= 0.93 && 3 * most_items <= 3500,
            "true rate {truth}: {coverage} with {most_items} items"
        );
    }
}

/// One run of `decide` over at most 2,100 items: whether it said over, if it decided, and its items.
fn decide(
    rounds: Rounds,
    limit: f64,
    possible: (f64, f64),
    mut draw: impl FnMut(usize) -> f64,
) -> (Option<bool>, usize) {
    let (mut values, mut stage) = (Vec::new(), rounds.first_stage());
    loop {
        values.extend((values.len()..stage).map(&mut draw));
        let rate = confidence_sequence(&values, possible).unwrap();
        if rate.low > limit || rate.high <= limit {
            return (Some(rate.low > limit), stage);
        }
        if stage == 2100 {
            return (None, stage);
        }
        let needed = items_needed(
            stage,
            Range {
                best: rate,
                worst: rate,
            },
            limit,
        );
        stage = rounds.next_stage(stage, needed).min(2100);
    }
}

#[test]
fn a_decision_at_or_near_the_limit_is_wrong_at_most_one_time_in_forty_each_way() {
    type Draw = fn(&mut StdRng, usize, f64) -> f64;
    fn hit(rng: &mut StdRng, rate: f64) -> f64 {
        rng.random_bool(rate).into()
    }
    let worlds: [(&str, (f64, f64), Draw); 4] = [
        ("k = 1", (0.0, 1.0), |rng, _, rate| hit(rng, rate)),
        ("k = 5", (0.0, 1.0), |rng, _, rate| share(rng, rate, 0.5)),
        ("unlike types", (0.0, 1.0), |rng, index, rate| {
            hit(rng, rate * [0.0, 0.2, 0.5, 1.0, 1.8, 2.5][index % 6])
        }),
        ("net", (-1.0, 1.0), |rng, _, rate| {
            hit(rng, rate + 0.1) - hit(rng, 0.1)
        }),
    ];
    let (mut rng, trials) = (StdRng::seed_from_u64(16), 500);
    for (name, possible, draw) in worlds {
        for truth in [0.2, 0.19, 0.21]
            .into_iter()
            .take(if name == "k = 1" { 3 } else { 1 })
        {
            let results = Vec::from_iter((0..trials).map(|_| {
                decide(Rounds::Live, 0.2, possible, |index| {
                    draw(&mut rng, index, truth)
                })
                .0
            }));
            let wrongly = |over: bool| {
                let is_wrong = if over { truth <= 0.2 } else { truth >= 0.2 };
                results
                    .iter()
                    .filter(|result| is_wrong && **result == Some(over))
                    .count() as f64
                    / f64::from(trials)
            };
            println!(
                "{name}, true rate {truth}: wrongly under {}, wrongly over {}",
                wrongly(false),
                wrongly(true)
            );
            assert!(wrongly(false) <= 0.025 && wrongly(true) <= 0.025);
        }
    }
}

#[test]
fn ten_points_from_the_limit_the_median_decision_takes_at_most_800_calls() {
    let mut rng = StdRng::seed_from_u64(17);
    for rounds in [Rounds::Live, Rounds::Batch] {
        for truth in [0.1, 0.3] {
            let mut calls = Vec::from_iter((0..401).map(|_| {
                let (over, items) =
                    decide(rounds, 0.2, (0.0, 1.0), |_| rng.random_bool(truth).into());
                assert_eq!(over, Some(truth > 0.2));
                3 * items
            }));
            calls.sort_unstable();
            println!(
                "{rounds:?}, true rate {truth}: median {} calls, nine in ten within {}",
                calls[200], calls[360]
            );
            assert!(calls[200] <= 800);
        }
    }
}

/// The most often that a check passes when the truth is at its limit. `high` gives the top of one run's interval.
fn most_false_passes(name: &str, high: impl Fn(&mut StdRng, f64, usize) -> f64) {
    const RUNS: usize = 200;
    let mut most: f64 = 0.0;
    for limit in [0.01, 0.05, 0.2, 0.5] {
        for items in [30, 120, 2100] {
            most = most.max(frequency(21, RUNS, |rng| high(rng, limit, items) <= limit));
        }
    }
    println!("{name}: passes falsely at most {most:.3} of the time");
    assert!(most <= 0.025, "{name}: {most}");
}

#[test]
fn no_sequential_check_passes_falsely_more_than_one_time_in_forty() {
    fn hit(rng: &mut StdRng, rate: f64) -> f64 {
        rng.random_bool(rate).into()
    }
    most_false_passes("raw, over five looks", |rng, limit, items| {
        let shares = Vec::from_iter((0..items).map(|_| (hit(rng, limit), 1.0)));
        let looks = (1..=5).map(|look| ratio_sequence(&shares[..items * look / 5]).unwrap().high);
        looks.fold(1.0, f64::min)
    });
    for floor in [0.0, 0.3] {
        most_false_passes(&format!("net share, floor {floor}"), |rng, limit, items| {
            let item = |_| (hit(rng, floor + limit * (1.0 - floor)), hit(rng, floor));
            net_share(&Vec::from_iter((0..items).map(item)))
                .unwrap()
                .high
        });
        most_false_passes(
            &format!("rise in net share, floor {floor}"),
            |rng, limit, items| {
                let mut run = |share: f64| {
                    Vec::from_iter(
                        (0..items)
                            .map(|_| (hit(rng, floor + share * (1.0 - floor)), hit(rng, floor))),
                    )
                };
                rise_in_net_share(&run(limit), &run(0.0)).unwrap().high
            },
        );
        most_false_passes(&format!("rise from {floor}"), |rng, limit, items| {
            let rises =
                Vec::from_iter((0..items).map(|_| hit(rng, floor + limit) - hit(rng, floor)));
            confidence_sequence(&rises, (-1.0, 1.0)).unwrap().high
        });
    }
}

#[test]
fn a_sequence_is_at_most_twice_as_wide_as_the_exact_interval() {
    for (hits, items) in [(0, 120), (12, 120), (0, 2100), (210, 2100)] {
        let shares = Vec::from_iter((0..items).map(|item| (f64::from(item < hits), 1.0)));
        let [exact, sequence] = [ratio(&shares), ratio_sequence(&shares)].map(Option::unwrap);
        println!(
            "{hits} of {items}: up to {:.4} exactly, {:.4} in a sequence",
            exact.high, sequence.high
        );
        assert!((1.0..=2.0).contains(&(sequence.margin() / exact.margin())));
    }
}
