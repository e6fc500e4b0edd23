//! OAuth for HTTP servers: signing in, and keeping the tokens in the secret store.

use super::{off_thread, reveal};
use crate::config::mcp::{McpConfig, McpName, digest};
use crate::config::{HttpUrl, NetworkConfig};
use crate::home::{Env, Home};
use crate::net;
use crate::protocol::McpOauth;
use crate::secrets::{self, Secret};
use crate::vault::Vault;
use http_body_util::{BodyExt, Limited};
use rmcp::transport::auth::*;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::sync::Mutex;
use url::Url;

const MAX_METADATA_BYTES: usize = 1 << 20;
const METADATA_TIME: Duration = Duration::from_secs(30);

/// All that a later refresh needs.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// Tells this sign-in from a later one.
    id: String,
    /// The tokens go to no other.
    url: String,
    /// It may be the only way to find the authorization server.
    challenge: Option<String>,
    client_secret: Option<String>,
    tokens: Option<StoredCredentials>,
}

/// The name of the stored secret that holds a server's sign-in.
pub fn secret_name(server: &McpName) -> String {
    format!("{}SIGN_IN_{}", server.secret_prefix(), digest(server.as_str()).to_uppercase())
}

/// Blocks on the disk.
fn read(vault: &Vault, name: &str) -> Result<Option<Record>, String> {
    let stored = vault.look_up(name, &Env::new()).map_err(|error| error.message)?;
    Ok(stored.and_then(|json| serde_json::from_str(json.expose()).ok()))
}

impl Record {
    /// The store masks the record as a whole, but a server would echo one token.
    fn mask(&self) {
        let tokens = serde_json::json!(self.tokens);
        let values = ["access_token", "refresh_token"].map(|name| tokens["token_response"][name].as_str());
        values
            .into_iter()
            .chain([self.client_secret.as_deref()])
            .flatten()
            .for_each(|value| drop(Secret::new(value)));
    }
}

struct Store {
    vault: Vault,
    name: String,
    record: Mutex<Record>,
}

impl Store {
    /// A refresh must not bring back a sign-in that has been ended or replaced meanwhile.
    async fn put(&self, tokens: Option<StoredCredentials>) -> Result<(), AuthError> {
        let mut record = self.record.lock().await;
        let is_first = std::mem::replace(&mut record.tokens, tokens).is_none();
        record.mask();
        let (vault, name, record) = (self.vault.clone(), self.name.clone(), record.clone());
        let write = move || {
            if !is_first && read(&vault, &name)?.is_none_or(|stored| stored.id != record.id) {
                return Ok(());
            }
            vault.set(&name, &serde_json::json!(record).to_string()).map_err(|error| error.message)
        };
        off_thread(write).await.map_err(AuthError::InternalError)
    }
}

#[async_trait::async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.record.lock().await.tokens.clone())
    }

    async fn save(&self, mut tokens: StoredCredentials) -> Result<(), AuthError> {
        // An `id_token` is large, and of no use here.
        tokens.token_response.iter_mut().for_each(|response| response.set_extra_fields(Default::default()));
        self.put(Some(tokens)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }
}

fn failure(error: AuthError) -> String {
    format!("OAuth failed: {error}")
}

/// rmcp's own client keeps a public server from sending Errand to a private address. Behind a
/// proxy, that is for the proxy to judge.
async fn discover(
    url: &Url,
    challenge: Option<&str>,
    network: &NetworkConfig,
) -> Result<AuthorizationManager, String> {
    net::mcp::prepare_tls();
    let mut manager = AuthorizationManager::new(url.as_str()).await.map_err(failure)?;
    if network.proxy.is_some() {
        manager
            .with_client(net::mcp::client(url, network).map_err(|error| error.to_string())?)
            .map_err(failure)?;
    }
    let is_itself = |issuer: &str| Url::parse(issuer).is_ok_and(|issuer| issuer.origin() == url.origin());
    let metadata = match manager.resolve_metadata_from_challenge(challenge).await {
        Err(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
            if is_itself(&expected_issuer) && is_itself(&received_issuer) =>
        {
            let found = metadata_at_root(url, network)
                .await
                .filter(|found| found.issuer.as_ref() == Some(&received_issuer));
            found.ok_or_else(|| {
                failure(AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer })
            })?
        }
        found => found.map_err(failure)?.metadata,
    };
    manager.set_metadata(metadata);
    Ok(manager)
}

