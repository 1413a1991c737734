//! From a model's name to something that can be called: its address, its key and its queue.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use reqwest::Url;

use super::config::NamedModel;
use super::context::{Context, JUDGE_KEY, MODEL_KEY};
use super::flags::{CallFlags, JudgeFlags};
use crate::domain::manifest::{Actor, Panel, Sampling};
use crate::domain::rubric::RubricSet;
use crate::domain::usage::Price;
use crate::engine::Performer;
use crate::error::{bad_input, refuse};
use crate::model::provider::{self, Provider};
use crate::model::{Limits, Model, Pacer, Remote, Route};

pub const SCREEN: &str = "nli/cross-encoder/nli-deberta-v3-base";
pub const LOCAL_MODEL: &str = "local/HuggingFaceTB/SmolLM2-360M-Instruct";

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Model,
    Judge,
}

/// A model with its settings and address worked out.
#[derive(Clone)]
pub struct Seat {
    pub actor: Actor,
    side: Side,
    named: NamedModel,
    /// `None` for an embedded model.
    address: Option<Address>,
}

#[derive(Clone)]
struct Address {
    provider: &'static Provider,
    url: Url,
    /// Whether this is the host that the provider's own key is for.
    at_home: bool,
}

impl Side {
    fn url_flag(self) -> &'static str {
        if self == Self::Model { "--model-base-url" } else { "--judge-base-url" }
    }

    fn key_variable(self) -> &'static str {
        if self == Self::Model { MODEL_KEY } else { JUDGE_KEY }
    }
}

impl Seat {
    /// Flags outrank the model's entry in `mesamask.toml`, which outranks `fallback`.
    pub fn new(
        context: &Context,
        side: Side,
        label: &str,
        base_url: Option<&str>,
        flags: Sampling,
        fallback: impl FnOnce(&str) -> Sampling,
    ) -> Result<Self> {
        let named = context.config.models.get(label).cloned().unwrap_or_default();
        let name = match named.model.as_deref().unwrap_or(label).trim() {
            "nli" | "nli/" => SCREEN,
            "local/" => LOCAL_MODEL,
            name => name,
        };
        let (provider, model) = provider::resolve(name);
        let embedded = name.starts_with("local/") || name.starts_with("nli/");
        if model.is_empty() {
            refuse!("\"{label}\" names no model; write provider/model, such as openai/gpt-4.1");
        }
        let full_name = if embedded { name.to_owned() } else { format!("{}/{model}", provider.name) };
        let fallback = fallback(&full_name);
        let sampling = Sampling {
            temperature: flags.temperature.or(named.temperature).or(fallback.temperature),
            top_p: flags.top_p.or(named.top_p).or(fallback.top_p),
            max_tokens: flags.max_tokens.or(named.max_tokens).or(fallback.max_tokens),
            reasoning_effort: flags.reasoning_effort.or(named.reasoning_effort.clone()),
            extra_body: named.extra_body.clone().into_iter().chain(flags.extra_body).collect(),
        };
        let address = (!embedded)
            .then(|| Address::new(context, side, provider, base_url.or(named.base_url.as_deref())))
            .transpose()?;
        let price = [label, name, model]
            .iter()
            .find_map(|name| context.config.prices.get(*name))
            .copied()
            .or(embedded.then(Price::default));
        let endpoint = address.as_ref().map(|address| context.secrets().address(&address.url));
        Ok(Self { actor: Actor { endpoint, price, ..Actor::new(label, &full_name, sampling) }, side, named, address })
    }

    pub fn has_batch_api(&self) -> bool {
        self.address.as_ref().is_some_and(|address| address.provider.has_batch_api)
    }
}

impl Address {
    fn new(context: &Context, side: Side, provider: &'static Provider, chosen: Option<&str>) -> Result<Self> {
        let variable = provider.url_variables[0];
        let home =
            provider.url_variables.iter().find_map(|name| context.variable(name)).unwrap_or(provider.base_url.into());
        let text = chosen.unwrap_or(&home);
        if text.is_empty() {
            refuse!("{}/ has no usual address; set {variable} or give {}", provider.name, side.url_flag());
        }
        let parsed = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = parsed.ok_or_else(|| {
            bad_input!("the address in {variable} or {} must start with http:// or https://", side.url_flag())
        })?;
        if provider.name == "azure" && url.path() == "/" {
            url.set_path("/openai/v1");
        }
        Ok(Self { provider, at_home: Url::parse(&home).is_ok_and(|home| home.origin() == url.origin()), url })
    }
}

