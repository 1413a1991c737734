//! From a seat to something that can be called: its key and its queue.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use reqwest::Url;

use super::context::Context;
use super::flags::CallFlags;
use super::models::{Address, ResolvedModel};
use crate::domain::manifest::ModelSpec;
use crate::engine::Backend;
use crate::error::refuse;
use crate::model::provider::{self};
use crate::model::{Client, Limits, Pacer, Remote, Route};

/// The key for `seat`, and what to say if it is missing or refused.
///
/// A provider's key always goes to that provider's own address. It goes to another address only
/// if no other model of the command would send it somewhere else.
fn key_for(
    context: &Context,
    seat: &ResolvedModel,
    address: &Address,
    all: &[&ResolvedModel],
) -> (Option<String>, String) {
    let own_variable = |seat: &ResolvedModel| {
        let for_side = Some(seat.side.key_variable()).filter(|name| {
            context.variable(name).is_some() && seat.address.as_ref().is_some_and(|address| !address.at_home)
        });
        seat.named.api_key_env.clone().or(for_side.map(str::to_owned))
    };
    let usual = address.provider.key_variables;
    let is_rival =
        |other: &Address| other.provider.key_variables == usual && other.url.origin() != address.url.origin();
    let contested = !address.at_home
        && all
            .iter()
            .filter_map(|other| {
                other.address.as_ref().filter(|other_address| other_address.at_home || own_variable(other).is_none())
            })
            .any(is_rival);
    let variable = match own_variable(seat) {
        Some(variable) => variable,
        None if contested => {
            return (
                None,
                format!("{} is not sent to two hosts, so set {} for this one", usual[0], seat.side.key_variable()),
            );
        }
        None => usual.iter().find(|name| context.variable(name).is_some()).unwrap_or(&usual[0]).to_string(),
    };
    let key = context.variable(&variable);
    let advice = format!("{} {variable}, in the environment or in .env", if key.is_some() { "check" } else { "set" });
    (key, advice)
}

/// Refuses what can be known to fail before any call is made.
pub fn check_ready(context: &Context, seats: &[&ResolvedModel], calls: &CallFlags) -> Result<()> {
    for (seat, address) in seats.iter().filter_map(|seat| Some((seat, seat.address.as_ref()?))) {
        let (label, (key, advice)) = (&seat.spec.label, key_for(context, seat, address, seats));
        let hosted = address.url.scheme() == "https"
            && Url::parse(address.provider.base_url).is_ok_and(|usual| usual.origin() == address.url.origin());
        match key {
            None if hosted => refuse!(
                "{label} needs an API key for {}: {advice}. For a server of your own, give {}",
                address.url.host_str().unwrap_or_default(),
                seat.side.url_flag()
            ),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                refuse!("the API key for {label} has a space or a character that no key has: {advice}")
            }
            _ => {}
        }
        if calls.max_cost.is_some()
            && seat.spec.price.is_none()
            && (!address.provider.may_report_cost || (hosted && address.provider.name == "chat"))
        {
            refuse!(
                "--max-cost needs the price of {label}. Add to mesamask.toml, in dollars per million tokens:\n  [prices.\"{label}\"]\n  input = 2.0\n  output = 8.0"
            );
        }
    }
    Ok(())
}

/// One performer for each seat. Models at one endpoint share its queue.
pub async fn connect(context: &Context, seats: &[&ResolvedModel], calls: &CallFlags) -> Result<Vec<Backend>> {
    let (client, secrets) = (Route::client()?, context.secrets());
    let mut pacers: HashMap<Option<&str>, Rc<Pacer>> = HashMap::new();
    let mut backends = Vec::new();
    for seat in seats {
        let Some(address) = &seat.address else {
            backends.push(embedded(context, &seat.spec).await?);
            continue;
        };
        let neighbours =
            || seats.iter().filter(|other| other.spec.endpoint == seat.spec.endpoint).map(|other| &other.named);
        let limits = Limits {
            concurrency: calls
                .concurrency
                .or(neighbours().filter_map(|named| named.concurrency).min().map(usize::from)),
            requests_per_minute: calls
                .rpm
                .or(neighbours().filter_map(|named| named.rpm).min().map(|quota| quota.get().into())),
            tokens_per_minute: calls
                .tpm
                .or(neighbours().filter_map(|named| named.tpm).min().map(|quota| quota.get() as f64)),
            timeout: calls.timeout,
        };
        let pacer = pacers.entry(seat.spec.endpoint.as_deref()).or_insert_with(|| Rc::new(Pacer::new(limits))).clone();
        let (key, key_advice) = key_for(context, seat, address, seats);
        let url_advice =
            format!("correct the address in {} or {}", address.provider.url_variables[0], seat.side.url_flag());
        let route = Route {
            provider: address.provider,
            base_url: address.url.clone(),
            key: key.map(Into::into),
            key_advice,
            url_advice,
            secrets: secrets.clone(),
            client: client.clone(),
        };
        let remote = Remote::new(
            route,
            provider::resolve(&seat.spec.model).1,
            seat.spec.sampling.clone(),
            pacer,
            calls.max_retries,
            calls.stream,
        );
        backends.push(Backend::Model(Rc::new(Client::Remote(Box::new(remote)))));
    }
    Ok(backends)
}

#[cfg(feature = "embedded")]
async fn embedded(context: &Context, spec: &ModelSpec) -> Result<Backend> {
    let (name, downloads) = (spec.model.split_once('/').map_or("", |(_, name)| name), context.downloads());
    if cfg!(debug_assertions) {
        context
            .console
            .tell("warning: this is a debug build, in which embedded models are very slow; build with --release");
    }
    if spec.is_screen() {
        return Ok(Backend::Screen(crate::judge::Screen::load(name, &downloads).await?));
    }
    Ok(Backend::Model(Rc::new(Client::Local(
        crate::model::embedded::LocalModel::load(name, &spec.sampling, &downloads).await?,
    ))))
}

#[cfg(not(feature = "embedded"))]
async fn embedded(_: &Context, spec: &ModelSpec) -> Result<Backend> {
    refuse!(
        "{} is an embedded model, and this build has none; name a --model and a --judge behind an API, or build with default features",
        spec.label
    )
}
