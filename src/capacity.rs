//! How much may go on at once: the process's file descriptors, shared out so that no kind of work
//! can take those of another.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::{LazyLock, OnceLock};

/// The soft limits that are tried in turn. macOS refuses one over `kern.maxfilesperproc`, whatever
/// the hard limit says.
const WANTED: [u64; 3] = [65_536, 24_576, 10_240];

/// What a tool call holds at most, but for moments: a file or a connection, or a process's pipes,
/// and the file for its long output.
const PER_LOOK: usize = 4;
const PER_PROCESS: usize = 6;

static INHERITED: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit on descriptors. It must come before the first call of [`get`].
pub fn raise_limit() {
    let Rlimit { current, maximum } = *INHERITED.get_or_init(|| getrlimit(Resource::Nofile));
    let allowed = WANTED.iter().map(|wanted| maximum.unwrap_or(u64::MAX).min(*wanted));
    let _ = allowed
        .filter(|wanted| current.is_some_and(|current| current < *wanted))
        .any(|wanted| setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok());
}

/// For a child, between `fork` and `exec`. Programs that use `select`, or close every possible
/// descriptor, count on the limit that they would have had from a shell.
pub fn restore_limit() {
    if let Some(inherited) = INHERITED.get() {
        let _ = setrlimit(Resource::Nofile, *inherited);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub descriptors: usize,
    /// Model calls, and so runs. As many clients may hold a connection to wait for them.
    pub runs: usize,
    /// Further connections, for requests that are answered at once.
    pub spare_connections: usize,
    /// Connections to one server that are kept for the next request.
    pub idle_connections: usize,
    /// Tool calls of each of two kinds: those that run side by side, and those that run alone.
    pub tool_calls: usize,
    pub background_commands: usize,
}

pub fn get() -> Capacity {
    static SHARES: LazyLock<Capacity> = LazyLock::new(|| {
        Capacity::within(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(1 << 20) as usize)
    });
    *SHARES
}

impl Capacity {
    fn within(descriptors: usize) -> Self {
        let tool_calls = (descriptors / 128).clamp(4, 256);
        let background_commands = (descriptors / 256).clamp(4, 256);
        let spare_connections = (descriptors / 64).max(32);
        // The database, the logs, MCP servers, bots, terminals and idle connections.
        let own = 64 + descriptors / 32;
        let tools = tool_calls * (PER_LOOK + PER_PROCESS) + background_commands * PER_PROCESS;
        Self {
            descriptors,
            runs: (descriptors.saturating_sub(own + tools + spare_connections) / 2).max(4),
            spare_connections,
            idle_connections: (descriptors / 128).max(2),
            tool_calls,
            background_commands,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_are_those_that_the_manual_states() {
        let shares = [1024, 4096, 20_000, 65_536].map(Capacity::within);
        assert_eq!(shares.map(|shares| shares.runs), [396, 1712, 8485, 29_152]);
        assert_eq!(shares.map(|shares| shares.tool_calls), [8, 32, 156, 256]);
        assert_eq!(shares.map(|shares| shares.background_commands), [4, 16, 78, 256]);
        assert_eq!(Capacity::within(0).runs, 4);
    }
}
