//! A provider as it would be after a change, and the rule that a key never goes to a new address.

use super::Present;
use crate::config::{HttpUrl, ProviderConfig, VariableName, presets};
use crate::home::Env;
use crate::protocol::{Error, KeySource, ProviderChange};
use crate::providers::inspect::Endpoint;
use crate::secrets::Secret;
use crate::text;

const MAX_NAME_BYTES: usize = 64;
const MAX_FIELD_BYTES: usize = 4096;

pub(super) struct Draft {
    pub entry: ProviderConfig,
    /// Holds its key, if it has one, and nothing else.
    pub env: Env,
    /// A key to store, and its name.
    pub key: Option<(String, Secret)>,
    /// The name of a stored key that nothing will use any more.
    pub obsolete_key: Option<String>,
}

impl Draft {
    pub fn new(present: &Present, name: &str, change: &ProviderChange) -> Result<Self, Error> {
        let mut entry = changed_entry(present, name, change)?;
        let given = change.api_key.as_deref().map(str::trim);
        if given.is_some() {
            (entry.api_key_env, entry.own_secret) = (None, None);
        }
        let endpoint = Endpoint::of(name, &entry).map_err(Error::bad_request)?;
        let mut obsolete_key = given.and(present.own_stored_key(name));
        if let Some(key) = given.filter(|key| !key.is_empty()).map(Secret::new) {
            let key_name = key_name(present, name, &endpoint);
            obsolete_key.take_if(|obsolete| *obsolete == key_name);
            entry.api_key_env = Some(VariableName(key_name.clone()));
            entry.own_secret = entry.api_key_env.clone();
            let env = [(key_name.clone(), key.expose().into())].into();
            return Ok(Self { entry, env, key: Some((key_name, key)), obsolete_key });
        }
        let mut env = Env::new();
        if let Some(key_name) = &endpoint.key_name {
            let source = present.source(key_name);
            let is_dropped = source == KeySource::Stored && obsolete_key.as_ref() == Some(key_name);
            if !is_dropped && (source != KeySource::None || entry.api_key_env.is_some()) {
                check_address(present, key_name, &endpoint, given)?;
                let value = match source {
                    KeySource::Environment => present.env.get(key_name).cloned(),
                    _ => present.stored.get(key_name).map(|key| key.expose().into()),
                };
                env.extend(value.map(|value| (key_name.clone(), value)));
            }
        }
        Ok(Self { entry, env, key: None, obsolete_key })
    }
}

/// What merely repeats the catalog's view of the provider changes nothing.
fn changed_entry(present: &Present, name: &str, change: &ProviderChange) -> Result<ProviderConfig, Error> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_name =
        name.starts_with(char::is_alphanumeric) && name.len() <= MAX_NAME_BYTES && name.chars().all(is_word);
    if present.entry(name).is_none() && !is_name {
        return Err(Error::bad_request(format!(
            "A provider's name is up to {MAX_NAME_BYTES} letters, digits, hyphens, underscores and dots."
        )));
    }
    if [&change.preset, &change.base_url, &change.api_key]
        .into_iter()
        .flatten()
        .any(|text| text.len() > MAX_FIELD_BYTES)
    {
        return Err(Error::bad_request(format!("An address or a key has at most {MAX_FIELD_BYTES} bytes.")));
    }
    let (mut entry, before) = (present.entry(name).cloned().unwrap_or_default(), present.endpoint(name));
    match change.base_url.as_deref().map(str::trim) {
        Some("") => entry.base_url = None,
        Some(url) if before.as_ref().is_none_or(|before| before.shown_url() != url.trim_end_matches('/')) => {
            let url = HttpUrl::try_from(url.to_owned());
            entry.base_url =
                Some(url.map_err(|problem| Error::bad_request(format!("base_url: {problem}.")))?);
        }
        _ => {}
    }
    match change.preset.as_deref().map(str::trim) {
        Some("") => entry.preset = None,
        Some(word) => {
            let unknown = || Error::bad_request(format!("There is no preset `{}`.", text::brief(word, 100)));
            let preset = presets::named(word).ok_or_else(unknown)?.name;
            if entry.preset(name).is_none_or(|implied| implied.name != preset) {
                entry.preset = Some(preset.into());
            }
        }
        None => {}
    }
    if change.kind.is_some() && change.kind != Endpoint::of(name, &entry).ok().map(|endpoint| endpoint.kind) {
        entry.kind = change.kind;
    }
    Ok(entry)
}

/// A key that is not given again goes only where it went before; an unused one, only to its vendor.
fn check_address(
    present: &Present,
    key: &str,
    endpoint: &Endpoint,
    given: Option<&str>,
) -> Result<(), Error> {
    let is_known = match present.users_of(key).as_slice() {
        [] => vendor_key(endpoint) == Some(key),
        users => users.iter().any(|(_, user)| user.url == endpoint.url),
    };
    let advice = match given {
        _ if is_known => return Ok(()),
        None => "Give `api_key` for it, or an empty one if it needs none",
        Some(_) => "To use it with no key, give the provider a name that is not a preset's, and no preset",
    };
    Err(Error::bad_request(format!("The key in {key} is not meant for {}. {advice}.", endpoint.shown_url())))
}

/// The usual name of the key, if the address is a well-known service's own.
fn vendor_key(endpoint: &Endpoint) -> Option<&'static str> {
    let preset =
        presets::hosting(&endpoint.url).filter(|preset| preset.url().origin() == endpoint.url.origin())?;
    preset.key_variables.first().copied()
}

/// A name that no variable hides and nothing else reads. A new address gets a new name, so that at
/// no moment do the two files pair a key with an address that it was not given for.
fn key_name(present: &Present, provider: &str, endpoint: &Endpoint) -> String {
    let is_usual = |key: &str| presets::ALL.iter().any(|preset| preset.key_variables.contains(&key));
    let suits = |key: &str| !is_usual(key) || vendor_key(endpoint) == Some(key);
    let kept = present
        .endpoint(provider)
        .filter(|before| before.url == endpoint.url)
        .and_then(|before| before.key_name);
    let is_own = |key: &String| match present.source(key) {
        KeySource::Environment => false,
        KeySource::Stored => present.own_stored_key(provider).is_some(),
        KeySource::None => present.users_of(key).len() == 1,
    };
    if let Some(key) = kept.filter(|key| is_own(key) && suits(key)) {
        return key;
    }
    let stem = vendor_key(endpoint).map_or_else(
        || provider.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_uppercase() + "_API_KEY",
        String::from,
    );
    let mut names = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
    let is_free = |key: &String| {
        suits(key) && present.source(key) == KeySource::None && present.users_of(key).is_empty()
    };
    names.find(is_free).expect("the numbers do not end")
}
