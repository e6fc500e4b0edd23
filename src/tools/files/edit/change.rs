//! One change to one file: worked out first, then stored, then made in a single step.

use super::diff::Diff;
use crate::engine::knowledge::Knowledge;
use crate::protocol::{RunId, SessionId};
use crate::store::file_versions::{self, Content, Version};
use crate::store::{Db, Durability};
use crate::tools::ToolError;
use crate::tools::files::disk::{self, Slot};
use crate::tools::files::place::{Place, Zone};
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError};
use tokio_util::sync::CancellationToken;

/// Before and after a change. Each change stores a copy of the file.
const MAX_FILE_BYTES: usize = 16 << 20;

/// Held from the last look at a file until it is replaced, so that two sessions cannot both pass.
static REPLACING: Mutex<()> = Mutex::new(());

/// A file as it is now, or the lack of one.
pub struct Target {
    pub place: Place,
    found: Option<(Arc<Content>, Metadata)>,
}

impl Target {
    pub fn load(place: Place) -> Result<Self, ToolError> {
        if place.zone == Zone::Shared {
            return Err(place.error("it is among Errand's own files, and can only be read."));
        }
        let Some((file, metadata)) = disk::open_file(&place)? else { return Ok(Self { place, found: None }) };
        check_size(&place, metadata.len())?;
        // Replacing a file needs only the right to write its folder, which is not what was meant.
        if rustix::fs::access(&place.path, rustix::fs::Access::WRITE_OK).is_err() {
            return Err(place.error("the file is read-only."));
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| place.failed(&error))?;
        check_size(&place, bytes.len() as u64)?;
        Ok(Self {
            place,
            found: Some((Arc::new(Content { bytes, mode: metadata.mode() & 0o7777 }), metadata)),
        })
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.found.as_ref().map(|(content, _)| content.bytes.as_slice())
    }

    pub fn check_unchanged_since_read(&self, knowledge: &Knowledge) -> Result<(), ToolError> {
        match (&self.found, knowledge.files.get(&self.place.path)) {
            (Some((content, metadata)), Some(seen)) if *seen != disk::version(&content.bytes, metadata) => {
                Err(self.changed())
            }
            _ => Ok(()),
        }
    }

    fn changed(&self) -> ToolError {
        self.place.error("it has changed since you read it, so nothing was written. Read it again first.")
    }
}

fn check_size(place: &Place, bytes: u64) -> Result<(), ToolError> {
    if bytes > MAX_FILE_BYTES as u64 {
        let most = MAX_FILE_BYTES >> 20;
        return Err(place.error(format!("edit_file handles files of up to {most} MiB. Use run_command.")));
    }
    Ok(())
}

pub struct Change {
    pub target: Target,
    /// `None` removes the file.
    after: Option<Vec<u8>>,
    /// For a file that does not exist now.
    mode: Option<u32>,
    pub diff: Diff,
}

/// On whose account a change is made.
pub struct Author<'a> {
    pub db: &'a Db,
    pub session: &'a SessionId,
    pub run: &'a RunId,
    pub cancel: &'a CancellationToken,
}

pub struct Made {
    /// Of the stored version.
    pub id: i64,
    /// The file's new state, for `Knowledge::files`.
    pub version: Option<String>,
}

impl Change {
    pub fn new(target: Target, after: Option<Vec<u8>>, mode: Option<u32>) -> Result<Self, ToolError> {
        check_size(&target.place, after.as_ref().map_or(0, Vec::len) as u64)?;
        let diff = Diff::between(&target.place.shown, target.bytes(), after.as_deref());
        let mode = mode.or((target.place.zone == Zone::Credential).then_some(0o600));
        Ok(Self { target, after, mode, diff })
    }

    pub fn verb(&self) -> &'static str {
        match (&self.target.found, &self.after) {
            (None, _) => "Create",
            (Some(_), Some(_)) => "Change",
            (Some(_), None) => "Remove",
        }
    }

    /// Such as "changed (+2 -1)".
    pub fn summary(&self) -> String {
        format!("{}d ({})", self.verb().to_lowercase(), self.diff.extent)
    }

    /// Whether the file holds something, and the model has not read it.
    pub fn is_blind(&self, knowledge: &Knowledge) -> bool {
        self.target.bytes().is_some_and(|bytes| !bytes.is_empty())
            && !knowledge.files.contains_key(&self.target.place.path)
    }

    /// Runs on the blocking pool, and to its end even if the call is dropped, so that the store and
    /// the disk stay in step.
    pub fn make(&self, author: &Author) -> Result<Made, ToolError> {
        let version = Version {
            id: 0,
            session: author.session.clone(),
            run: author.run.clone(),
            path: self.target.place.as_str().into(),
            at: jiff::Timestamp::now().as_millisecond(),
            summary: self.summary(),
            digest_after: self.after.as_deref().map(disk::digest),
        };
        let diff = self.diff.text.clone();
        let before = self.target.found.as_ref().map(|(content, _)| content.clone());
        let runtime = tokio::runtime::Handle::current();
        let id = runtime.block_on(author.db.write(Durability::Flushed, move |db| {
            file_versions::insert(db, &version, &diff, before.as_deref())
        }))?;
        self.replace(author.cancel).map(|version| Made { id, version }).inspect_err(|_| {
            // Should this fail as well, the row that stays is merely a spare copy.
            let _ = runtime
                .block_on(author.db.write(Durability::Committed, move |db| file_versions::delete(db, id)));
        })
    }

    fn replace(&self, cancel: &CancellationToken) -> Result<Option<String>, ToolError> {
        let Target { place, found } = &self.target;
        let failed = |error| place.failed(&error);
        let slot = Slot::at(&place.path).map_err(failed)?;
        let (mode, like) = found.as_ref().map(|(content, metadata)| (content.mode, metadata)).unzip();
        let stage = |bytes| slot.stage(bytes, mode.or(self.mode), like);
        let staged = self.after.as_deref().map(stage).transpose().map_err(failed)?;
        {
            let _alone = REPLACING.lock().unwrap_or_else(PoisonError::into_inner);
            if Target::load(place.clone())?.bytes() != self.target.bytes() {
                return Err(self.target.changed());
            }
            if cancel.is_cancelled() {
                return Err(place.error("cancelled; nothing was written."));
            }
            staged.as_ref().map_or_else(|| slot.remove(), |staged| staged.put_in_place()).map_err(failed)?;
        }
        slot.flush();
        let metadata = staged.as_ref().and_then(|staged| staged.metadata.as_ref());
        Ok(self.after.as_ref().zip(metadata).map(|(bytes, metadata)| disk::version(bytes, metadata)))
    }
}
