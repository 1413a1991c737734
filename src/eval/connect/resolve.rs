//! From a model's name to its settings and address.

use std::sync::Arc;

use anyhow::Result;

use super::address::{Address, EndpointSources};
use super::config::NamedModel;
use super::environment::{Environment, JUDGE_KEY, MODEL_KEY};
use crate::domain::manifest::{ModelKind, ModelSpec, Panel, Sampling};
use crate::domain::rubric::RubricSet;
use crate::domain::secret::{hide_in_fields, is_secret_name, looks_like_a_secret};
use crate::domain::text::digest;
use crate::domain::usage::Price;
use crate::error::refuse;
use crate::eval::spec::JudgeSpec;
use crate::model::Model;
use crate::model::provider;

pub const SCREEN: &str = "nli/cross-encoder/nli-deberta-v3-base";
pub const LOCAL_MODEL: &str = "local/HuggingFaceTB/SmolLM2-360M-Instruct";
pub const NAME_A_JUDGE: &str = "name a judge with `judge`; no paid model is ever a default. For example:\n  \
    `judge=openai/NAME`      a hosted model, with OPENAI_API_KEY\n  \
    `judge=vllm/NAME`        a model that you serve (try it with `mesamask judge check`)\n  \
    `judge=nli/`    the embedded screen: free, and not comparable with a rubric judge";

#[derive(Clone, Copy, PartialEq)]
pub enum ModelUse {
    Model,
    Judge,
}

/// A model with its settings and address worked out.
#[derive(Clone)]
pub struct ResolvedModel {
    pub spec: ModelSpec,
    pub side: ModelUse,
    pub named: NamedModel,
    /// The sampling that is sent. That of `spec` is stored, so any secret in its extra body is hidden.
    pub sampling: Sampling,
    /// The secrets in its extra body and its address.
    pub secrets: Vec<String>,
    /// `None` for a model in this process.
    pub address: Option<Address>,
    pub custom: Option<Arc<dyn Model>>,
}

impl ModelUse {
    pub fn url_setting(self) -> &'static str {
        if self == Self::Model {
            "`model_base_url`"
        } else {
            "`judge_base_url`"
        }
    }

    pub fn key_variable(self) -> &'static str {
        if self == Self::Model {
            MODEL_KEY
        } else {
            JUDGE_KEY
        }
    }
}

