//! `errand ask`: one task in the current directory.

use super::client::Client;
use super::screen::Output;
use super::{CliError, Exit, Result, current_dir, follow, piped, word};
use crate::home::{Home, process_env};
use crate::protocol::socket::Request;
use crate::protocol::{Choice, PermissionMode, Reasoning, SendRequest};
use crate::secrets;

#[derive(clap::Args)]
#[command(after_help = "\
The answer goes to stdout; progress and confirmations go to stderr. Ctrl-C cancels the run.
Exit codes: 0 done, 1 failed or stopped short, 3 a question waits (see `errand pending`), 130 interrupted.

Examples:
  errand ask \"fix the failing test\"
  git diff | errand ask \"review this\"
  errand ask --session notes --permissions workspace \"tidy the README\"")]
pub struct Ask {
    /// What to do. Piped input is added after it
    text: Vec<String>,
    /// Carry on this conversation, or start it under this name
    #[arg(short, long, value_name = "ID")]
    session: Option<String>,
    /// The model, as provider/model, or auto
    #[arg(short, long)]
    model: Option<String>,
    /// What runs unasked: ask (reading), workspace (also edits here and commands without network), allow_all
    #[arg(short, long, value_name = "MODE", value_parser = word::<PermissionMode>)]
    permissions: Option<PermissionMode>,
    /// How hard the model thinks: auto, none, low, medium, high
    #[arg(long, value_name = "LEVEL", value_parser = word::<Choice<Reasoning>>)]
    reasoning: Option<Choice<Reasoning>>,
    /// Print the run as JSON instead of its answer
    #[arg(long)]
    json: bool,
}

pub struct Task {
    request: SendRequest,
    output: Output,
}

impl Ask {
    pub fn task(self) -> Result<Task> {
        let advise = |error| CliError::Other(format!("{error}. Save it as a file, and name the file."));
        let parts = [self.text.join(" "), piped::text().map_err(advise)?];
        let content =
            parts.into_iter().filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join("\n\n");
        if content.is_empty() {
            return Err(CliError::Other("say what to do, as in: errand ask \"fix the failing test\"".into()));
        }
        let request = SendRequest {
            content,
            session_id: self.session.map(Into::into),
            work_dir: Some(current_dir()?),
            model: self
                .model
                .map(|model| if model == "auto" { Choice::Auto } else { Choice::Fixed(model.into()) }),
            reasoning: self.reasoning,
            permissions: self.permissions,
            ..SendRequest::default()
        };
        Ok(Task { request, output: Output::of(self.json) })
    }
}

impl Task {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let send = Request::Send {
            request: self.request,
            key: secrets::random_hex(16),
            shell: process_env(),
            after: None,
        };
        follow::follow(Client::connect_or_start(home).await?, send, home, self.output).await
    }
}
