//! Work that is done in a process of its own, under limits: parsing what strangers wrote, with
//! libraries that may loop, exhaust memory or overflow the stack.

use super::process::Launch;
use super::{calculate, documents};
use rustix::process::{Resource, Rlimit, setrlimit};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::{Condvar, Mutex, PoisonError};

const MAX_INPUT_BYTES: u64 = 128 << 20;
const MAX_OUTPUT_BYTES: usize = 64 << 20;
const MEMORY_BYTES: u64 = 1 << 30;
const DOCUMENT_SECONDS: u64 = 30;
const CALCULATION_SECONDS: u64 = 5;
/// Over all sessions, since their memory adds up.
const MAX_WORKERS: usize = 4;

static WORKERS: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// The right to run a worker, until it is dropped.
struct Turn;

impl Turn {
    fn wait() -> Self {
        let count = WORKERS.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = WORKERS.1.wait_while(count, |count| *count == MAX_WORKERS);
        *count.unwrap_or_else(PoisonError::into_inner) += 1;
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *WORKERS.0.lock().unwrap_or_else(PoisonError::into_inner) -= 1;
        WORKERS.1.notify_one();
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Job {
    Document,
    Calculation,
}

impl Job {
    fn cpu_seconds(self) -> u64 {
        match self {
            Self::Document => DOCUMENT_SECONDS,
            Self::Calculation => CALCULATION_SECONDS,
        }
    }

    /// Blocks until the worker has answered, or its limits have stopped it.
    pub fn run(self, input: File) -> Result<String, String> {
        let _turn = Turn::wait();
        let answer =
            self.exchange(input).map_err(|error| format!("Errand could not start its worker: {error}"))?;
        serde_json::from_slice(&answer).unwrap_or_else(|_| {
            Err(format!(
                "it is {}nested too deeply or too much work (the limits are {} s and {} GiB)",
                if matches!(self, Self::Document) { "damaged, " } else { "" },
                self.cpu_seconds(),
                MEMORY_BYTES >> 30
            ))
        })
    }

    pub fn run_on(self, input: &[u8]) -> Result<String, String> {
        let file = tempfile::tempfile().and_then(|mut file| file.write_all(input).map(|()| file));
        self.run(file.map_err(|error| format!("Errand could not write a temporary file: {error}"))?)
    }

    fn exchange(self, mut input: File) -> io::Result<Vec<u8>> {
        // This name holds even after an upgrade has replaced the file.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let (mut launch, (mut output, writer)) =
            (Launch::new(program, "/".as_ref(), &Default::default()), io::pipe()?);
        input.rewind()?;
        let name = clap::ValueEnum::to_possible_value(&self).expect("no job is skipped");
        launch.command.args(["worker", name.get_name()]).stdin(input).stdout(writer);
        let (_worker, mut answer) = (launch.spawn()?, Vec::new());
        output.read_to_end(&mut answer).map(|_| answer)
    }

    /// The worker's side: stdin to stdout.
    pub fn serve(self) -> io::Result<()> {
        for (resource, limit) in
            [(Resource::Cpu, self.cpu_seconds()), (Resource::Data, MEMORY_BYTES), (Resource::Core, 0)]
        {
            // It fails only where a lower limit holds already.
            let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
        }
        let mut input = Vec::new();
        let answer = match (io::stdin().take(MAX_INPUT_BYTES + 1).read_to_end(&mut input)? as u64, self) {
            (size, _) if size > MAX_INPUT_BYTES => Err(format!("it is over {} MiB", MAX_INPUT_BYTES >> 20)),
            (_, Self::Document) => documents::convert(&input),
            (_, Self::Calculation) => calculate::evaluate(&String::from_utf8_lossy(&input)),
        };
        let too_long = || format!("its text is over {} MiB", MAX_OUTPUT_BYTES >> 20);
        let answer =
            answer.and_then(|text| if text.len() > MAX_OUTPUT_BYTES { Err(too_long()) } else { Ok(text) });
        io::stdout().write_all(&serde_json::to_vec(&answer)?)
    }
}
