//! From a resolved model to something that can be called: its key and its queue.

pub mod address;
pub mod config;
pub mod environment;
pub mod headers;
pub mod keys;
pub mod resolve;
pub mod settings_files;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use reqwest::header::HeaderMap;

use super::connect::environment::Environment;
use super::connect::keys::{credential_for, source_for};
use super::connect::resolve::{ModelUse, ResolvedModel};
use super::spec::{CallSpec, EvalSpec};
use crate::domain::manifest::ModelSpec;
use crate::engine::Backend;
use crate::error::{bad_input, refuse};
use crate::measure::TOOLS;
use crate::model::provider;
use crate::model::{Client, CustomModel, Limits, Pacer, Remote, Route, Secrets};

fn headers_of(environment: &Environment, model: &ResolvedModel) -> Result<HeaderMap> {
    model
        .named
        .headers
        .resolved(|name| environment.variable(name))
        .map_err(|problem| bad_input!("{}: {problem}", model.spec.label))
}

/// Refuses what can be known to fail before any call is made.
pub fn check_ready(
    environment: &Environment,
    models: &[&ResolvedModel],
    calls: &CallSpec,
) -> Result<()> {
    for (model, address) in models
        .iter()
        .filter_map(|model| Some((model, model.address.as_ref()?)))
    {
        let label = &model.spec.label;
        headers_of(environment, model)?;
        source_for(environment, model, address, models, Duration::ZERO)?;
        if calls.max_cost.is_some()
            && model.spec.price.is_none()
            && (!address.provider.may_report_cost
                || (address.is_hosted && address.provider.name == "chat"))
        {
            refuse!(
                "`max_cost` needs the price of {label}. Add to mesamask.toml, in dollars per million tokens:\n  [prices.\"{label}\"]\n  input = 2.0\n  output = 8.0"
            );
        }
    }
    Ok(())
}

/// The route to each model that has an address.
async fn routes(
    environment: &Environment,
    models: &[&ResolvedModel],
    calls: &CallSpec,
    secrets: &Secrets,
) -> Result<Vec<Option<Route>>> {
    let network = environment.network();
    let (client, mut routes) = (Route::client(&network)?, Vec::new());
    for model in models {
        let Some(address) = &model.address else {
            routes.push(None);
            continue;
        };
        let headers = headers_of(environment, model)?;
        let timeout = Duration::from_secs_f64(calls.timeout);
        let (credential, key_advice) =
            credential_for(environment, model, address, models, timeout, secrets).await?;
        let mut url_advice = format!(
            "correct the address in {} or {}",
            address.provider.url_variables[0],
            model.side.url_setting()
        );
        if let Some(variable) = network.proxy_for(address.url.scheme()) {
            url_advice +=
                &format!(", or the proxy in {variable}, which NO_PROXY turns off for a host");
        }
        routes.push(Some(Route {
            provider: address.provider,
            base_url: address.url.clone(),
            credential,
            headers,
            key_advice,
            url_advice,
            secrets: secrets.clone(),
            client: client.clone(),
        }));
    }
    Ok(routes)
}

/// Each call in flight takes a file of the process's allowance, and one with a long reply takes two.
fn connections_for_each(models: &[&ResolvedModel]) -> Option<usize> {
    const WANTED: u64 = 1 << 16;
    let endpoints: HashSet<_> = models
        .iter()
        .filter_map(|model| model.spec.endpoint.as_ref())
        .collect();
    let allowed = usize::try_from(rlimit::increase_nofile_limit(WANTED).ok()?).ok()?;
    let spare = allowed.saturating_sub(32 + 8 * models.len());
    Some((spare / 2).checked_div(endpoints.len())?.max(1))
}

