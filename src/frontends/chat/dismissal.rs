//! Stopping what people have under way once they have lost the role that they began it in.

use super::KINDS;
use super::platform::Kind;
use crate::actors::Agent;
use crate::config::{ChatConfig, Config};
use crate::protocol::{Error, Role, SessionId};
use crate::store::chat::{pairing, rooms};
use crate::store::{self, Durability, jobs, schedules::firings};
use futures_util::future::join_all;
use rusqlite::Connection;
use std::collections::BTreeSet;

/// A session, with the person whose work there is to stop, unless all of it is.
type Doomed = (SessionId, Option<String>);

/// For a daemon that starts, before it resumes anything: `owners` may have been edited, or the last
/// daemon killed between unpairing someone and stopping their work.
pub async fn dismiss_unpaired(agent: &Agent, config: &Config) -> Result<(), Error> {
    let tables: Vec<_> = KINDS.iter().map(|(kind, table)| (*kind, table(config).clone())).collect();
    let find = move |db: &Connection| {
        let mut doomed = Vec::new();
        for (kind, table) in tables {
            set_owners(db, kind, &table.unwrap_or_default())?;
            for session in jobs::sessions_working_for(db, kind.prefix)? {
                let people = outranked(db, kind, &session)?;
                doomed.extend(people.into_iter().map(|user| (session.clone(), Some(user))));
            }
        }
        Ok(doomed)
    };
    stop(agent, find).await
}

/// Stops all that these people have under way, wherever it is, and the firings that are no longer welcome.
pub async fn dismiss(agent: &Agent, kind: &'static Kind, users: Vec<String>) -> Result<(), Error> {
    let find = move |db: &Connection| {
        let sessions = jobs::sessions_working_for(db, kind.prefix)?;
        let pairs = users.iter().flat_map(|user| sessions.iter().map(|it| (it.clone(), Some(user.clone()))));
        Ok(pairs.collect())
    };
    stop(agent, find).await
}

/// Returns the ids of those who were listed as owners, and no longer are.
pub fn set_owners(db: &Connection, kind: &Kind, config: &ChatConfig) -> store::Result<Vec<String>> {
    pairing::configure(db, kind.name, &config.owners.iter().map(u64::to_string).collect::<Vec<_>>())
}

/// The people whose work in the session has a role that they no longer have.
fn outranked(db: &Connection, kind: &Kind, session: &SessionId) -> store::Result<BTreeSet<String>> {
    let mut people = BTreeSet::new();
    // A session that cannot be read is not resumed either.
    let Ok(state) = store::journal::load(db, session).and_then(store::journal::replay) else {
        return Ok(people);
    };
    for (user, chat, role) in state.people().filter(|(_, chat, _)| chat.as_str().starts_with(kind.prefix)) {
        let current = pairing::role_of(db, kind.name, user, rooms::group(db, chat)?.as_deref())?;
        if current != Some(role) && current != Some(Role::Owner) {
            people.insert(user.into());
        }
    }
    Ok(people)
}

async fn stop(
    agent: &Agent,
    find: impl FnOnce(&Connection) -> store::Result<Vec<Doomed>> + Send + 'static,
) -> Result<(), Error> {
    let with_firings = move |db: &Connection| {
        let mut doomed = find(db)?;
        doomed.extend(firings::unwelcome_sessions(db)?.into_iter().map(|session| (session, None)));
        Ok(doomed)
    };
    // All at once: a session wakes at its first command, and has the others before it starts anything.
    let stop = async |(session, user): Doomed| {
        let stopped = match user {
            Some(user) => agent.stop_author(&session, user).await,
            None => agent.stop(&session, Role::Owner, None).await,
        };
        if let Err(error) = stopped {
            tracing::error!(%session, %error, "cannot stop the work of someone who was removed");
        }
    };
    join_all(agent.db().write(Durability::Committed, with_firings).await?.into_iter().map(stop)).await;
    Ok(())
}