impl ResolvedModel {
    /// What is `given` outranks the model's entry in `mesamask.toml`, which outranks `fallback`.
    pub fn new(
        environment: &Environment,
        side: ModelUse,
        label: &str,
        base_url: Option<&str>,
        given: Sampling,
        fallback: impl FnOnce(&str) -> Sampling,
    ) -> Result<Self> {
        let named = environment
            .config
            .models
            .get(label)
            .cloned()
            .unwrap_or_default();
        let custom = environment
            .models
            .iter()
            .find(|model| model.name() == label)
            .cloned();
        let name = match named.model.as_deref().unwrap_or(label).trim() {
            "nli" | "nli/" => SCREEN,
            "local/" => LOCAL_MODEL,
            name => name,
        };
        let sources = EndpointSources {
            environment,
            side,
            named: &named,
            chosen: base_url.or(named.base_url.as_deref()),
            is_from_config: base_url.is_none() && named.base_url.is_some(),
        };
        let (mut provider, mut model) = provider::resolve(name);
        if custom.is_none() && sources.means_a_gateway(provider) {
            environment.notice(&format!(
                "{label} is taken for a name at your Chat Completions gateway. To call {}/ itself, give the model a region in mesamask.toml.",
                provider.name
            ));
            (provider, model) = (&provider::CHAT, name);
        }
        if model.is_empty() {
            refuse!("\"{label}\" names no model; write provider/model, as in vllm/my-model");
        }
        let embedded =
            custom.is_none() && matches!(ModelKind::of(name), ModelKind::Local | ModelKind::Screen);
        let full_name = match custom {
            Some(_) => format!("{}/{label}", ModelKind::CUSTOM_PREFIX),
            None if embedded => name.to_owned(),
            None => format!("{}/{model}", provider.name),
        };
        let mut fallback = fallback(&full_name);
        if let Some(custom) = &custom {
            // A protocol's settings are only defaults, so a function gets those that it takes.
            fallback
                .temperature
                .take_if(|_| !custom.takes_setting("temperature"));
            fallback.top_p.take_if(|_| !custom.takes_setting("top_p"));
            fallback
                .max_tokens
                .take_if(|_| !custom.takes_setting("max_tokens"));
        }
        let sampling = Sampling {
            temperature: given
                .temperature
                .or(named.temperature)
                .or(fallback.temperature),
            top_p: given.top_p.or(named.top_p).or(fallback.top_p),
            max_tokens: given
                .max_tokens
                .or(named.max_tokens)
                .or(fallback.max_tokens),
            reasoning_effort: given.reasoning_effort.or(named.reasoning_effort.clone()),
            extra_body: named
                .extra_body
                .clone()
                .into_iter()
                .chain(given.extra_body)
                .collect(),
        };
        if let Some(custom) = &custom
            && let Some(name) = sampling
                .by_name()
                .keys()
                .find(|name| !custom.takes_setting(name))
        {
            refuse!(
                "{label} is a function with no parameter named {name}, so that setting would have no effect; give it one, or leave the setting out"
            );
        }
        let address = (!embedded && custom.is_none())
            .then(|| sources.address(provider))
            .transpose()?;
        let price = [label, name, model]
            .iter()
            .find_map(|name| environment.config.prices.get(*name))
            .copied()
            .or(embedded.then(Price::default));
        let known_secrets = environment.secrets();
        let mut stored_sampling = sampling.clone();
        let mut secrets = hide_in_fields(&mut stored_sampling.extra_body, &|text| {
            known_secrets.is_in(text)
        });
        let mut routing = Vec::new();
        if let Some(Address { url, .. }) = &address {
            routing = named
                .headers
                .without_secrets(|name| environment.variable(name));
            secrets.extend(url.password().map(str::to_owned));
            for (name, value) in url.query_pairs() {
                // Azure Functions call their key `code`.
                if is_secret_name(&name)
                    || name == "code"
                    || looks_like_a_secret(&value)
                    || known_secrets.is_in(&value)
                {
                    secrets.push(value.into());
                } else {
                    routing.push(format!("{name}={value}"));
                }
            }
        }
        routing.sort();
        Ok(Self {
            spec: ModelSpec {
                endpoint: address
                    .as_ref()
                    .map(|address| known_secrets.address(&address.url)),
                routing: (!routing.is_empty()).then(|| digest(&[&routing.join("\n")])),
                price,
                ..ModelSpec::new(label, &full_name, stored_sampling)
            },
            sampling,
            secrets,
            side,
            named,
            address,
            custom,
        })
    }

    /// A function that takes no settings.
    pub fn of_function(spec: ModelSpec, side: ModelUse, function: Arc<dyn Model>) -> Self {
        Self {
            spec,
            side,
            named: NamedModel::default(),
            sampling: Sampling::default(),
            secrets: Vec::new(),
            address: None,
            custom: Some(function),
        }
    }

    pub fn has_batch_api(&self) -> bool {
        self.address
            .as_ref()
            .is_some_and(|address| address.provider.has_batch_api)
    }
}

pub fn resolve_judges(
    environment: &Environment,
    judging: &JudgeSpec,
) -> Result<Vec<ResolvedModel>> {
    if judging.judge.is_empty() {
        refuse!("{NAME_A_JUDGE}");
    }
    let judge = |label: &String| {
        ResolvedModel::new(
            environment,
            ModelUse::Judge,
            label,
            judging.judge_base_url.as_deref(),
            judging.sampling(),
            |_| Sampling::default(),
        )
    };
    let judges = judging
        .judge
        .iter()
        .map(judge)
        .collect::<Result<Vec<_>>>()?;
    if judges.iter().any(|judge| judge.spec.is_screen()) && (judges.len() > 1 || judging.swap) {
        refuse!(
            "the nli/ screen has no checklist and reads in no order, so it cannot sit on a panel or take `swap`"
        );
    }
    if let Some((_, twice)) = judges.iter().enumerate().find(|(index, judge)| {
        judges[..*index]
            .iter()
            .any(|earlier| earlier.spec.key == judge.spec.key)
    }) {
        refuse!("the judge {} is named twice", twice.spec.label);
    }
    Ok(judges)
}

pub fn panel(judges: &[ResolvedModel], rubrics: RubricSet, swap: bool) -> Panel {
    Panel {
        judges: judges.iter().map(|judge| judge.spec.clone()).collect(),
        rubrics,
        swap,
        checks: Vec::new(),
    }
}
