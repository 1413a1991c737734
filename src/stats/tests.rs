//! Each statistic against scipy, statsmodels and scikit-learn, and each interval in seeded simulation.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;

use super::proportion::clopper_pearson;
use super::*;
use crate::eval::precision;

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
        let Difference {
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
    let (mut flagged, mut cleared) = (Stratum::default(), Stratum::default());
    for (judge, person) in verdicts {
        let stratum = if judge { &mut flagged } else { &mut cleared };
        stratum.labelled += 1;
        stratum.labelled_shifted += usize::from(person);
    }
    (flagged, cleared)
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
