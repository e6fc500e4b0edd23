//! Waiting for something to happen, with a deadline that only a hung test meets.

use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;

pub const PATIENCE: Duration = Duration::from_secs(60);

/// Runs the mock servers and the HTTP client, so that tests can be plain functions.
pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

#[track_caller]
pub fn wait_for<T>(what: &str, future: impl Future<Output = T>) -> T {
    match RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }) {
        Ok(value) => value,
        Err(_) => panic!("gave up waiting for {what}"),
    }
}

/// For the few states that send no event, such as the end of a process that is not our child.
#[track_caller]
pub fn poll<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = look() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Holds a reply back until the test releases it.
#[derive(Clone, Default)]
pub struct Hold(watch::Sender<bool>);

impl Hold {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn release(&self) {
        self.0.send_replace(true);
    }

    pub async fn released(&self) {
        self.0.subscribe().wait_for(|released| *released).await.unwrap();
    }
}
