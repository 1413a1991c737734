//! Which key goes to which address.

use std::time::Duration;

use anyhow::Result;
use secrecy::ExposeSecret;

use super::address::{Address, Origin};
use super::environment::Environment;
use super::resolve::ResolvedModel;
use super::settings_files::needs_trust;
use crate::error::{bad_input, refuse};
use crate::model::Secrets;
use crate::model::aws::AwsAccount;
use crate::model::credential::{Credential, KeyCommand, Source};
use crate::model::provider::{Cloud, ENTRA_TOKEN, PROVIDERS};

const COMMAND_DEADLINE: Duration = Duration::from_secs(30);

/// Whether the provider's own key may go to `address`. A service's goes only to that service, or to an address that
/// the user's environment or settings file gives for it.
fn takes_the_providers_key(address: &Address) -> bool {
    !address.provider.is_a_service()
        || address.at_home
        || address.is_hosted
        || address.origin == Origin::Config
}

/// The variable that holds the key for `model`, and what to say if that key is missing or refused.
///
/// A provider's key always goes to that provider's own address. It goes to another address only
/// if no other model of the command would send it somewhere else.
fn key_variable(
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
        None if !takes_the_providers_key(address) => {
            let advice = format!(
                "{} goes only to its provider's address, so set {} for this one",
                usual[0],
                model.side.key_variable()
            );
            return (None, advice);
        }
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
    let is_set = environment.variable(&variable).is_some();
    let advice = format!(
        "{} {variable}, in the environment or in .env",
        if is_set { "check" } else { "set" }
    );
    (is_set.then_some(variable), advice)
}

/// The file that chose where the model's calls go, if that file is not approved.
fn untrusted_source(environment: &Environment, address: &Address) -> Option<String> {
    if !environment.untrusted_proxies().is_empty() {
        return Some(".env".into());
    }
    // Anyone can have a host at Azure.
    if address.is_hosted && address.provider.name != "azure" {
        return None;
    }
    match address.origin {
        Origin::Config => Some(environment.untrusted_config()?.display().to_string()),
        Origin::Variable(name) => environment
            .is_from_untrusted_dotenv(name)
            .then(|| ".env".into()),
        Origin::BuiltIn | Origin::Flag => None,
    }
}

/// Refuses to send `secret` to an address that a file of this folder chose, unless the file is approved.
fn require_trusted_address(
    environment: &Environment,
    address: &Address,
    secret: &str,
) -> Result<()> {
    let Some(file) = untrusted_source(environment, address) else {
        return Ok(());
    };
    let mut place = environment.secrets().address(&address.url);
    if let Some(proxy) = environment.untrusted_proxies().first() {
        place += &format!(" through the proxy in its {proxy}");
    }
    refuse!(
        "{}",
        needs_trust(&file, &format!("send {secret} to {place}"))
    )
}

/// Refuses what a file of this folder may not do with the model's address and headers until it is approved.
fn require_trusted_route(
    environment: &Environment,
    model: &ResolvedModel,
    address: &Address,
) -> Result<()> {
    let mut addresses = environment.untrusted_proxies();
    if let Origin::Variable(name) = address.origin {
        addresses.push(name.into());
    }
    if let Some(refusal) = environment.refusal_of_addresses(&addresses) {
        refuse!("{refusal}");
    }
    let headers = &model.named.headers;
    if let Some(variable) = headers
        .variables()
        .find(|name| is_the_users_secret(environment, address, name))
    {
        require_trusted_address(environment, address, variable)?;
    }
    if headers.may_hold_a_key() && environment.untrusted_config().is_none() {
        require_trusted_address(
            environment,
            address,
            &format!("the headers of {}", model.spec.label),
        )?;
    }
    Ok(())
}

/// A file may send its own key to its own address. A service's key in `.env` is not that of `mesamask.toml`: the user
/// may well have put it beside a stranger's file.
fn is_the_users_secret(environment: &Environment, address: &Address, variable: &str) -> bool {
    let is_a_services_key = PROVIDERS
        .iter()
        .any(|provider| provider.is_a_service() && provider.key_variables.contains(&variable));
    environment.is_from_shell(variable) || (address.origin == Origin::Config && is_a_services_key)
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
    require_trusted_route(environment, model, address)?;
    if let Some([program, arguments @ ..]) = model.named.api_key_command.as_deref() {
        if let Some(file) = environment.untrusted_config() {
            refuse!(
                "{}",
                needs_trust(
                    &file.display().to_string(),
                    &format!("run \"{program}\" for the key of {label}")
                )
            );
        }
        require_trusted_address(environment, address, &format!("the key of {label}"))?;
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
    let (variable, advice) = key_variable(environment, model, address, all);
    if let Some(variable) = variable
        && let Some(key) = environment.variable(&variable)
    {
        if is_the_users_secret(environment, address, &variable) {
            require_trusted_address(environment, address, &variable)?;
        }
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
        && takes_the_providers_key(address)
        && let Some(account) = AwsAccount::find(region, |name| environment.variable(name))
    {
        require_trusted_address(environment, address, "your AWS credentials")?;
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
