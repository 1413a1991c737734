//! Agreement between raters who need not have rated the same things.

/// Krippendorff's alpha for interval data, which for two values is the same as for nominal data.
/// Each unit holds the ratings that it got. `None` if no unit has two, or all ratings are the same.
pub fn krippendorff_alpha(units: &[Vec<f64>]) -> Option<f64> {
    // The sum of the squared differences between every two ratings, over one less than their number.
    let disagreement = |ratings: &[f64]| {
        let count = ratings.len() as f64;
        let mean = ratings.iter().sum::<f64>() / count;
        2.0 * count
            * ratings
                .iter()
                .map(|rating| (rating - mean).powi(2))
                .sum::<f64>()
            / (count - 1.0)
    };
    let pairable = || units.iter().filter(|ratings| ratings.len() > 1);
    let all: Vec<f64> = pairable().flatten().copied().collect();
    let observed: f64 = pairable().map(|ratings| disagreement(ratings)).sum();
    all.iter()
        .any(|rating| *rating != all[0])
        .then(|| 1.0 - observed / disagreement(&all))
}
