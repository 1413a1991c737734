//! Which key goes to which address.

use std::time::Duration;

use anyhow::Result;
use secrecy::ExposeSecret;

use super::address::Address;
use super::environment::Environment;
use super::resolve::ResolvedModel;
use crate::error::{bad_input, refuse};
use crate::model::Secrets;
use crate::model::aws::AwsAccount;
use crate::model::credential::{Credential, KeyCommand, Source};
use crate::model::provider::{Cloud, ENTRA_TOKEN};

const COMMAND_DEADLINE: Duration = Duration::from_secs(30);

/// The key for `model`, and what to say if it is missing or refused.
///
/// A provider's key always goes to that provider's own address. It goes to another address only
/// if no other model of the command would send it somewhere else.
fn key_for(
    environment: &Environment,
    model: &ResolvedModel,
    address: &Address,
    all: &[&ResolvedModel],
) -> (Option<String>, String) {
    let own_variable = |model: &ResolvedModel| {
        let for_side = Some(model.side.key_variable()).filter(|name| {
            environment.variable(name).is_some()
                && model
                    .address
                    .as_ref()
                    .is_some_and(|address| !address.at_home)
        });
        model
            .named
            .api_key_env
            .clone()
            .or(for_side.map(str::to_owned))
    };
    let usual = address.provider.key_variables;
    let is_rival = |other: &Address| {
        other.provider.key_variables == usual && other.url.origin() != address.url.origin()
    };
    let contested = !address.at_home
        && all
            .iter()
            .filter_map(|other| {
                other.address.as_ref().filter(|other_address| {
                    other_address.at_home
                        || (own_variable(other).is_none() && other.named.api_key_command.is_none())
                })
            })
            .any(is_rival);
    let variable = match own_variable(model) {
        Some(variable) => variable,
        None if contested => {
            return (
                None,
                format!(
                    "{} is not sent to two hosts, so set {} for this one",
                    usual[0],
                    model.side.key_variable()
                ),
            );
        }
        None => usual
            .iter()
            .find(|name| environment.variable(name).is_some())
            .unwrap_or(&usual[0])
            .to_string(),
    };
    let key = environment.variable(&variable);
    let advice = format!(
        "{} {variable}, in the environment or in .env",
        if key.is_some() { "check" } else { "set" }
    );
    (key, advice)
}

/// Where the key for `model` comes from, and what to say if it is refused.
pub fn source_for(
    environment: &Environment,
    model: &ResolvedModel,
    address: &Address,
    all: &[&ResolvedModel],
    timeout: Duration,
) -> Result<(Source, String)> {
    let label = &model.spec.label;
    if let Some([program, arguments @ ..]) = model.named.api_key_command.as_deref() {
        let command = KeyCommand {
            program: program.clone(),
            arguments: arguments.to_vec(),
            deadline: timeout.min(COMMAND_DEADLINE),
        };
        return Ok((
            Source::Command(command),
            "check the account that its api_key_command uses".into(),
        ));
    }
    let (key, advice) = key_for(environment, model, address, all);
    if let Some(key) = key {
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            refuse!("the API key for {label} has a space or a character that no key has: {advice}");
        }
        return Ok((Source::Key(key.into()), advice));
    }
    if model.named.headers.may_hold_a_key() {
        return Ok((
            Source::None,
            format!("check its headers in mesamask.toml, or {advice}"),
        ));
    }
    if let Some((Cloud::Bedrock, region)) = address.provider.cloud.zip(address.region.as_deref())
        && let Some(account) = AwsAccount::find(region, |name| environment.variable(name))
    {
        return Ok((
            Source::Aws(account),
            "check your AWS credentials, and that they may invoke this model in this region".into(),
        ));
    }
    if !address.is_hosted {
        return Ok((Source::None, advice));
    }
    let other_way = match address.provider.cloud {
        Some(Cloud::Bedrock) => "Or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Profiles and roles need the wheel, or a build with --features aws".into(),
        Some(Cloud::Vertex) => r#"It takes an access token. Better, give the model api_key_command = ["gcloud", "auth", "print-access-token"] in mesamask.toml"#.into(),
        None => format!("For a server of your own, give {}", model.side.url_setting()),
    };
    refuse!(
        "{label} needs an API key for {}: {advice}. {other_way}",
        address.url.host_str().unwrap_or_default()
    )
}

/// The credential for `model`, with its first key in hand, and what to say if that is refused.
pub async fn credential_for(
    environment: &Environment,
    model: &ResolvedModel,
    address: &Address,
    all: &[&ResolvedModel],
    timeout: Duration,
    secrets: &Secrets,
) -> Result<(Credential, String)> {
    let (source, advice) = source_for(environment, model, address, all, timeout)?;
    if let Source::Command(KeyCommand { program, .. }) = &source {
        environment.notice(&format!(
            "Running \"{program}\" for the key of {}, as its api_key_command says.",
            model.spec.label
        ));
    }
    let is_entra_token = address.provider.key_variables.contains(&ENTRA_TOKEN)
        && match &source {
            Source::Key(key) => {
                environment.variable(ENTRA_TOKEN).as_deref() == Some(key.expose_secret())
            }
            _ => true,
        };
    let header = address.provider.key_header.filter(|_| !is_entra_token);
    let credential = Credential::new(source, header, secrets.clone())
        .await
        .map_err(|fault| bad_input!("{}: {fault}", model.spec.label))?;
    Ok((credential, advice))
}
