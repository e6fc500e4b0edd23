//! Trying a backend out. Being installed proves nothing: containers and security modules often
//! forbid what a sandbox needs.

use crate::tools::process::Launch;
use std::io;
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(20);

/// Has `shell`, which is set up as a command would be, run `script`. The error is what it said.
pub fn run(mut shell: Launch, script: &str) -> io::Result<()> {
    shell.command.args(["-c", script]);
    let output = shell.merge_output()?;
    let status = shell.spawn()?.wait_blocking(LIMIT)?;
    if status.success() {
        return Ok(());
    }
    let said = crate::text::brief(&io::read_to_string(output)?, 300);
    Err(io::Error::other(if said.is_empty() { status.to_string() } else { said }))
}
