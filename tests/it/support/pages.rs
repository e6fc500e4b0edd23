//! A web site on loopback for a daemon to fetch from, which logs its hits.

use super::loopback::{Loopback, Step, whole_response};
use super::wait::wait_for;
use tokio::sync::watch;

/// The configuration that lets tools reach one.
pub const ALLOW_LOOPBACK: &str = "[network]\nallow_private = ['127.0.0.1']\n";

pub struct Pages {
    server: Loopback,
    hits: watch::Receiver<Vec<String>>,
}

pub fn page(text: &str) -> Vec<Step> {
    whole_response(200, "text/plain; charset=utf-8", text)
}

impl Pages {
    /// Every path says "The page at PATH".
    pub fn plain() -> Self {
        Self::start(|path| page(&format!("The page at {path}")))
    }

    pub fn start(respond: impl Fn(&str) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let (log, hits) = watch::channel(Vec::new());
        let server = Loopback::start(move |incoming| {
            log.send_modify(|hits| hits.push(incoming.path.clone()));
            respond(&incoming.path)
        });
        Self { server, hits }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.server.url)
    }

    /// The paths asked for so far.
    pub fn hits(&self) -> Vec<String> {
        self.hits.borrow().clone()
    }

    #[track_caller]
    pub fn wait_for_hits(&self, count: usize) {
        wait_for("a page to be fetched", self.hits.clone().wait_for(|hits| hits.len() >= count)).unwrap();
    }
}
