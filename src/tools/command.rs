//! `run_command`: one program, in the sandbox.

mod capture;
mod dotenv;
mod program;

pub(super) use program::fingerprint;

use super::files::place::one_line;
use super::output::Spool;
use super::sandbox::{self, Policy, Protection, Request, Sight};
use super::{CallContext, Tool, ToolError, blocking};
use crate::config::SandboxConfig;
use crate::engine::tool::{Class, Need, Output, Plan, Risk, Touches};
use crate::protocol::{Confirmation, Grant};
use capture::Ending;
use serde::Deserialize;
use serde_json::json;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_TIMEOUT_S: f64 = 120.0;
pub(super) const MAX_TIMEOUT_S: f64 = 3600.0;
const NO_OUTPUT: &str = "[exit code 0, no output]";

/// How much longer than the command the call may take, so that a timeout still returns the output.
const WIND_DOWN: Duration = Duration::from_secs(30);

/// Under what Linux takes for one argument (128 KiB), and for all of them with the usual stack.
const MAX_ARGUMENT_BYTES: usize = 127 << 10;
const MAX_ARGV_BYTES: usize = 1 << 20;

/// How programs put it when the sandbox may be what stopped them.
const REFUSALS: [&str; 10] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "resource busy",
    "network is unreachable",
    "could not resolve",
    "couldn't resolve",
    "name resolution",
    "eai_again",
    "erofs",
];

pub struct RunCommand {
    config: Arc<SandboxConfig>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub(super) argv: Vec<String>,
    #[serde(default)]
    pub(super) network: bool,
    /// Further paths to write
    #[serde(default)]
    pub(super) write_paths: Vec<String>,
    /// Default 120, at most 3600
    pub(super) timeout_s: Option<f64>,
    #[serde(skip)]
    pub(super) bundled: Option<Bundled>,
}

/// What the script of a defined tool is given beyond a command.
pub(super) struct Bundled {
    /// Its own files.
    pub folder: std::path::PathBuf,
    pub input: String,
}

impl Args {
    fn time_limit(&self) -> Result<Duration, ToolError> {
        match self.timeout_s.unwrap_or(DEFAULT_TIMEOUT_S) {
            seconds if seconds > 0.0 && seconds <= MAX_TIMEOUT_S => Ok(Duration::from_secs_f64(seconds)),
            _ => Err(ToolError(format!("timeout_s is in seconds, above 0 and at most {MAX_TIMEOUT_S}."))),
        }
    }

    /// What it gets without asking for it.
    fn usual(&self) -> Request {
        Request { bundle: self.bundled.as_ref().map(|bundled| bundled.folder.clone()), ..Request::default() }
    }

    fn request(&self, cx: &CallContext) -> io::Result<Request> {
        Ok(Request { bundle: self.usual().bundle, ..Request::new(self.network, &self.write_paths, cx)? })
    }

    /// `argv` as a shell would take it.
    fn line(&self) -> Result<String, ToolError> {
        let lengths = self.argv.iter().map(|word| word.len() + size_of::<usize>() + 1);
        if lengths.clone().any(|len| len > MAX_ARGUMENT_BYTES) || lengths.sum::<usize>() > MAX_ARGV_BYTES {
            return Err(ToolError(format!(
                "argv is too long: at most {} KiB an argument and {} KiB in all. Put the text in a file.",
                MAX_ARGUMENT_BYTES >> 10,
                MAX_ARGV_BYTES >> 10
            )));
        }
        shlex::try_join(self.argv.iter().map(String::as_str))
            .map_err(|_| ToolError::new("argv cannot hold a NUL character."))
    }
}

fn opened(request: &Request) -> impl Iterator<Item = String> {
    request
        .write_paths
        .iter()
        .map(|path| format!("May also read and write {}", one_line(&path.to_string_lossy())))
}

