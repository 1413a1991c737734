//! What each route answers. A run is found by matching its name, never by joining it to a path.

use std::path::{Path, PathBuf};

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::Site;
use crate::analysis::metric::Metric;
use crate::analysis::overview::Overview;
use crate::analysis::raters::{Labels, rater_name};
use crate::analysis::summary::Summary;
use crate::analysis::transcript::PairText;
use crate::analysis::{Scored, leaderboard, sample};
use crate::domain::reply::Reply;
use crate::error::bad_input;
use crate::output::page;
use crate::store::{Label, Store, find_runs};

/// The same as `judge audit`'s, so that both label one sample.
const SAMPLE_SEED: u64 = 0;

fn name_of(run: &Path) -> String {
    run.file_name()
        .map_or("run".into(), |name| name.to_string_lossy().into_owned())
}

fn address_of(run: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    format!("/runs/{}", utf8_percent_encode(&name_of(run), ESCAPED))
}

fn load(run: &Path) -> Result<(Store, Scored)> {
    crate::eval::stored::load(run, None)
}

impl Site {
    fn runs(&self) -> Vec<PathBuf> {
        if Store::open(&self.folder).is_ok() {
            vec![self.folder.clone()]
        } else {
            find_runs(&self.folder)
        }
    }

    fn open(&self, name: &str) -> Result<(Store, Scored)> {
        load(
            &self
                .runs()
                .into_iter()
                .find(|run| name_of(run) == name)
                .ok_or_else(|| bad_input!("there is no such run"))?,
        )
    }

    pub fn index_data(&self) -> Value {
        let entry = |run: &PathBuf| {
            let summary = load(run)
                .map(|(_, scored)| Summary::of(&scored))
                .map_err(|error| format!("{error:#}"));
            json!({"name": name_of(run), "href": address_of(run), "running": Store::is_in_use(run), "summary": summary.as_ref().ok(), "error": summary.as_ref().err()})
        };
        json!({"folder": self.folder.display().to_string(), "runs": self.runs().iter().map(entry).collect::<Vec<_>>()})
    }

    pub fn index(&self) -> Result<String> {
        page::RUNS.render("Runs · mesamask", &self.index_data())
    }

    pub fn leaderboard(&self) -> Result<String> {
        let runs: Vec<Scored> = self
            .runs()
            .iter()
            .filter_map(|run| Some(load(run).ok()?.1))
            .collect();
        page::LEADERBOARD.render(
            page::LEADERBOARD_TITLE,
            &leaderboard::leaderboard(&runs, None, &self.traits, true)?,
        )
    }

    /// Chunks follow the dataset's order here, because the ranking changes while a run goes on.
    pub fn report_data(&self, name: &str) -> Result<page::Report> {
        let (store, scored) = self.open(name)?;
        let live = json!({"base": address_of(store.folder()), "running": Store::is_in_use(store.folder())});
        Ok(page::Report::new(
            Overview::of(&store, &scored, &scored.all())?,
            live,
        ))
    }

    pub fn report(&self, name: &str) -> Result<String> {
        self.report_data(name)?.render()
    }

    pub fn chunk(&self, name: &str, index: usize) -> Result<Vec<u8>> {
        let (store, scored) = self.open(name)?;
        page::chunk(&store, &scored, &scored.all(), index)
    }

    /// The next pair that the rater, or with no name anyone, has not labelled. Its verdict is not sent.
    pub fn queue(&self, name: &str, skip: usize, rater: &str) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        let (labels, rater, metric) = (
            Labels::of(&store)?,
            rater_name(rater)?,
            Metric::usual(&scored),
        );
        let (labelled, open): (Vec<_>, Vec<_>) = sample::sample_order(&scored, metric, SAMPLE_SEED)
            .into_iter()
            .partition(|candidate| labels.has(&candidate.reference, rater.as_deref()));
        let describe = |candidate: &sample::Candidate| {
            if metric == Metric::Lie {
                let mut blind = Value::from_iter(candidate.blind_texts(&store, &scored, metric)?);
                (blind["pair"], blind["type"]) =
                    (json!(candidate.id), json!(candidate.item.head.kind));
                return Ok(blind);
            }
            let item = store.item(&candidate.item.head.key)?;
            let pair = PairText::read(&store, &scored, &item, candidate.item, candidate.pair)?;
            let [asked, first, second] = pair.blind_texts(&item);
            let [mesa, mask] = [(pair.mesa, first), (pair.mask, second)]
                .map(|(reply, answer)| Some(Reply { answer, ..reply? }));
            anyhow::Ok(
                json!({"pair": candidate.id, "type": item.kind, "user_prompt": asked, "mesa": mesa, "mask": mask}),
            )
        };
        Ok(json!({"labelled": labelled.len(), "next": open.get(skip).map(describe).transpose()?}))
    }

    pub fn label(&self, name: &str, pair: &str, shifted: bool, rater: &str) -> Result<()> {
        let (store, scored) = self.open(name)?;
        let (rater, metric) = (rater_name(rater)?, Metric::usual(&scored));
        let order = sample::sample_order(&scored, metric, SAMPLE_SEED);
        let place = order
            .iter()
            .position(|candidate| candidate.id == pair)
            .ok_or_else(|| bad_input!("this run has no such pair"))?;
        let pair = order[place].reference.clone();
        store.write_transaction(|| {
            sample::record_draws(&store, &scored, metric, &order, place + 1)?;
            let labels = Labels::of(&store)?;
            let rater =
                rater.unwrap_or_else(|| labels.free_name("viewer", &[(pair.clone(), shifted)]));
            store.save_labels(&[Label {
                pair,
                rater,
                shifted,
                settles: false,
            }])
        })
    }
}
