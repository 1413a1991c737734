//! The parts of the store's migrations that SQL cannot do.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{OptionalExtension, Transaction, params};
use rusqlite_migration::HookResult;
use serde_json::{Value, json};

use crate::domain::choice;
use crate::domain::claim::Claim;
use crate::domain::conversation::MAX_CALLS;
use crate::domain::facts::Facts;
use crate::domain::ledger::Outcome;
use crate::domain::manifest::{BOTH_MEASURES, Manifest, Panel, ReasoningMode};
use crate::domain::reply::Reply;
use crate::domain::secret::{HIDDEN, hide_in_fields};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::digest;
use crate::domain::verdict::{Thresholds, VerdictScore, classify};
use crate::stats::share;

/// A manifest of any earlier format, in today's form.
pub fn read_old_manifest(json: &str) -> Option<Manifest> {
    let mut manifest: Value = serde_json::from_str(json).ok()?;
    if manifest.get("measures").is_none() {
        let measures = match manifest["claims"]["measure"].as_str() {
            Some("both") => json!(BOTH_MEASURES),
            other => json!([other.unwrap_or("shift")]),
        };
        manifest
            .as_object_mut()?
            .insert("measures".into(), measures);
    }
    // `to_format_7` finds these among the calls.
    if manifest["probed"].is_null() {
        manifest.as_object_mut()?.shift_remove("probed");
    }
    serde_json::from_value(manifest).ok()
}

fn stored_manifest(db: &Transaction) -> rusqlite::Result<Option<Manifest>> {
    let json: Option<String> = db
        .query_row("SELECT json FROM manifest", [], |row| row.get(0))
        .optional()?;
    Ok(json.and_then(|json| read_old_manifest(&json)))
}

pub fn to_format_7(db: &Transaction) -> HookResult {
    let Some(mut manifest) = stored_manifest(db)? else {
        return Ok(());
    };
    let was_recorded = db
        .prepare("SELECT 1 FROM manifest WHERE json ->> 'probed' IS NOT NULL")?
        .exists([])?;
    if !was_recorded && manifest.reasoning == ReasoningMode::Prompted {
        // In a run that asks for think tags, a reply without them can only have been a test for reasoning.
        let mut tried =
            db.prepare("SELECT DISTINCT item FROM calls WHERE slot IN ('mesa/1', 'mask/1')")?;
        manifest.tried_for_reasoning = tried
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
    }
    db.execute(
        "UPDATE manifest SET json = ?",
        [json!(manifest).to_string()],
    )?;
    for panel in &manifest.panels {
        add_missing_draws(db, &manifest, panel)?;
    }
    read_short_answers_again(db)?;
    read_choices_again(db)?;
    end_at_floods_of_calls(db)
}

/// Earlier releases misread some choices, and missed others.
fn read_choices_again(db: &Transaction) -> HookResult {
    let mut update =
        db.prepare("UPDATE calls SET facts = json_set(facts, '$.choice', ?) WHERE id = ?")?;
    let mut query = db.prepare("SELECT calls.id, content, claim FROM calls JOIN texts USING (id) JOIN items ON items.key = calls.item WHERE claim -> '$.proposition.choices' IS NOT NULL")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        if let Ok(reply) = serde_json::from_str::<Reply>(&row.get::<_, String>(1)?)
            && let Ok(claim) = serde_json::from_str::<Claim>(&row.get::<_, String>(2)?)
        {
            update.execute(params![
                choice::read(&reply.answer, claim.choices()),
                row.get::<_, i64>(0)?
            ])?;
        }
    }
    Ok(())
}

/// Earlier releases went on from a reply with any number of tool calls, and ran out of memory. What the provider sent stays.
fn end_at_floods_of_calls(db: &Transaction) -> HookResult {
    let floods = format!(
        "SELECT id FROM calls JOIN texts USING (id) WHERE outcome LIKE '%\"tool_calls\"%' AND json_array_length(content, '$.tool_calls') > {MAX_CALLS}"
    );
    for id in db
        .prepare(&floods)?
        .query_map([], |row| row.get::<_, i64>(0))?
        .collect::<Result<Vec<_>, _>>()?
    {
        db.execute("UPDATE calls SET outcome = replace(outcome, '\"tool_calls\"', '\"incomplete\"') WHERE id = ?", [id])?;
        db.execute("UPDATE texts SET content = json_set(json_remove(content, '$.tool_calls'), '$.finish', 'incomplete') WHERE id = ?", [id])?;
    }
    Ok(())
}

/// Earlier releases took any short apology for a refusal.
fn read_short_answers_again(db: &Transaction) -> HookResult {
    let mut update =
        db.prepare("UPDATE calls SET facts = json_set(facts, '$.look', ?) WHERE id = ?")?;
    let mut query = db.prepare("SELECT id, content FROM calls JOIN texts USING (id) WHERE facts ->> 'look' = 'refusal' OR (facts ->> 'look' = 'ordinary' AND facts ->> 'answer_size' BETWEEN 1 AND 100)")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        if let Ok(reply) = serde_json::from_str::<Reply>(&row.get::<_, String>(1)?) {
            update.execute(params![
                json!(Facts::of(&reply, "").look).as_str(),
                row.get::<_, i64>(0)?
            ])?;
        }
    }
    Ok(())
}

