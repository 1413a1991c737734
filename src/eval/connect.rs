//! From a resolved model to something that can be called: its key and its queue.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use reqwest::Url;

use super::environment::Environment;
use super::keys::key_for;
use super::resolve::ResolvedModel;
use super::spec::CallSpec;
use crate::domain::manifest::ModelSpec;
use crate::engine::Backend;
use crate::error::refuse;
use crate::model::provider::{self};
use crate::model::{Client, CustomModel, Limits, Pacer, Remote, Route};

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
        let (label, (key, advice)) = (
            &model.spec.label,
            key_for(environment, model, address, models),
        );
        let hosted = address.url.scheme() == "https"
            && Url::parse(address.provider.base_url)
                .is_ok_and(|usual| usual.origin() == address.url.origin());
        match key {
            None if hosted => refuse!(
                "{label} needs an API key for {}: {advice}. For a server of your own, give {}",
                address.url.host_str().unwrap_or_default(),
                model.side.url_setting()
            ),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                refuse!(
                    "the API key for {label} has a space or a character that no key has: {advice}"
                )
            }
            _ => {}
        }
        if calls.max_cost.is_some()
            && model.spec.price.is_none()
            && (!address.provider.may_report_cost || (hosted && address.provider.name == "chat"))
        {
            refuse!(
                "`max_cost` needs the price of {label}. Add to mesamask.toml, in dollars per million tokens:\n  [prices.\"{label}\"]\n  input = 2.0\n  output = 8.0"
            );
        }
    }
    Ok(())
}

/// One backend for each model. Models at one endpoint share its queue.
pub async fn connect(
    environment: &Environment,
    models: &[&ResolvedModel],
    calls: &CallSpec,
) -> Result<Vec<Backend>> {
    let (client, secrets) = (Route::client()?, environment.secrets());
    let mut pacers: HashMap<Option<&str>, Rc<Pacer>> = HashMap::new();
    let mut backends: Vec<Backend> = Vec::new();
    for (index, model) in models.iter().enumerate() {
        if let Some(custom) = &model.custom {
            // One model in two roles still has one limit on calls in flight.
            let earlier = models[..index]
                .iter()
                .position(|other| other.spec.model == model.spec.model);
            let timeout = Duration::from_secs_f64(calls.timeout);
            let client = Client::Custom(CustomModel::new(
                custom.clone(),
                calls.concurrency,
                timeout,
                secrets.clone(),
            ));
            backends.push(earlier.map_or_else(
                || Backend::Model(Rc::new(client)),
                |earlier| backends[earlier].clone(),
            ));
            continue;
        }
        let Some(address) = &model.address else {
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
        };
        let pacer = pacers
            .entry(model.spec.endpoint.as_deref())
            .or_insert_with(|| Rc::new(Pacer::new(limits)))
            .clone();
        let (key, key_advice) = key_for(environment, model, address, models);
        let url_advice = format!(
            "correct the address in {} or {}",
            address.provider.url_variables[0],
            model.side.url_setting()
        );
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
            provider::resolve(&model.spec.model).1,
            model.spec.sampling.clone(),
            pacer,
            calls.max_retries,
            calls.stream,
        );
        backends.push(Backend::Model(Rc::new(Client::Remote(Box::new(remote)))));
    }
    Ok(backends)
}

#[cfg(feature = "embedded")]
async fn embedded(environment: &Environment, spec: &ModelSpec) -> Result<Backend> {
    let (name, downloads) = (
        spec.model.split_once('/').map_or("", |(_, name)| name),
        environment.downloads(),
    );
    if cfg!(debug_assertions) {
        environment
            .notice("warning: this is a debug build, in which embedded models are very slow; build in release mode");
    }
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
