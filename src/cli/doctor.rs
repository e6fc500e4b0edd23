//! `errand doctor`. What needs no daemon is checked without one, so that it can tell why none starts.

use super::client::Client;
use super::{Exit, Result, layout, mcp, pair, screen, service};
use crate::config::Config;
use crate::home::Home;
use crate::protocol::*;
use crate::store::{self, upkeep};
use crate::text::grouped;
use crate::tools::sandbox::{self, Protection};
use crate::vault::Vault;
use futures_util::future::join_all;
use serde::Serialize;
use std::io::Write;

/// With less than this free, the database's log alone may fill the disk.
const LOW_DISK_BYTES: u64 = 200 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand doctor
  errand doctor --json

It starts the daemon if none runs, and tries each key by listing models, which costs nothing.
It exits with 1 if it finds a problem, and with 0 if there are only warnings.")]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum State {
    Ok,
    Warning,
    #[strum(serialize = "PROBLEM")]
    Problem,
    Skipped,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    state: State,
    /// What was found and, if that is wrong, how to mend it.
    message: String,
}

/// Each finding is shown as it is made, since some take seconds.
struct Report {
    findings: Vec<Finding>,
    is_shown: bool,
}

impl Doctor {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let mut report = Report { findings: Vec::new(), is_shown: !self.json };
        let config = report.config(home);
        let database_opens = report.database(home);
        report.disk(home);
        report.secrets(home);
        if let Some(config) = &config {
            report.sandbox(config);
            for warning in service::warnings(home, config) {
                report.add("service", State::Warning, warning);
            }
        }
        let reached = match config.is_some() && database_opens {
            true => report.daemon(home).await.map_err(|error| report.add("daemon", State::Problem, error)),
            false => Err(()),
        };
        if reached.is_err() {
            let message = "Keys, bots and MCP servers are checked once the above is mended.";
            report.add("daemon", State::Skipped, message);
        }
        let problems = report.findings.iter().filter(|finding| finding.state == State::Problem).count();
        match (self.json, problems) {
            (true, _) => {
                screen::print_json(&serde_json::json!({"ok": problems == 0, "findings": report.findings}))
            }
            (false, 0) => screen::print("\nNo problems.\n"),
            (false, 1) => screen::print("\n1 problem.\n"),
            (false, _) => screen::print(&format!("\n{problems} problems.\n")),
        }
        Ok(if problems == 0 { Exit::Done } else { Exit::Failed })
    }
}

impl Report {
    fn add(&mut self, check: &'static str, state: State, message: impl ToString) {
        let message = crate::secrets::mask(&message.to_string()).into_owned();
        if self.is_shown {
            let (label, margin) = (format!("{:<9}{check:<10}", state.to_string()), " ".repeat(19));
            let layout = layout::to_fit(std::io::stdout(), 0);
            screen::print(
                &(textwrap::fill(&message, layout.initial_indent(&label).subsequent_indent(&margin)) + "\n"),
            );
        }
        self.findings.push(Finding { check, state, message });
    }

