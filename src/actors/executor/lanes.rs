//! How many tool calls go on at once, over all sessions. The others wait their turn, which does not
//! count against their time limit. Each kind has its own lane, so that slow commands hold up no read.

use crate::capacity;
use crate::engine::tool::Class;
use crate::tools::Progress;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Each takes a thread and a database connection, for a moment.
const PLANS: usize = 16;

pub struct Lanes {
    plans: Semaphore,
    side_by_side: Semaphore,
    alone: Semaphore,
    background: Semaphore,
}

impl Lanes {
    pub fn new() -> Self {
        let capacity = capacity::get();
        Self {
            plans: Semaphore::new(PLANS),
            side_by_side: Semaphore::new(capacity.tool_calls),
            alone: Semaphore::new(capacity.tool_calls),
            background: Semaphore::new(capacity.background_commands),
        }
    }

    pub async fn planning(&self) -> Option<SemaphorePermit<'_>> {
        self.plans.acquire().await.ok()
    }

    pub async fn running(&self, class: Class, progress: &Progress) -> Option<SemaphorePermit<'_>> {
        let lane = match class {
            Class::ReadOnly | Class::Alongside => &self.side_by_side,
            Class::Changing => &self.alone,
            Class::Background => &self.background,
            // These hold nothing themselves, and a subagent's own calls need the lanes.
            Class::Inward | Class::Agent | Class::BackgroundAgent => return None,
        };
        if lane.available_permits() == 0 {
            progress("[Waiting for other tool calls to end.]\n".into());
        }
        lane.acquire().await.ok()
    }
}
