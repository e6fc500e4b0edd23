//! What the status says of the disk and the database.

use super::Agent;
use crate::actors::unavailable;
use crate::protocol::Error;
use crate::store;

/// With less than this free, the next write may be the one that fails.
const FULL_DISK_BYTES: u64 = 1 << 20;

impl Agent {
    pub(super) async fn storage_problems(&self) -> Result<Vec<String>, Error> {
        let (home, trouble) = (self.services.home.clone(), self.db().trouble());
        let look = move || {
            let is_full = home.free_bytes().is_some_and(|free| free < FULL_DISK_BYTES);
            let full = || format!("The disk that holds {} is full. Free some space.", home.root.display());
            let stopped =
                trouble.map(|error| format!("{error} Until then, messages are refused and runs wait."));
            let losses = store::log::kept_copies(&home.database()).into_iter().map(|folder| {
                format!(
                    "The database's log was damaged, so its latest changes were lost. Runs under way were \
                     cancelled, chat messages that waited were dropped, and overdue schedules paused. The \
                     files as they were are in {}; remove that folder to dismiss this.",
                    folder.display()
                )
            });
            stopped.or_else(|| is_full.then(full)).into_iter().chain(losses).collect()
        };
        tokio::task::spawn_blocking(look).await.map_err(unavailable)
    }
}