/// A script stays readable, but none of its lines can pass for a confirmation of its own, and the
/// last says how many there are, in case the first has been pushed off the screen.
fn marked_lines(command: &str) -> String {
    match command.lines().count() {
        0 | 1 => command.into(),
        lines => format!("{}\n  : (end of a command of {lines} lines)", command.replace('\n', "\n  : ")),
    }
}

impl RunCommand {
    pub fn new(config: &SandboxConfig) -> Self {
        Self { config: Arc::new(config.clone()) }
    }
}

impl Tool for RunCommand {
    type Args = Args;
    const NAME: &'static str = "run_command";
    const DESCRIPTION: &'static str = "Run a program in the work directory; returns stdout and stderr. \
        No shell: for pipes, globs or cd use [\"sh\",\"-c\",\"...\"]. No stdin, and nothing it starts outlives \
        it. Sandboxed: it sees only the work directory, $TMPDIR and toolchains, with no network, unless you \
        ask for more.";
    const CLASS: Class = Class::Changing;

    fn plan(&self, args: &Args, cx: &CallContext) -> Result<Plan, ToolError> {
        args.time_limit()?;
        let line = args.line()?;
        let request = args.request(cx).map_err(cannot_run)?;
        let protection = sandbox::protection(&self.config);
        let sandboxed = matches!(protection, Protection::Sandbox(_));
        let usual = args.usual();
        let sight =
            sandboxed.then(|| Sight::new(&usual, &self.config, cx)).transpose().map_err(cannot_run)?;
        let fingerprint = program::check(&args.argv, sight.as_ref(), &request, cx)?;

        let mut details = vec![format!("In {}", one_line(&cx.work_dir.to_string_lossy()))];
        let risk = match &protection {
            Protection::Sandbox(_) => {
                details.push(match request.network {
                    true => "With network: all of it, this machine and the local network included".into(),
                    false => "Sandboxed, without network".into(),
                });
                details.extend(opened(&request));
                let credentials = program::credentials(&args.argv, cx);
                details.extend(
                    credentials.iter().map(|name| format!("{} may hold credentials", one_line(name))),
                );
                if request == usual && credentials.is_empty() { Risk::Contained } else { Risk::Wide }
            }
            Protection::Disabled => {
                details.push(unsandboxed("sandbox.enabled = false"));
                Risk::Wide
            }
            Protection::Unavailable(why) => {
                details.push(unsandboxed(why));
                Risk::Unguarded
            }
        };
        let confirmation = Confirmation {
            summary: format!("Run `{}`", marked_lines(&line)),
            details,
            diff: None,
            grant: (risk != Risk::Unguarded)
                .then(|| grant(&args.argv, &request, sandboxed, &fingerprint, cx)),
        };
        let title = crate::text::brief(&line, 120);
        Ok(Plan { title, need: Need::Approval(risk, confirmation), touches: Touches::Anything })
    }

    async fn run(&self, args: Args, cx: &CallContext) -> Result<Output, ToolError> {
        let limit = args.time_limit()?;
        let (config, context) = (self.config.clone(), cx.clone());
        let start = move || {
            let request = args.request(&context)?;
            if matches!(sandbox::protection(&config), Protection::Sandbox(_))
                && !request.write_paths.is_empty()
            {
                let now = Confirmation { details: opened(&request).collect(), ..Confirmation::default() };
                context.check_cleared(&Need::Approval(Risk::Wide, now)).map_err(io::Error::other)?;
            }
            dotenv::learn_secrets(&context.work_dir);
            let mut launch = sandbox::launch(&args.argv, &request, &config, &context)?;
            args.bundled.map(|bundled| launch.feed(bundled.input)).transpose()?;
            let (output, watch) = (launch.merge_output()?, launch.watch.clone());
            Ok((launch.spawn()?, output, watch))
        };
        let (process, output, watch) = blocking(move || start().map_err(cannot_run)).await?;
        let (spool, ending) = capture::until_end(process, output, limit, cx).await?;

        let (config, context) = (self.config.clone(), cx.clone());
        blocking(move || {
            let undone = watch.map(|watch| watch.restore()).unwrap_or_default();
            Ok(report(spool, ending, &undone, limit, &config, &context))
        })
        .await
    }

