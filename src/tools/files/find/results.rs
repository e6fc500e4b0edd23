//! The first page of results in path order, whichever order the threads find them in.

use crate::tools::files::count;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

/// Room for the notes at the end.
const NOTE_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    Credential,
    Protected,
    Unreadable,
    Binary,
    /// An ignore file at or above the root that cannot be used, which voids them all.
    Rules,
    /// A folder with such a file.
    Ruled,
}

pub struct Results {
    room: usize,
    found: RwLock<Found>,
}

#[derive(Default)]
struct Found {
    /// Whole lines by path. All but the last entry fit in the room.
    entries: BTreeMap<PathBuf, String>,
    bytes: usize,
    skipped: BTreeMap<Skip, usize>,
}

impl Results {
    pub fn new(output_bytes: usize) -> Self {
        Self { room: output_bytes.saturating_sub(NOTE_BYTES), found: RwLock::default() }
    }

    pub fn add(&self, path: &Path, lines: String) {
        let found = &mut *self.found.write().unwrap_or_else(PoisonError::into_inner);
        found.bytes += lines.len();
        found.entries.insert(path.into(), lines);
        while let Some(last) = found.entries.last_entry()
            && found.bytes - last.get().len() > self.room
        {
            found.bytes -= last.remove().len();
        }
    }

    pub fn skip(&self, why: Skip) {
        *self.found.write().unwrap_or_else(PoisonError::into_inner).skipped.entry(why).or_default() += 1;
    }

    /// Whether the page is already full of paths that sort before `path` and all that is under it.
    pub fn is_too_late_for(&self, path: &Path) -> bool {
        let found = self.found.read().unwrap_or_else(PoisonError::into_inner);
        found.bytes > self.room && found.entries.last_key_value().is_some_and(|(last, _)| path > last)
    }

    pub fn render(self, nothing: &str) -> String {
        let found = self.found.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut page: String = found.entries.into_values().collect();
        if page.len() > self.room {
            // How much was skipped depends on how far each thread had got, so it is left unsaid.
            page.truncate(crate::text::head(&page, self.room).rfind('\n').map_or(0, |end| end + 1));
            return page + "[Cut here: more results than fit. Narrow dir, pattern or glob.]";
        }
        if page.is_empty() {
            page = format!("{nothing}. To look in an ignored folder, name it as dir.\n");
        }
        let unusable = || format!("special or over {} KiB", super::walk::MAX_IGNORE_BYTES >> 10);
        let notes = found.skipped.into_iter().map(|(why, number)| match why {
            Skip::Credential => count(number, "credential file"),
            Skip::Protected => count(number, "protected path"),
            Skip::Unreadable => count(number, "unreadable path"),
            Skip::Binary => count(number, "binary file"),
            Skip::Rules => format!("all ignore files, as one is {}", unusable()),
            Skip::Ruled => format!("{} whose ignore file is {}", count(number, "folder"), unusable()),
        });
        match notes.collect::<Vec<_>>().join(", ") {
            notes if notes.is_empty() => page,
            notes => format!("{page}[Skipped {notes}]"),
        }
    }
}