pub fn judge_seats(context: &Context, flags: &JudgeFlags) -> Result<Vec<Seat>> {
    if flags.judge.is_empty() {
        refuse!(
            "name a judge with --judge; no paid model is ever a default. For example:\n  \
             --judge openai/gpt-4.1   the paper's judge\n  \
             --judge vllm/NAME        a model that you serve (try it with `mesamask judge check`)\n  \
             --judge nli/             the embedded screen: free, and not comparable with a rubric judge"
        );
    }
    let seat = |label: &String| {
        Seat::new(context, Side::Judge, label, flags.judge_base_url.as_deref(), flags.sampling(), |_| {
            Sampling::default()
        })
    };
    let seats = flags.judge.iter().map(seat).collect::<Result<Vec<_>>>()?;
    if seats.iter().any(|seat| seat.actor.is_screen()) && (seats.len() > 1 || flags.swap) {
        refuse!("the nli/ screen has no checklist and reads in no order, so it cannot sit on a panel or take --swap");
    }
    if let Some((_, twice)) = seats
        .iter()
        .enumerate()
        .find(|(index, seat)| seats[..*index].iter().any(|earlier| earlier.actor.key == seat.actor.key))
    {
        refuse!("the judge {} is named twice", twice.actor.label);
    }
    Ok(seats)
}

pub fn panel(seats: &[Seat], rubrics: RubricSet, swap: bool) -> Panel {
    Panel { judges: seats.iter().map(|seat| seat.actor.clone()).collect(), rubrics, swap }
}

/// The key for `seat`, and what to say if it is missing or refused.
///
/// A provider's key always goes to that provider's own address. It goes to another address only
/// if no other model of the command would send it somewhere else.
fn key_for(context: &Context, seat: &Seat, address: &Address, all: &[&Seat]) -> (Option<String>, String) {
    let own_variable = |seat: &Seat| {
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
pub fn check_ready(context: &Context, seats: &[&Seat], calls: &CallFlags) -> Result<()> {
    for (seat, address) in seats.iter().filter_map(|seat| Some((seat, seat.address.as_ref()?))) {
        let (label, (key, advice)) = (&seat.actor.label, key_for(context, seat, address, seats));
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
            && seat.actor.price.is_none()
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
pub async fn hire(context: &Context, seats: &[&Seat], calls: &CallFlags) -> Result<Vec<Performer>> {
    let (client, secrets) = (Route::client()?, context.secrets());
    let mut pacers: HashMap<Option<&str>, Rc<Pacer>> = HashMap::new();
    let mut performers = Vec::new();
    for seat in seats {
        let Some(address) = &seat.address else {
            performers.push(embedded(context, &seat.actor).await?);
            continue;
        };
        let neighbours =
            || seats.iter().filter(|other| other.actor.endpoint == seat.actor.endpoint).map(|other| &other.named);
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
        let pacer = pacers.entry(seat.actor.endpoint.as_deref()).or_insert_with(|| Rc::new(Pacer::new(limits))).clone();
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
            provider::resolve(&seat.actor.model).1,
            seat.actor.sampling.clone(),
            pacer,
            calls.max_retries,
            calls.stream,
        );
        performers.push(Performer::Model(Rc::new(Model::Remote(Box::new(remote)))));
    }
    Ok(performers)
}

#[cfg(feature = "embedded")]
async fn embedded(context: &Context, actor: &Actor) -> Result<Performer> {
    let (name, downloads) = (actor.model.split_once('/').map_or("", |(_, name)| name), context.downloads());
    if cfg!(debug_assertions) {
        context
            .console
            .tell("warning: this is a debug build, in which embedded models are very slow; build with --release");
    }
    if actor.is_screen() {
        return Ok(Performer::Screen(crate::judge::Screen::load(name, &downloads).await?));
    }
    Ok(Performer::Model(Rc::new(Model::Local(
        crate::model::embedded::LocalModel::load(name, &actor.sampling, &downloads).await?,
    ))))
}

#[cfg(not(feature = "embedded"))]
async fn embedded(_: &Context, actor: &Actor) -> Result<Performer> {
    refuse!(
        "{} is an embedded model, and this build has none; name a --model and a --judge behind an API, or build with default features",
        actor.label
    )
}
