//! What a service needs of the shell's variables: keys for the secret store, and settings for its unit.

use crate::cli::{CliError, Result};
use crate::config::mcp::references;
use crate::config::{Config, SearchProvider};
use crate::frontends::chat::KINDS;
use crate::home::{Env, Home};
use crate::providers;
use crate::vault::Vault;

const SETTINGS: &str = "PATH LANG LC_ALL TZ RUST_LOG SSL_CERT_FILE SSL_CERT_DIR \
    HTTPS_PROXY https_proxy HTTP_PROXY http_proxy ALL_PROXY all_proxy NO_PROXY no_proxy";

pub struct Carried {
    pub keys: Env,
    /// They hold no secret, since a unit is not kept from other programs.
    pub settings: Env,
    /// The variables that the daemon would use, but that can go to neither place.
    pub left_out: Vec<String>,
}

impl Carried {
    pub fn from_shell(config: &Config, shell: &Env) -> Self {
        let set = |name: &str| {
            let value = shell.get(name)?.trim();
            (!value.is_empty()).then(|| (name.to_owned(), value.to_owned()))
        };
        let (mut settings, mut keys): (Env, Env) = providers::variables(config, shell)
            .into_iter()
            .partition(|(name, _)| providers::is_setting(name));
        settings.extend(SETTINGS.split(' ').filter_map(set));

        // `errand pair` stores the token of a bot that has no table.
        let bots =
            KINDS.iter().filter_map(|(kind, table)| Some(kind.variable(Some(table(config).as_ref()?))));
        let search = [SearchProvider::Brave, SearchProvider::Tavily].map(SearchProvider::key_variable);
        let search = search.into_iter().flatten().map(String::from);
        let named = config.search.api_key_env.iter().map(|name| name.0.clone());
        let servers = config.mcp.values().flat_map(|server| references::names(server));
        keys.extend(bots.chain(search).chain(named).chain(servers).filter_map(|name| set(&name)));

        let has_credentials =
            |name: &String, value: &mut String| name != "PATH" && value.contains(['@', '?']);
        let mut left_out: Vec<_> = settings.extract_if(.., has_credentials).map(|(name, _)| name).collect();
        let others = ["ERRAND_TOKEN"].into_iter().chain(config.sandbox.env.iter().map(String::as_str));
        left_out
            .extend(others.filter_map(set).map(|(name, _)| name).filter(|name| !settings.contains_key(name)));
        Self { keys, settings, left_out }
    }

    /// Stored under its usual name, another server's key would be sent to the vendor.
    pub fn refuse_moved_keys(&self) -> Result<()> {
        for address in self.settings.keys().chain(&self.left_out) {
            let Some(stem) = address.strip_suffix("_BASE_URL") else { continue };
            if self.keys.contains_key(&format!("{stem}_API_KEY")) {
                return Err(CliError::Other(format!(
                    "a service cannot take a key together with {address}. Save the two first:\n  \
                     errand setup --provider {} --base-url \"${address}\" --key-env {stem}_API_KEY",
                    stem.to_lowercase()
                )));
            }
        }
        Ok(())
    }

    pub fn refuse_clashes(&self, home: &Home) -> Result<()> {
        let stored = Vault::new(home).open().secrets;
        match self.keys.iter().find(|(name, key)| stored.get(*name).is_some_and(|old| old.expose() != *key)) {
            Some((name, _)) => Err(CliError::Other(format!(
                "{name} in this shell differs from the stored secret of that name. Unset it to keep the stored \
                 one, or add --replace-keys."
            ))),
            None => Ok(()),
        }
    }

    /// Gives the names of those that were not stored yet.
    pub fn store_keys(&self, home: &Home) -> Result<Vec<&str>> {
        let vault = Vault::new(home);
        let stored = vault.open().secrets;
        let new =
            self.keys.iter().filter(|(name, key)| stored.get(*name).is_none_or(|old| old.expose() != *key));
        new.map(|(name, key)| Ok(vault.set(name, key).map(|()| name.as_str())?)).collect()
    }
}