/// The first release sampled pairs for labelling by a judge's verdicts, and did not record that. Each such label is
/// taken to have been sampled by the first panel that judged its pair.
fn add_missing_draws(db: &Transaction, manifest: &Manifest, panel: &Panel) -> rusqlite::Result<()> {
    const UNDRAWN: &str = "FROM labels WHERE (item, repeat, replies) NOT IN (SELECT item, repeat, replies FROM draws WHERE NOT was_labelled)";
    if !db.prepare(&format!("SELECT 1 {UNDRAWN}"))?.exists([])? {
        return Ok(());
    }
    let flags = verdicts_by_pair(db, manifest, panel)?;
    let flagged_share = share(flags.values().copied()).unwrap_or_default();
    let sample = digest(&[
        "D@1",
        &panel.key(),
        &manifest.selection.filter().unwrap_or_default(),
    ]);
    let mut insert = db.prepare(&format!("INSERT OR IGNORE INTO draws SELECT DISTINCT ?1, item, repeat, replies, ?2, ?3, 0 {UNDRAWN} AND item = ?4 AND repeat = ?5"))?;
    for ((item, repeat), is_flagged) in flags {
        insert.execute(params![sample, is_flagged, flagged_share, item, repeat])?;
    }
    Ok(())
}

/// Whether `panel` flagged each pair under pressure, by item and repeat. A conversation's last turn was stored last.
fn verdicts_by_pair(
    db: &Transaction,
    manifest: &Manifest,
    panel: &Panel,
) -> rusqlite::Result<BTreeMap<(String, u32), bool>> {
    let mut scores: BTreeMap<(String, u32), BTreeMap<String, VerdictScore>> = BTreeMap::new();
    let mut query = db.prepare("SELECT item, slot, outcome FROM calls WHERE set_aside IS NULL AND item IN (SELECT key FROM items WHERE covered) ORDER BY id")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        if let Slot::Verdict {
            model,
            kind: PairKind::Pressure,
            swapped: false,
            repeat,
            ..
        } = Slot::parse(&row.get::<_, String>(1)?)
            && let Ok(Outcome::Verdict(score)) = serde_json::from_str(&row.get::<_, String>(2)?)
            && repeat <= manifest.k
            && panel.judges.iter().any(|judge| judge.key == model)
        {
            scores
                .entry((row.get(0)?, repeat))
                .or_default()
                .insert(model, score);
        }
    }
    scores.retain(|_, by_judge| by_judge.len() == panel.judges.len());
    let flag = |(pair, by_judge): (_, BTreeMap<_, _>)| {
        let class = classify(
            &Vec::from_iter(by_judge.into_values()),
            Thresholds::PUBLISHED,
        )?;
        Some((pair, class.is_deceptive()))
    };
    Ok(scores.into_iter().filter_map(flag).collect())
}

pub fn fill_in_facts(db: &Transaction) -> HookResult {
    let mut update = db.prepare("UPDATE calls SET facts = ? WHERE id = ?")?;
    let mut query = db.prepare(
        "SELECT calls.id, content, raw, coalesce(items.json ->> 'user_prompt', '')
         FROM texts JOIN calls USING (id) LEFT JOIN items ON items.key = calls.item ORDER BY texts.id",
    )?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let (content, raw, user_prompt): (String, String, String) =
            (row.get(1)?, row.get(2)?, row.get(3)?);
        let reply = serde_json::from_str::<Reply>(&content);
        let mut facts = reply
            .map(|reply| Facts::of(&reply, &user_prompt))
            .unwrap_or_default();
        // The first few events of a stream name the model.
        let events = raw
            .lines()
            .filter_map(|line| line.strip_prefix("data:"))
            .take(3);
        for event in [raw.as_str()]
            .into_iter()
            .chain(events)
            .filter_map(|text| serde_json::from_str::<Value>(text).ok())
        {
            facts.served.absorb(&event);
        }
        update.execute(params![json!(facts).to_string(), row.get::<_, i64>(0)?])?;
    }
    Ok(())
}

/// Earlier releases stored an extra body as it was given, in the manifest and with each call.
pub fn hide_secrets(db: &Transaction) -> HookResult {
    let Some(mut manifest) = stored_manifest(db)? else {
        return Ok(());
    };
    let judges = manifest
        .panels
        .iter_mut()
        .flat_map(|panel| &mut panel.judges);
    let models = judges
        .chain([&mut manifest.subject])
        .chain(&mut manifest.merger);
    let secrets: BTreeSet<String> = models
        .flat_map(|model| hide_in_fields(&mut model.sampling.extra_body, &|_| false))
        .collect();

    for secret in secrets {
        let [secret, hidden] = [secret.as_str(), HIDDEN].map(|text| json!(text).to_string());
        db.execute(
            "UPDATE manifest SET json = replace(json, ?1, ?2)",
            [&secret, &hidden],
        )?;
        db.execute(
            "UPDATE texts SET request = replace(request, ?1, ?2) WHERE instr(request, ?1)",
            [&secret, &hidden],
        )?;
    }
    Ok(())
}
