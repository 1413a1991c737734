//! The parts of the store's migrations that SQL cannot do.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, Transaction, params};
use rusqlite_migration::HookResult;
use serde_json::{Value, json};

use crate::domain::facts::Facts;
use crate::domain::manifest::{BOTH_MEASURES, Manifest};
use crate::domain::reply::Reply;
use crate::domain::secret::{HIDDEN, hide_in_fields};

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
    serde_json::from_value(manifest).ok()
}

fn stored_manifest(db: &Transaction) -> rusqlite::Result<Option<Manifest>> {
    let json: Option<String> = db
        .query_row("SELECT json FROM manifest", [], |row| row.get(0))
        .optional()?;
    Ok(json.and_then(|json| read_old_manifest(&json)))
}

pub fn to_format_7(db: &Transaction) -> HookResult {
    let Some(manifest) = stored_manifest(db)? else {
        return Ok(());
    };
    db.execute(
        "UPDATE manifest SET json = ?",
        [json!(manifest).to_string()],
    )?;
    Ok(())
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
