//! Which key goes to which address.

use super::address::Address;
use super::environment::Environment;
use super::resolve::ResolvedModel;

/// The key for `model`, and what to say if it is missing or refused.
///
/// A provider's key always goes to that provider's own address. It goes to another address only
/// if no other model of the command would send it somewhere else.
pub fn key_for(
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
                other
                    .address
                    .as_ref()
                    .filter(|other_address| other_address.at_home || own_variable(other).is_none())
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