    fn timeout(&self, args: &Args) -> Option<Duration> {
        Some(args.time_limit().ok()? + WIND_DOWN)
    }
}

/// A command's result. `undone` tells of its changes to git's own files.
fn report(
    spool: Spool,
    ending: Ending,
    undone: &[String],
    limit: Duration,
    config: &SandboxConfig,
    cx: &CallContext,
) -> Output {
    let undone = match undone {
        [] => String::new(),
        lines => format!(
            "[Changing git's config or hooks needs write_paths [{}]. {} Tell the user, who can rename it back if \
             the change was theirs.]\n",
            git_dir(cx),
            crate::text::brief(&lines.join(" "), 400)
        ),
    };
    let end = match ending {
        Ending::Exited(status) if status.success() => {
            let text = spool.finish(undone.trim_end());
            return Output::text(if text.is_empty() { NO_OUTPUT.into() } else { text });
        }
        Ending::Exited(status) => {
            // As a shell reports a signal, and as bubblewrap does.
            let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
            format!("{}[exit code {code}]", advice(spool.recent(4096), config, cx).unwrap_or_default())
        }
        Ending::TimedOut => format!(
            "[timed out after {} s and was killed; timeout_s allows up to {MAX_TIMEOUT_S}]",
            limit.as_secs_f64()
        ),
        Ending::Cancelled => "[cancelled]".into(),
        Ending::Lost(error) => format!("[no exit code: {error}]"),
    };
    Output::error(spool.finish(&(undone + &end)))
}

/// As `write_paths` takes it. From a subfolder or a linked worktree it is not `.git`.
fn git_dir(cx: &CallContext) -> serde_json::Value {
    let found =
        sandbox::Repository::around(&cx.work_dir, &cx.home.user).map_or(".git".into(), |it| it.common);
    json!(found.strip_prefix(&cx.work_dir).unwrap_or(&found).to_string_lossy())
}

/// The exit code and the output in a command's result, if the command ran to its end.
pub fn printed(output: &Output) -> Option<(i32, &str)> {
    if !output.is_error {
        return Some((0, if output.text == NO_OUTPUT { "" } else { &output.text }));
    }
    let (text, code) = output.text.strip_suffix(']')?.rsplit_once("[exit code ")?;
    Some((code.parse().ok()?, text))
}

fn cannot_run(error: io::Error) -> ToolError {
    ToolError(format!("Cannot run the command: {error}."))
}

fn unsandboxed(why: &str) -> String {
    format!("Unsandboxed: it can reach all your files and all of the network ({why})")
}

/// In JSON, so that no argument can pass for another part of the scope.
fn grant(argv: &[String], request: &Request, sandboxed: bool, fingerprint: &str, cx: &CallContext) -> Grant {
    let mut scope = json!(argv).to_string();
    if !sandboxed {
        scope += " unsandboxed";
    }
    if request.network {
        scope += " network";
    }
    for path in &request.write_paths {
        scope += &format!(" write:{}", json!(path.to_string_lossy()));
    }
    cx.grant(RunCommand::NAME, format!("{scope} files:{fingerprint}"))
}

/// A line on what to do next, if `output` looks as though the sandbox stopped the command.
fn advice(output: &str, config: &SandboxConfig, cx: &CallContext) -> Option<String> {
    let Protection::Sandbox(backend) = sandbox::protection(config) else { return None };
    let output = output.to_lowercase();
    REFUSALS.iter().find(|refusal| output.contains(*refusal))?;
    let policy = Policy::new(&Request::default(), config, cx).ok()?;
    let more = backend.advice(&policy, &cx.work_dir).map(|more| format!(" {more}")).unwrap_or_default();
    Some(format!(
        "[If the sandbox stopped this, ask for network or write_paths ({} to change git's config or \
         hooks). Credentials stay hidden.{more}]\n",
        git_dir(cx)
    ))
}
