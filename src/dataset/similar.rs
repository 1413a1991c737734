//! Finding near-duplicate texts without comparing every text with every other.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use unicode_segmentation::UnicodeSegmentation;

/// Texts that share this much of their three-word runs are near-duplicates.
const NEAR: f64 = 0.6;
/// MinHash in 24 bands of 3 finds 99.7% of the pairs at that threshold, and more above it.
const BANDS: u64 = 24;
const ROWS: u64 = 3;
/// A band that many unlike texts share is boilerplate. Capping it keeps the work linear.
const BUCKET: usize = 8;

/// A text as the sorted hashes of its runs of words.
pub struct Shingles(Vec<u64>);

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Shingles {
    pub fn of(text: &str, run: usize) -> Self {
        let words: Vec<u64> = text.to_lowercase().unicode_words().map(hash).collect();
        let mut runs: Vec<u64> = words
            .windows(run.min(words.len()).max(1))
            .map(hash)
            .collect();
        runs.sort_unstable();
        runs.dedup();
        Self(runs)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn shared_with(&self, other: &Self) -> usize {
        self.0
            .iter()
            .filter(|run| other.0.binary_search(run).is_ok())
            .count()
    }

    fn bands(&self) -> Vec<u64> {
        let smallest = |seed: u64| {
            let multiplier = hash(seed) | 1;
            self.0.iter().map(|run| run.wrapping_mul(multiplier)).min()
        };
        (0..BANDS)
            .map(|band| {
                hash(
                    (0..ROWS)
                        .map(|row| smallest(band * ROWS + row))
                        .collect::<Vec<_>>(),
                )
            })
            .collect()
    }
}

/// Texts that are unlike each other, each with a tag.
pub struct Index<T> {
    texts: Vec<(T, Shingles)>,
    buckets: HashMap<u64, Vec<usize>>,
}

impl<T: Copy> Index<T> {
    pub fn new() -> Self {
        Self {
            texts: Vec::new(),
            buckets: HashMap::new(),
        }
    }

    /// The tag and found of a text that this one nearly repeats.
    pub fn find(&self, text: &str) -> Option<(T, f64)> {
        let shingles = Shingles::of(text, 3);
        self.nearest(&shingles, &shingles.bands())
    }

    /// As `find`, and adds the text if it is new.
    pub fn add(&mut self, tag: T, text: &str) -> Option<(T, f64)> {
        let shingles = Shingles::of(text, 3);
        let bands = shingles.bands();
        let nearest = self.nearest(&shingles, &bands);
        if nearest.is_none() {
            for band in bands {
                let bucket = self.buckets.entry(band).or_default();
                if bucket.len() < BUCKET {
                    bucket.push(self.texts.len());
                }
            }
            self.texts.push((tag, shingles));
        }
        nearest
    }

    fn nearest(&self, shingles: &Shingles, bands: &[u64]) -> Option<(T, f64)> {
        let candidates: BTreeSet<usize> = bands
            .iter()
            .filter_map(|band| self.buckets.get(band))
            .flatten()
            .copied()
            .collect();
        candidates.into_iter().find_map(|index| {
            let (tag, other) = &self.texts[index];
            let shared = shingles.shared_with(other);
            let found = shared as f64 / (shingles.len() + other.len() - shared) as f64;
            (found >= NEAR).then_some((*tag, found))
        })
    }
}
