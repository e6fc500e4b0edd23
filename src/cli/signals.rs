//! Tidying up when a command that blocks its thread is told to end.

use super::Exit;
use crate::frontends::tui::ending_signal;
use tokio::signal::unix::SignalKind;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Until the guard is dropped, such a signal runs `tidy` on another thread and ends the process.
pub fn before_ending(
    kinds: &[SignalKind],
    tidy: impl FnOnce() + Send + 'static,
) -> std::io::Result<DropGuard> {
    let (runtime, done) = (super::runtime()?, CancellationToken::new());
    let signalled = {
        let _inside = runtime.enter();
        done.clone().run_until_cancelled_owned(ending_signal(kinds)?)
    };
    std::thread::spawn(move || {
        if runtime.block_on(signalled).is_some() {
            tidy();
            std::process::exit(Exit::Interrupted as i32);
        }
    });
    Ok(done.drop_guard())
}