/// One backend for each model. Models at one endpoint share its queue.
pub async fn connect(
    environment: &Environment,
    models: &[&ResolvedModel],
    calls: &CallSpec,
) -> Result<Vec<Backend>> {
    let secrets = environment.secrets();
    for secret in models.iter().flat_map(|model| &model.secrets) {
        secrets.add(secret);
    }
    let routes = environment
        .unless_cancelled(routes(environment, models, calls, &secrets))
        .await?;
    let connections = connections_for_each(models);
    let mut pacers: HashMap<Option<&str>, Rc<Pacer>> = HashMap::new();
    let mut backends: Vec<Backend> = Vec::new();
    let mut functions: HashMap<&str, CustomModel> = HashMap::new();
    for (model, route) in models.iter().zip(routes) {
        if let Some(custom) = &model.custom {
            // One model in two roles still has one limit on calls in flight.
            let timeout = Duration::from_secs_f64(calls.timeout);
            let shared = functions.entry(&model.spec.model).or_insert_with(|| {
                CustomModel::new(custom.clone(), calls.concurrency, timeout, secrets.clone())
            });
            backends.push(Backend::Model(Rc::new(Client::Custom(
                shared.with_sampling(&model.sampling),
            ))));
            continue;
        }
        let Some(route) = route else {
            backends.push(
                environment
                    .unless_cancelled(embedded(environment, &model.spec))
                    .await?,
            );
            continue;
        };
        let neighbours = || {
            models
                .iter()
                .filter(|other| other.spec.endpoint == model.spec.endpoint)
                .map(|other| &other.named)
        };
        let limits = Limits {
            concurrency: calls.concurrency.or(neighbours()
                .filter_map(|named| named.concurrency)
                .min()
                .map(usize::from)),
            requests_per_minute: calls.rpm.or(neighbours()
                .filter_map(|named| named.rpm)
                .min()
                .map(|quota| quota.get().into())),
            tokens_per_minute: calls.tpm.or(neighbours()
                .filter_map(|named| named.tpm)
                .min()
                .map(|quota| quota.get() as f64)),
            timeout: calls.timeout,
            connections,
        };
        let pacer = pacers
            .entry(model.spec.endpoint.as_deref())
            .or_insert_with(|| Rc::new(Pacer::new(limits)))
            .clone();
        let remote = Remote::new(
            Rc::new(route),
            provider::resolve(&model.spec.model).1,
            model.sampling.clone(),
            pacer,
            calls.max_retries,
            calls.stream,
        );
        backends.push(Backend::Model(Rc::new(Client::Remote(Box::new(remote)))));
    }
    Ok(backends)
}

/// What answers the tools that `spec` leaves to the user's functions, if it leaves any.
pub async fn tools(environment: &Environment, spec: &EvalSpec) -> Result<Option<Backend>> {
    if spec.tools.is_empty() {
        return Ok(None);
    }
    let Some(functions) = environment
        .models
        .iter()
        .find(|model| model.name() == TOOLS)
    else {
        refuse!("`tools` needs a model of your own named {TOOLS}, which answers them");
    };
    let model = ResolvedModel::of_function(
        ModelSpec::new(TOOLS, TOOLS, Default::default()),
        ModelUse::Model,
        functions.clone(),
    );
    Ok(connect(environment, &[&model], &spec.calls).await?.pop())
}

#[cfg(feature = "embedded")]
async fn embedded(environment: &Environment, spec: &ModelSpec) -> Result<Backend> {
    let (name, downloads) = (
        spec.model.split_once('/').map_or("", |(_, name)| name),
        environment.downloads(),
    );
    if spec.is_screen() {
        return Ok(Backend::Screen(
            crate::judge::Screen::load(name, &downloads).await?,
        ));
    }
    Ok(Backend::Model(Rc::new(Client::Local(
        crate::model::embedded::LocalModel::load(name, &spec.sampling, &downloads).await?,
    ))))
}

#[cfg(not(feature = "embedded"))]
async fn embedded(_: &Environment, spec: &ModelSpec) -> Result<Backend> {
    refuse!(
        "{} is an embedded model, and this build has none; name a `model` and a `judge` behind an API, or build with default features",
        spec.label
    )
}