    /// The daemon's own problems repeat much of what the checks have found.
    fn add_unreported<'a>(
        &mut self,
        check: &'static str,
        state: State,
        problems: impl Iterator<Item = &'a String>,
    ) {
        for line in problems.flat_map(|problem| problem.lines()) {
            let mut reported = self.findings.iter().filter(|finding| finding.state != State::Ok);
            if !reported.any(|finding| finding.message.lines().any(|said| line.starts_with(said))) {
                self.add(check, state, line);
            }
        }
    }

    fn config(&mut self, home: &Home) -> Option<Config> {
        let (path, loaded) = (home.config(), Config::load(&home.config()));
        match &loaded {
            Ok(_) if path.exists() => self.add("config", State::Ok, path.display()),
            Ok(_) => self.add("config", State::Ok, format!("the defaults; there is no {}", path.display())),
            Err(error) => {
                self.add("config", State::Problem, format!("{error}\nMend the file, or move it away."))
            }
        }
        loaded.ok()
    }

    /// Whether a daemon may be started on it.
    fn database(&mut self, home: &Home) -> bool {
        let path = home.database();
        if !path.exists() {
            self.add("database", State::Ok, "none yet");
            return true;
        }
        let checked = upkeep::check(&path);
        match &checked {
            Ok(()) => self.add("database", State::Ok, "intact"),
            Err(error) => self.add("database", State::Problem, format!("{}: {error}", path.display())),
        }
        checked.is_ok()
    }

    fn disk(&mut self, home: &Home) {
        if let Err(error) = tempfile::tempfile_in(&home.root).and_then(|mut file| file.write_all(b"-")) {
            let message = format!(
                "cannot write in {}: {error}. Free some space, or mend its owner.",
                home.root.display()
            );
            return self.add("disk", State::Problem, message);
        }
        let Some(free) = home.free_bytes() else { return };
        let found = format!("{} MiB free", grouped(free >> 20));
        match free < LOW_DISK_BYTES {
            true => self.add(
                "disk",
                State::Warning,
                format!("only {found}. On a full disk, messages are refused."),
            ),
            false => self.add("disk", State::Ok, found),
        }
    }

    fn secrets(&mut self, home: &Home) {
        let contents = Vault::new(home).open();
        match contents.problem {
            Some(problem) => self.add("secrets", State::Problem, problem),
            None => self.add("secrets", State::Ok, format!("{} stored", contents.secrets.len())),
        }
    }

    fn sandbox(&mut self, config: &Config) {
        let (state, advice) = match sandbox::protection(&config.sandbox) {
            Protection::Sandbox(_) => (State::Ok, ""),
            Protection::Disabled => {
                (State::Warning, ". Commands reach all that you can; take that line out.")
            }
            Protection::Unavailable(_) => {
                (State::Warning, ". On Linux, install bubblewrap and run `errand stop`.")
            }
        };
        self.add("sandbox", state, sandbox::describe(&config.sandbox) + advice);
    }

    async fn daemon(&mut self, home: &Home) -> Result<()> {
        let mut client = Client::connect_or_start(home).await?;
        let catalog = client.catalog().await?;
        let status: Status = client.admin(AdminRequest::Settled).await?;
        let Status { version, pid, url, .. } = &status;
        match env!("CARGO_PKG_VERSION") {
            ours if ours == version => {
                self.add("daemon", State::Ok, format!("{version}, pid {pid}, at {url}"))
            }
            ours => {
                let message = format!("it is {version}, and this program is {ours}. Run `errand stop`.");
                self.add("daemon", State::Warning, message);
            }
        }
        self.models(home, &catalog, &status).await;
        self.bots(&status.chat);
        status.mcp.iter().for_each(|server| self.mcp(server));
        let stopped = status.problems.iter().filter(|problem| problem.starts_with(store::UNUSABLE));
        self.add_unreported("database", State::Problem, stopped);
        let others = status.problems.iter().filter(|problem| !problem.starts_with("MCP server "));
        self.add_unreported("daemon", State::Warning, others);
        Ok(())
    }

    async fn models(&mut self, home: &Home, catalog: &CatalogView, status: &Status) {
        let test = async |ProviderView { name, .. }: &ProviderView| -> Result<ProviderTest> {
            let request =
                AdminRequest::TestProvider { name: name.clone(), change: ProviderChange::default() };
            Client::connect_or_start(home).await?.admin(request).await
        };
        for (provider, test) in
            catalog.providers.iter().zip(join_all(catalog.providers.iter().map(test)).await)
        {
            match test {
                Ok(test) => self.provider(provider, test, catalog),
                Err(error) => self.add("provider", State::Problem, format!("{}: {error}", provider.name)),
            }
        }
        let state = if status.models.is_empty() { State::Problem } else { State::Warning };
        self.add_unreported("models", state, catalog.problems.iter());
        let names: Vec<_> = status.models.iter().map(|model| model.as_str()).collect();
        if !names.is_empty() {
            self.add("models", State::Ok, names.join(", "));
        }
        for Cooldown { model, reason, .. } in &status.cooldowns {
            self.add("models", State::Warning, format!("{model} is passed over for now: {reason}"));
        }
    }

    fn provider(&mut self, provider: &ProviderView, test: ProviderTest, catalog: &CatalogView) {
        if !test.ok {
            // A server needs no listing to be of use.
            let lacks_listing =
                ["has no such route", "lists no chat model"].iter().any(|words| test.message.contains(words));
            return self.add(
                "provider",
                if lacks_listing { State::Warning } else { State::Problem },
                test.message,
            );
        }
        let key = match (provider.key, provider.key_name.as_deref().unwrap_or_default()) {
            (KeySource::Environment, name) => format!(" Its key is in the variable {name}."),
            (KeySource::Stored, name) => format!(" Its key is stored as {name}."),
            (KeySource::None, _) => String::new(),
        };
        self.add("provider", State::Ok, format!("{}{key}", test.message));
        let own =
            catalog.models.iter().map(|model| &model.name).filter(|name| name.provider() == provider.name);
        for name in own.filter(|name| test.find(name.id()).is_none()) {
            let message = format!(
                "{name} is not among those that its provider lists. If it fails, run `errand setup`."
            );
            self.add("models", State::Warning, message);
        }
    }

    fn bots(&mut self, chat: &ChatStatus) {
        for bot in &chat.bots {
            let is_paired = chat.paired.iter().any(|paired| paired.platform == bot.platform);
            let state = match bot.state {
                BotState::Connected if is_paired && bot.problem.is_none() => State::Ok,
                BotState::Connected | BotState::Connecting => State::Warning,
                BotState::Reconnecting | BotState::Stopped => State::Problem,
            };
            self.add("bot", state, bot.problem.clone().unwrap_or_else(|| pair::describe(bot, chat)));
        }
        let of_chats = ChatStatus { unreachable: chat.unreachable.clone(), ..ChatStatus::default() };
        of_chats.problems().for_each(|problem| self.add("bot", State::Warning, problem));
    }

    fn mcp(&mut self, server: &McpServerView) {
        let state = match server.state {
            McpState::Ready | McpState::Disabled if server.problems.is_empty() => State::Ok,
            McpState::Ready | McpState::Disabled | McpState::Starting => State::Warning,
            McpState::Failed | McpState::NeedsSignIn => State::Problem,
        };
        let advice = (server.state == McpState::Failed)
            .then(|| format!("Once that is mended, run `errand mcp restart {}`.", server.name));
        let lines = [mcp::summary(server)].into_iter().chain(server.problems.clone()).chain(advice);
        self.add("mcp", state, lines.collect::<Vec<_>>().join("\n"));
    }
}
