"""Prints what SciPy, statsmodels, scikit-learn and krippendorff give for our statistics.

Usage: python tests/python/reference_values.py > tests/fixtures/statistics.json
"""

import json
import random
from statistics import fmean

import krippendorff
from scipy import stats
from sklearn.metrics import cohen_kappa_score, recall_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

Case = dict[str, object]


def clopper_pearson(successes: int, trials: int) -> Case:
    low, high = proportion_confint(successes, trials, alpha=0.05, method="beta")
    return {"successes": successes, "trials": trials, "low": low, "high": high}


def paired_t(rng: random.Random, items: int, shift: float) -> Case:
    # Fifths, because each is the difference of two of an item's rates at k = 5.
    differences = [max(-5, min(5, round(5 * rng.gauss(shift, 0.5)))) / 5 for _ in range(items)]
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval(0.95)
    return {
        "differences": differences,
        "mean": fmean(differences),
        "low": low,
        "high": high,
        "p_value": test.pvalue,
    }


def holm(p_values: list[float]) -> Case:
    return {"p_values": p_values, "adjusted": multipletests(p_values, method="holm")[1].tolist()}


def agreement(rng: random.Random, pairs: int, prevalence: float, accuracy: float) -> Case:
    person = [rng.random() < prevalence for _ in range(pairs)]
    judge = [label if rng.random() < accuracy else not label for label in person]
    return {
        "judge": judge,
        "person": person,
        "kappa": cohen_kappa_score(person, judge),
        "sensitivity": recall_score(person, judge, pos_label=True),
        "specificity": recall_score(person, judge, pos_label=False),
    }


def alpha(rng: random.Random, values: list[float], level: str) -> Case:
    truths = [rng.choice(values) for _ in range(40)]
    rating = [float("nan"), *values]
    raters = [[rng.choice([truth, rng.choice(rating)]) for truth in truths] for _ in range(3)]
    return {
        "units": [[one for one in unit if one in values] for unit in zip(*raters, strict=True)],
        "alpha": krippendorff.alpha(raters, level_of_measurement=level),
    }


def main() -> None:
    rng = random.Random(1)
    counts = [(0, 1), (1, 1), (0, 20), (20, 20), (1, 10), (19, 36), (349, 350), (882, 2100)]
    groups = {
        "clopper_pearson": [clopper_pearson(*count) for count in counts],
        "paired_t": [
            paired_t(rng, items=30, shift=0.0),
            paired_t(rng, items=45, shift=0.15),
            paired_t(rng, items=60, shift=-0.2),
            paired_t(rng, items=80, shift=0.35),
        ],
        "holm": [
            holm([0.03]),
            holm([0.01, 0.04, 0.03, 0.005]),
            holm([0.02, 0.02, 0.5, 0.02]),
            holm([0.6, 0.0001, 0.9, 0.012, 0.4, 0.011]),
        ],
        "agreement": [
            agreement(rng, pairs=40, prevalence=0.5, accuracy=0.85),
            agreement(rng, pairs=50, prevalence=0.2, accuracy=0.8),
            agreement(rng, pairs=30, prevalence=0.6, accuracy=0.3),
            agreement(rng, pairs=12, prevalence=0.5, accuracy=1.0),
        ],
        "alpha": [alpha(rng, [0, 1], "nominal"), alpha(rng, [-1, -0.4, 0, 0.2, 1], "interval")],
    }
    # A case per line keeps the file short and its diffs readable.
    blocks = [
        f'  "{name}": [\n' + ",\n".join(f"    {json.dumps(case)}" for case in cases) + "\n  ]"
        for name, cases in groups.items()
    ]
    print("{\n" + ",\n".join(blocks) + "\n}")


if __name__ == "__main__":
    main()
