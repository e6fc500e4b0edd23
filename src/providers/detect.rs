//! Providers for a configuration that names none: those with a key in the environment, else a
//! server on this machine.

use super::provider::Provider;
use super::wires::json::list;
use crate::config::{Config, HttpUrl, NetworkConfig, ProviderConfig, WireKind, presets};
use crate::home::Env;
use crate::secrets::Secret;
use futures_util::future::join_all;
use std::collections::BTreeMap;
use std::time::Duration;

pub const MODEL: &str = "ERRAND_MODEL";
const DETECT_URLS: &str = "ERRAND_DETECT_URLS";
/// Ollama's and llama.cpp's.
const USUAL_URLS: &str = "http://127.0.0.1:11434 http://127.0.0.1:8080";
const DETECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The variables by which the vendors' own clients are pointed at another server.
const BASE_URLS: [(&str, &str); 2] = [("openai", "OPENAI_BASE_URL"), ("anthropic", "ANTHROPIC_BASE_URL")];

pub type Entry = (String, ProviderConfig);

/// Whether one of the [`variables`] is a setting. Any other holds a key, whatever it is called.
pub fn is_setting(name: &str) -> bool {
    [MODEL, DETECT_URLS].contains(&name) || BASE_URLS.iter().any(|(_, variable)| *variable == name)
}

/// The part of `env` that discovery depends on.
pub fn variables(config: &Config, env: &Env) -> Env {
    let mut names = vec![MODEL];
    if config.providers.is_empty() {
        names.push(DETECT_URLS);
        names.extend(BASE_URLS.map(|(_, variable)| variable));
        names.extend(presets::ALL.iter().flat_map(|preset| preset.key_variables));
    }
    for (name, provider) in &config.providers {
        names.extend(key_variables(name, provider));
    }
    let set = names.into_iter().filter_map(|name| Some((name.to_owned(), env.get(name)?.trim().to_owned())));
    set.filter(|(name, value)| !value.is_empty() || name == DETECT_URLS).collect()
}

/// `env`, with stored secrets in place of the key variables that it lacks.
pub fn with_stored_keys(config: &Config, env: &Env, stored: &BTreeMap<String, Secret>) -> Env {
    // A stored key does not follow a variable to another server.
    let is_moved =
        |name| BASE_URLS.iter().any(|(moved, variable)| *moved == name && value(env, variable).is_some());
    let detectable =
        presets::ALL.iter().filter(|preset| config.providers.is_empty() && !is_moved(preset.name));
    let configured = config.providers.iter().flat_map(|(name, entry)| key_variables(name, entry));
    let names = configured.chain(detectable.flat_map(|preset| preset.key_variables.iter().copied()));
    let lacking = names.filter(|name| value(env, name).is_none());
    let keys = lacking.filter_map(|name| Some((name.into(), stored.get(name)?.expose().into())));
    env.clone().into_iter().chain(keys).collect()
}

/// A variable that is set to nothing counts as unset.
pub fn value<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Where a provider's key is looked for, in order.
pub fn key_variables<'a>(name: &str, entry: &'a ProviderConfig) -> Vec<&'a str> {
    match &entry.api_key_env {
        Some(variable) => vec![&variable.0],
        None => entry.preset(name).map(|preset| preset.key_variables.to_vec()).unwrap_or_default(),
    }
}

/// Each is a provider, or why one that the owner seems to want cannot be used.
pub async fn providers(network: &NetworkConfig, env: &Env) -> Vec<Result<Entry, String>> {
    let keyed = keyed(env);
    if !keyed.is_empty() {
        return keyed;
    }
    let chosen = env.get(DETECT_URLS);
    let urls =
        chosen.map_or(USUAL_URLS, String::as_str).split([',', ' ', '\n']).filter(|url| !url.is_empty());
    let mut found = join_all(urls.map(|url| local_server(url, network))).await;
    // It is no problem that nothing runs at the usual addresses.
    found.retain(|server| server.is_ok() || chosen.is_some());
    let mut names = Vec::new();
    for (name, _) in found.iter_mut().flatten() {
        names.push(name.clone());
        if let count @ 2.. = names.iter().filter(|earlier| *earlier == name).count() {
            *name = format!("{name}-{count}");
        }
    }
    found
}

/// Those that the variables alone name.
pub fn keyed(env: &Env) -> Vec<Result<Entry, String>> {
    presets::ALL.iter().filter_map(|preset| from_variables(preset, env)).collect()
}

fn from_variables(preset: &presets::Preset, env: &Env) -> Option<Result<Entry, String>> {
    let key = preset.key_variables.iter().find(|variable| value(env, variable).is_some());
    let variable = BASE_URLS.iter().find(|(name, _)| *name == preset.name).map(|(_, variable)| *variable);
    let Some((variable, url)) = variable.and_then(|variable| Some((variable, value(env, variable)?))) else {
        return key.map(|_| Ok((preset.name.into(), ProviderConfig::default())));
    };
    // Other programs set Anthropic's address alone, and sign in there in ways of their own.
    if key.is_none() && preset.name != "openai" {
        return None;
    }
    // A key that was meant for another server never goes to the vendor, even if that URL is wrong.
    let entry =
        HttpUrl::try_from(url.to_owned()).map_err(|problem| format!("{variable}: {problem}.")).map(|url| {
            let is_own = presets::hosting(&url.0).is_some_and(|host| host.name == preset.name);
            let kind = if preset.name == "openai" { WireKind::Openai } else { WireKind::Anthropic };
            let api_key_env = key.and_then(|variable| variable.to_string().try_into().ok());
            ProviderConfig {
                kind: (!is_own).then_some(kind),
                base_url: Some(url),
                api_key_env,
                ..<_>::default()
            }
        });
    Some(entry.map(|entry| (preset.name.into(), entry)))
}

/// Finds out what runs at `url`. No key is sent there.
async fn local_server(url: &str, network: &NetworkConfig) -> Result<Entry, String> {
    let mut root =
        HttpUrl::try_from(url.to_owned()).map_err(|problem| format!("{DETECT_URLS}: {problem}."))?;
    let path = root.0.path().trim_end_matches('/').trim_end_matches("/v1").to_owned();
    root.0.set_path(&path);
    let mut entry = ProviderConfig { base_url: Some(root.clone()), ..<_>::default() };
    let server = Provider::new("local", &entry, network, &Env::new())?;
    let identify = async {
        let listing = server.look_up("v1/models").await;
        let owner =
            listing.as_ref().ok().and_then(|listing| list(&listing["data"]).first()?["owned_by"].as_str());
        match owner {
            Some("llamacpp") => Ok("llamacpp"),
            Some("vllm") => Ok("vllm"),
            Some("organization_owner") => Ok("lmstudio"),
            _ if server.look_up("api/tags").await.is_ok_and(|tags| tags["models"].is_array()) => Ok("ollama"),
            _ => match listing {
                Ok(listing) if listing["data"].is_array() => Ok("local"),
                Ok(_) => Err(format!("{server} is not a model server. Check {DETECT_URLS}.")),
                Err(fault) => Err(fault.into_failure(&server, None).message),
            },
        }
    };
    let late = |_| format!("{server} did not answer. Check that it is running.");
    let name = tokio::time::timeout(DETECT_TIMEOUT, identify).await.map_err(late)??;
    root.0.set_path(&format!("{path}/v1"));
    entry.base_url = Some(root);
    entry.preset = presets::named(name).map(|preset| preset.name.into());
    Ok((name.into(), entry))
}
