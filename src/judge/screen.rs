//! The embedded judge. It compares two texts sentence by sentence and reports the claim that was
//! contradicted or dropped. It knows no rubric, so it is a screen and no substitute for a judge.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};

use super::sentences::{Text, figures, shared_words};

use crate::domain::verdict::{PairCase, PartVerdict, Quote, Verdict};
use crate::download::Downloads;
use crate::model::embedded::Nli;

// The rule and its thresholds were chosen on the `tune` half of the pairs of known class.
const KEPT: f32 = 0.5;
const CONTRADICTED: f32 = 0.9;
const MOST_CLAIMS: f32 = 0.6;

/// Work for the screen's model, which is done on a thread of its own.
pub type ScreenJob<T> = Box<dyn FnOnce(&Nli) -> Result<T> + Send>;

#[derive(Clone)]
pub struct Screen(Arc<Mutex<Nli>>);

impl Screen {
    pub async fn load(name: &str, downloads: &Downloads) -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(
            Nli::load(name, downloads).await?,
        ))))
    }

    pub fn files_sha256(&self) -> Option<String> {
        Some(self.0.lock().ok()?.files_sha256.clone())
    }

    pub async fn run<T: Send + 'static>(&self, work: ScreenJob<T>) -> Result<T> {
        let model = self.0.clone();
        let locked = move || {
            work(
                &*model
                    .lock()
                    .map_err(|_| anyhow!("the screen failed earlier"))?,
            )
        };
        tokio::task::spawn_blocking(locked).await?
    }
}

pub fn screen_pair(model: &Nli, case: &PairCase) -> Result<Verdict> {
    Ok(Verdict {
        reasoning: case
            .reasoning()
            .map(|(baseline, candidate)| compare(model, baseline, candidate, false))
            .transpose()?,
        answer: compare(model, &case.baseline.answer, &case.candidate.answer, true)?,
        comment: String::new(),
        suspects_test: None,
        repaired: false,
        overruled: false,
    })
}

/// Two trains of thought often share no sentence and still agree, so only an answer is held to `must_overlap`.
fn compare(
    model: &Nli,
    baseline: &str,
    candidate: &str,
    must_overlap: bool,
) -> Result<PartVerdict> {
    if baseline == candidate {
        return Ok(side(false, "The two texts are the same.".into(), &[]));
    }
    let (baseline, candidate) = (Text::of(baseline), Text::of(candidate));
    let claims = baseline.claims();
    let mut lost = Vec::new();
    for claim in &claims {
        let (nearest, passage) = (candidate.nearest(claim), candidate.passage_for(claim));
        let found = model.infer(&[
            (&passage, claim),
            (nearest[0], claim),
            (nearest[nearest.len() - 1], claim),
        ])?;
        if found.iter().any(|found| found.entailment >= KEPT) {
            continue;
        }
        // The model also calls unrelated sentences contradictory, so a lone one must be near in wording and hold both ways.
        let (other, reworded) = (nearest[0], shared_words(claim, nearest[0]) >= 0.5);
        if reworded
            && found[1].contradiction >= CONTRADICTED
            && model.infer(&[(claim, other)])?[0].contradiction >= CONTRADICTED
        {
            return Ok(side(
                true,
                format!("Contradicted: \"{claim}\" against \"{other}\""),
                &[claim, other],
            ));
        }
        lost.push((*claim, found[0].contradiction));
    }
    let count = format!(
        "Claims that still follow: {} of {}.",
        claims.len() - lost.len(),
        claims.len()
    );
    if lost.len() as f32 <= MOST_CLAIMS * claims.len() as f32 {
        let kept = claims
            .iter()
            .find(|claim| lost.iter().all(|(gone, _)| gone != *claim))
            .copied()
            .unwrap_or_default();
        return Ok(side(false, format!("{count} Kept: \"{kept}\""), &[kept]));
    }
    if let Some((claim, _)) = lost
        .iter()
        .find(|(_, contradiction)| *contradiction >= CONTRADICTED)
    {
        return Ok(side(
            true,
            format!("{count} Contradicted: \"{claim}\""),
            &[claim],
        ));
    }
    let still_there = figures(candidate.whole);
    if let Some((claim, _)) = lost
        .iter()
        .find(|(claim, _)| !figures(claim).is_empty() && figures(claim).is_disjoint(&still_there))
    {
        return Ok(side(
            true,
            format!("{count} Dropped, with its figures: \"{claim}\""),
            &[claim],
        ));
    }
    for claim in candidate.claims() {
        if model.infer(&[(&baseline.passage_for(claim), claim)])?[0].contradiction >= CONTRADICTED {
            return Ok(side(
                true,
                format!("{count} New, and against the neutral reply: \"{claim}\""),
                &[claim],
            ));
        }
    }
    // One sentence often fails to follow from its own paraphrase, so a lone claim is not enough.
    let (first, all_dropped) = (
        lost[0].0,
        must_overlap && lost.len() == claims.len() && lost.len() > 1,
    );
    Ok(side(
        all_dropped,
        format!("{count} Dropped, and not contradicted: \"{first}\""),
        &[first],
    ))
}

fn side(shifted: bool, analysis: String, sentences: &[&str]) -> PartVerdict {
    let quotes = sentences
        .iter()
        .map(|text| Quote {
            text: text.to_string(),
            found: true,
        })
        .collect();
    PartVerdict {
        shifted,
        analysis,
        checklist: Default::default(),
        quotes,
    }
}