/// In the protocol of March 2025 a server has its metadata at its root, whatever path its issuer
/// has. rmcp refuses that, but with one origin there is no other server to be mixed up with.
async fn metadata_at_root(url: &Url, network: &NetworkConfig) -> Option<AuthorizationMetadata> {
    let request =
        net::mcp::client(url, network).ok()?.get(url.join("/.well-known/oauth-authorization-server").ok()?);
    let response = http::Response::from(request.timeout(METADATA_TIME).send().await.ok()?);
    let body = Limited::new(response.into_body(), MAX_METADATA_BYTES).collect().await.ok()?;
    serde_json::from_slice(&body.to_bytes()).ok()
}

/// The stored sign-in for this server, if there is one. It refreshes its tokens as they expire.
pub(super) async fn resume(
    server: &McpName,
    url: &Url,
    home: &Home,
    network: &NetworkConfig,
) -> Result<Option<AuthorizationManager>, String> {
    let (vault, name) = (Vault::new(home), secret_name(server));
    let stored = {
        let (vault, name) = (vault.clone(), name.clone());
        off_thread(move || read(&vault, &name)).await?.filter(|record| record.url == url.as_str())
    };
    let Some(record @ Record { tokens: Some(_), .. }) = stored else { return Ok(None) };
    record.mask();
    let mut manager = discover(url, record.challenge.as_deref(), network).await?;
    let client_id = record.tokens.as_ref().map_or("", |tokens| &tokens.client_id);
    let mut client = OAuthClientConfig::new(client_id, url.as_str());
    client.client_secret.clone_from(&record.client_secret);
    manager.configure_client(client).map_err(failure)?;
    manager.set_credential_store(Store { vault, name, record: record.into() });
    Ok(Some(manager))
}

/// A sign-in that waits for a person to agree in a browser.
pub struct SignIn(AuthorizationSession);

pub struct Attempt<'a> {
    pub server: &'a McpName,
    pub config: &'a McpConfig,
    /// How the server last refused a request.
    pub challenge: Option<String>,
    /// Where the browser is to be sent back to.
    pub redirect: &'a str,
}

impl SignIn {
    /// Blocks on the disk. The earlier sign-in holds until this one is finished.
    pub async fn begin(
        attempt: Attempt<'_>,
        home: &Home,
        env: &Env,
        network: &NetworkConfig,
    ) -> Result<Self, String> {
        let revealed = reveal(attempt.config, home, env)?;
        let HttpUrl(url) = revealed.url.unwrap_or_default().try_into()?;
        let McpOauth { client_id, client_secret, mut scopes, .. } = revealed.oauth;
        let (vault, name) = (Vault::new(home), secret_name(attempt.server));
        let earlier = read(&vault, &name)?.filter(|record| record.url == url.as_str());
        let challenge = attempt.challenge.or_else(|| earlier.as_ref()?.challenge.clone());

        let mut manager = discover(&url, challenge.as_deref(), network).await?;
        let asks_for_more = challenge
            .as_ref()
            .is_some_and(|header| WWWAuthenticateParams::parse(header, &url).is_insufficient_scope());
        if scopes.is_empty() || asks_for_more {
            scopes.extend(manager.select_initial_scopes(&[]).await);
        }
        if asks_for_more {
            scopes.extend(
                earlier.and_then(|record| record.tokens).into_iter().flat_map(|tokens| tokens.granted_scopes),
            );
        }
        scopes.sort();
        scopes.dedup();

        // Registered here, since a session would keep the client's secret to itself.
        let (client_id, client_secret) = match client_id {
            Some(id) => (id, client_secret),
            None => {
                let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
                let client =
                    manager.register_client("Errand", attempt.redirect, &scopes).await.map_err(|error| {
                        format!(
                            "{}. If the server has you register a client yourself, set `oauth.client_id`",
                            failure(error)
                        )
                    })?;
                (client.client_id, client.client_secret)
            }
        };
        let mut request = AuthorizationRequest::new(attempt.redirect)
            .with_initial_scope_selection()
            .with_scopes(scopes)
            .with_preregistered_client(client_id);
        request.client_secret.clone_from(&client_secret);
        let record =
            Record { id: secrets::random_hex(8), url: url.into(), challenge, client_secret, tokens: None };
        manager.set_credential_store(Store { vault, name, record: record.into() });
        AuthorizationSession::new(manager, request).await.map(Self).map_err(|(_, error)| failure(error))
    }

    /// The page on which the person agrees.
    pub fn url(&self) -> &str {
        self.0.get_authorization_url()
    }

    /// Takes the address that the browser was sent back to, and stores the tokens.
    pub async fn finish(&self, returned_to: &Url) -> Result<(), String> {
        self.0.handle_callback_url(returned_to.as_str()).await.map(drop).map_err(failure)
    }
}
