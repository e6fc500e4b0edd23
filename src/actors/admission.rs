//! Counting the runs that are at work, and refusing a new one when there are enough.

use crate::capacity;
use crate::config::Limits;
use crate::protocol::{Error, ErrorCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Admission {
    active: Arc<AtomicUsize>,
    most: usize,
    /// What the owner can do to allow more.
    remedy: &'static str,
}

/// One run's place in the count, until it is dropped.
pub(super) struct Seat(Arc<AtomicUsize>);

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let (most, remedy) = match (limits.max_active_runs.get(), capacity::get().runs) {
            (set, possible) if set <= possible => (set, "limits.max_active_runs"),
            (_, possible) => (possible, "the hard limit on open files (ulimit -Hn)"),
        };
        Self { active: Arc::default(), most, remedy }
    }

    pub fn active(&self) -> usize {
        self.active.load(Relaxed)
    }

    pub fn most(&self) -> usize {
        self.most
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let Self { most, remedy, .. } = self;
        if self.active() < *most {
            return Ok(());
        }
        let message = format!(
            "Errand is at its limit of {most} runs at once, and did not take this message. Try again shortly, \
             or raise {remedy}."
        );
        Err(Error::new(ErrorCode::Overloaded, message))
    }

    /// Never refused: a run that has been accepted goes on, however many there are.
    pub(super) fn seat(&self) -> Seat {
        self.active.fetch_add(1, Relaxed);
        Seat(self.active.clone())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
