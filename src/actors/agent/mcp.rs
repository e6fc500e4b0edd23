//! Listing, adding, removing and restarting MCP servers. `config.toml` is the truth, and every
//! request first brings the running servers into line with it.

use super::Agent;
use crate::actors::mcp::{Apply, List};
use crate::actors::unavailable;
use crate::config::Config;
use crate::config::edit::Edit;
use crate::config::mcp::{McpConfig, McpName, references};
use crate::home::Home;
use crate::protocol::{Error, ErrorCode, McpRequest, McpServer, McpServerView};
use crate::text;
use crate::tools::mcp::oauth;
use crate::vault::Vault;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// How long a request waits to tell whether a server has started.
const PATIENCE: Duration = Duration::from_secs(30);

impl Agent {
    pub async fn mcp(&self, request: McpRequest) -> Result<Vec<McpServerView>, Error> {
        let (waits, restarts) = (
            !matches!(request, McpRequest::List),
            matches!(request, McpRequest::Put(_) | McpRequest::Restart(_)),
        );
        let (home, actor) = (self.services.home.clone(), self.services.mcp.clone());
        // One task, so that a change is applied even if its client has gone.
        let applied = tokio::spawn(async move {
            let changed = tokio::task::spawn_blocking(move || carry_out(request, &home));
            let (edit, concerned) = changed.await.map_err(unavailable)??;
            let restart = if restarts { concerned.clone() } else { Vec::new() };
            // The file stays locked until here, so changes are applied in the order of their saving.
            let mut servers =
                actor.send(Apply { wanted: edit.config()?.mcp, restart }).await.map_err(unavailable)?;
            servers.retain(|server| concerned.contains(&server.name));
            Ok::<_, Error>(servers)
        });
        let servers = applied.await.map_err(unavailable)??;
        if waits {
            let settled = futures_util::future::join_all(servers.iter().map(|server| server.settled()));
            let _ = tokio::time::timeout(PATIENCE, settled).await;
        }
        Ok(servers.iter().map(|server| server.view()).collect())
    }

    pub(super) async fn mcp_views(&self) -> Result<Vec<McpServerView>, Error> {
        let servers = self.services.mcp.send(List).await.map_err(unavailable)?;
        Ok(servers.iter().map(|server| server.view()).collect())
    }
}

/// The file, still locked, and the servers that the request concerns. Blocks on the disk.
fn carry_out(request: McpRequest, home: &Home) -> Result<(Edit, Vec<McpName>), Error> {
    let (mut edit, vault) = (Edit::open(&home.config())?, Vault::new(home));
    let before = edit.config()?;
    let concerned = match request {
        McpRequest::List | McpRequest::Restart(None) => return Ok((edit, before.mcp.into_keys().collect())),
        McpRequest::Show(name) | McpRequest::Restart(Some(name)) => {
            return Ok((edit, vec![known(&before, &name)?]));
        }
        McpRequest::Put(servers) => put(servers, &mut edit, &vault)?,
        McpRequest::Remove(name) => {
            let name = known(&before, &name)?;
            edit.remove_mcp_server(name.as_str());
            vec![name]
        }
    };
    edit.save()?;
    drop_unused_secrets(&before, &edit.config()?, &vault)?;
    Ok((edit, concerned))
}

fn known(config: &Config, name: &str) -> Result<McpName, Error> {
    config.mcp.keys().find(|known| known.as_str() == name).cloned().ok_or_else(|| {
        let nearest = text::nearest(name, config.mcp.keys().map(McpName::as_str));
        let hint = nearest.map(|nearest| format!(" Did you mean {nearest}?")).unwrap_or_default();
        Error::new(
            ErrorCode::NotFound,
            format!("There is no MCP server named {}.{hint}", text::brief(name, 50)),
        )
    })
}

/// Whatever looks like a secret goes to the store, under a name that no other has.
fn put(servers: BTreeMap<String, McpServer>, edit: &mut Edit, vault: &Vault) -> Result<Vec<McpName>, Error> {
    let (stored, mut secrets, mut names) = (vault.open().secrets, BTreeMap::new(), Vec::new());
    let taken = vault.names()?;
    for (name, server) in servers {
        let name = McpName::try_from(name).map_err(Error::bad_request)?;
        McpConfig::try_from(server.clone())
            .map_err(|fault| Error::bad_request(format!("{name}: {fault}")))?;
        let entry = references::replace_secrets(&server, |label, value| {
            let stem = name.secret_prefix() + text::head(&references::as_variable(label), 64);
            let numbered =
                (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
            let fits = |candidate: &String| match (secrets.get(candidate), stored.get(candidate)) {
                (Some(new), _) => new == value,
                (None, Some(old)) => old.expose() == value,
                (None, None) => !taken.contains(candidate),
            };
            let chosen = numbered.into_iter().find(fits).expect("the numbers do not end");
            secrets.insert(chosen.clone(), value.to_owned());
            references::to(&chosen)
        });
        edit.put_mcp_server(name.as_str(), &entry);
        names.push(name);
    }
    edit.config()?;
    secrets.iter().try_for_each(|(name, value)| vault.set(name, value))?;
    Ok(names)
}

/// Only those that were stored for a server. One that its owner stored and named is left alone.
fn drop_unused_secrets(before: &Config, after: &Config, vault: &Vault) -> Result<(), Error> {
    let used: BTreeSet<_> = after.mcp.values().flat_map(|server| references::names(server)).collect();
    for (name, server) in &before.mcp {
        let own =
            references::names(server).into_iter().filter(|secret| secret.starts_with(&name.secret_prefix()));
        let sign_in = (!after.mcp.contains_key(name)).then(|| oauth::secret_name(name));
        for secret in own.chain(sign_in).filter(|secret| !used.contains(secret)) {
            vault.remove(&secret)?;
        }
    }
    Ok(())
}
