//! What `errand setup`, `doctor`, `undo` and `sessions` ask of the daemon, over the socket.

use super::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A `shell` holds the terminal's variables, whose keys the daemon may take as it does for a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdminRequest {
    /// Answered with a boolean.
    HasModel {
        shell: BTreeMap<String, String>,
    },
    /// Answered with a [`CatalogView`].
    Catalog {
        shell: BTreeMap<String, String>,
    },
    /// Answered with a [`ProviderTest`].
    TestProvider {
        name: String,
        change: ProviderChange,
    },
    /// Answered with the [`CatalogView`] after the change, as is the next.
    PutProvider {
        name: String,
        change: ProviderChange,
    },
    PutModels(Vec<ModelChoice>),
    /// Answered with the [`Status`], once the bots and the MCP servers have started or failed to.
    Settled,
    /// The latest [`SessionView`]s.
    Sessions {
        limit: usize,
    },
    /// The [`StandingEdits`] of the latest runs that edited a file under `dir`.
    Edits {
        dir: PathBuf,
    },
    /// Undoes this run, or else the latest under `dir`. Answered with its [`StandingEdits`], if any.
    Undo {
        dir: PathBuf,
        run: Option<RunId>,
    },
}

/// A run whose edits have not been undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StandingEdits {
    pub run_id: RunId,
    pub session_id: SessionId,
    /// The session's.
    pub title: String,
    /// Of its last edit.
    pub at: Millis,
    pub paths: Vec<PathBuf>,
}
