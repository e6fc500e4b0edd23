//! Holding what runs leave behind to its limits. Only runs make the home grow, so it is swept when
//! one has ended, and never while the daemon is idle.

mod leftovers;
mod outputs;

use super::{Services, unavailable};
use crate::protocol::Error;
use crate::store::{self, Durability};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// The least time between two sweeps.
const REST: Duration = Duration::from_secs(300);

pub(super) async fn keep(services: Arc<Services>) {
    let started = SystemTime::now();
    loop {
        services.run_ended.notified().await;
        // The files come first, since a full disk would fail the database's part.
        for swept in [sweep_files(&services, started).await, sweep_database(&services).await] {
            if let Err(error) = swept {
                tracing::warn!(%error, "cannot clear away old data");
            }
        }
        tracing::debug!("swept");
        tokio::time::sleep(REST).await;
    }
}

async fn sweep_files(services: &Services, started: SystemTime) -> Result<(), Error> {
    let (home, most) = (services.home.clone(), services.config.limits.saved_output_bytes);
    let began = SystemTime::now();
    let busy = services.db.read(store::runs::unfinished_sessions).await?;
    let sweep = move || {
        let spared = busy.iter().map(|(session, _)| home.outputs(session)).collect();
        outputs::trim(&home.all_outputs(), most, &spared, began);
        leftovers::remove(&home, started);
    };
    tokio::task::spawn_blocking(sweep).await.map_err(unavailable)
}

/// In small transactions, between which runs can commit.
async fn sweep_database(services: &Services) -> Result<(), Error> {
    let (db, most) = (&services.db, services.config.limits.file_history_bytes);
    for id in db.read(move |db| store::file_versions::surplus(db, most)).await? {
        db.write(Durability::Committed, move |db| store::file_versions::expire(db, id)).await?;
    }
    while db.write(Durability::Committed, store::usage::forget_some).await? {}
    Ok(())
}
