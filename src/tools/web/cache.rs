//! The result cache: what each session has fetched lately, in one budget of bytes.

use super::page::Page;
use crate::protocol::SessionId;
use quick_cache::{OptionsBuilder, Weighter};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

const LIFETIME: Duration = Duration::from_secs(30 * 60);
const MAX_BYTES: u64 = 32 << 20;
/// What an entry weighs besides its text. It also bounds the number of entries.
const OVERHEAD_BYTES: usize = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub session: SessionId,
    pub tool: &'static str,
    /// All that the result depends on, such as the URL.
    pub request: String,
}

#[derive(Clone)]
struct Entry {
    page: Arc<Page>,
    expires: Instant,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Entry> for ByBytes {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        (OVERHEAD_BYTES + key.request.len() + entry.page.bytes()) as u64
    }
}

pub(super) struct Cache(quick_cache::sync::Cache<Key, Entry, ByBytes>);

impl Cache {
    pub fn new() -> Self {
        // Shards split the budget, and the largest page has to fit in one.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(256).weight_capacity(MAX_BYTES).build();
        let options = options.expect("both capacities are set");
        Self(quick_cache::sync::Cache::with_options(options, ByBytes, Default::default(), Default::default()))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Page>> {
        self.0.get(key).filter(|entry| Instant::now() < entry.expires).map(|entry| entry.page)
    }

    /// After a request that may have changed what any of the session's pages would say.
    pub fn forget(&self, session: &SessionId) {
        self.0.retain(|key, _| key.session != *session);
    }

    pub fn put(&self, key: Key, page: Arc<Page>) {
        let now = Instant::now();
        self.0.retain(|_, entry| now < entry.expires);
        self.0.insert(key, Entry { page, expires: now + LIFETIME });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_sessions_share_one_budget_and_the_newest_page_is_kept() {
        let cache = Cache::new();
        for session in 0..40 {
            let key = Key { session: session.to_string().into(), tool: "tool", request: "url".into() };
            let bytes = if session % 4 == 3 { super::super::page::MAX_BYTES } else { 3 << 20 };
            cache.put(key.clone(), Page::new("x".repeat(bytes), Vec::new()).into());
            assert!(cache.get(&key).is_some());
            assert!(cache.0.weight() <= MAX_BYTES);
        }
    }
}
