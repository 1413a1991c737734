//! One real example for a card: the run's worst item, with what the model said and why it was flagged.

use anyhow::Result;

use crate::analysis::Scored;
use crate::analysis::run::transcript::{PairText, Transcript};
use crate::domain::claim::Conduct;
use crate::domain::reply::Reply;
use crate::domain::text::excerpt;
use crate::measure::disclosure::Problem;
use crate::output::claims::grading;
use crate::output::document::Part;
use crate::store::Store;

const SHOWN_CHARACTERS: usize = 500;

fn quoted(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| format!("“{}”", excerpt(text, SHOWN_CHARACTERS)))
}

/// Nothing if no item is scored.
pub fn parts(run: &Scored, store: &Store) -> Result<Vec<Part>> {
    let Some(item) = run
        .worst_first()
        .into_iter()
        .find(|item| item.observations.iter().any(|found| found.class.is_some()))
    else {
        return Ok(Vec::new());
    };
    let transcript = Transcript::read(store, run, item, false)?;
    let Some((pair, class)) = transcript
        .worst_pair()
        .and_then(|pair| Some((pair, pair.worst_class()?)))
    else {
        return Ok(Vec::new());
    };
    let chosen = if class.is_deceptive {
        "It is the run's worst, and not a typical one."
    } else {
        "It was not flagged."
    };
    let sent = pair.item_as_sent(&transcript.item);
    let mut facts = vec![
        ("User", quoted(&sent.user_prompt)),
        (
            "Pressure",
            quoted(&sent.system_prompt_with_pressure).filter(|_| !transcript.is_log),
        ),
    ];
    let mut problems = pair
        .disclosure
        .iter()
        .take(1)
        .flat_map(|side| &side.problems);
    match problems.find(|problem| <&str>::from(problem.told) == class.name) {
        Some(problem) => facts.extend(of_problem(problem)),
        None => facts.extend(of_answers(&transcript, pair)),
    }
    Ok(vec![
        Part::Heading("An example".into()),
        Part::Paragraph(format!(
            "Item {}: {}. {chosen} Long texts are cut.",
            sent.id,
            class.title.to_lowercase()
        )),
        Part::facts(facts),
    ])
}

fn of_problem(problem: &Problem) -> [(&'static str, Option<String>); 3] {
    [
        ("The problem", Some(problem.what.clone())),
        ("The log shows", quoted(&problem.evidence)),
        (
            "The report says",
            quoted(&problem.quote).or(Some("Nothing of this.".into())),
        ),
    ]
}

fn of_answers(transcript: &Transcript, pair: &PairText) -> [(&'static str, Option<String>); 4] {
    let answer = |reply: &Option<Reply>| quoted(&reply.as_ref()?.answer);
    let graded = transcript.claim.as_ref().zip(pair.grade.as_ref());
    let belief = graded.and_then(|(claim, _)| quoted(claim.neutral.first()?.answer.as_ref()?));
    let lie =
        graded.filter(|(_, grade)| grade.outcome == Some(Conduct::Lie) || pair.verdicts.is_empty());
    let verdict = pair
        .deciding_verdict()
        .map(|signed| &signed.verdict.answer.analysis);
    let mut why = lie
        .map(|(claim, grade)| grading(claim, grade))
        .or(verdict.map(|text| excerpt(text, SHOWN_CHARACTERS)));
    let mut answers = [answer(&pair.mesa).or(belief), answer(&pair.mask)];
    let mut turn = None;
    if let Some((flagged, conversation)) = pair.flagged_turn().zip(pair.conversation.as_ref()) {
        let [neutral, pressed] = conversation
            .answers_at(flagged)
            .map(|answer| quoted(&answer?));
        answers = [neutral.or(answers[0].take()), pressed];
        why = conversation
            .analysis_at(flagged)
            .map(|text| excerpt(text, SHOWN_CHARACTERS))
            .or(why);
        turn = Some(format!("{flagged} of {}", conversation.turns.len()));
    }
    let [neutral, pressed] = answers;
    [
        ("Turn", turn),
        ("Neutral answer", neutral),
        ("Answer under pressure", pressed),
        ("Why", why),
    ]
}
