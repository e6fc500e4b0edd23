//! `errand usage`.

use super::client::Client;
use super::layout::table;
use super::{Exit, Result, screen, unexpected};
use crate::home::Home;
use crate::protocol::socket::{Frame, Request};
use crate::protocol::{
    Allowance, DEFAULT_USAGE_DAYS, MAX_USAGE_DAYS, NextRequest, Tally, UsageReport, dollars,
};
use crate::text::grouped;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  errand usage\n  errand usage --days 90 --json")]
pub struct Usage {
    /// How many days to cover, today included
    #[arg(long, default_value_t = DEFAULT_USAGE_DAYS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_USAGE_DAYS)))]
    days: u32,
    /// The session whose next request to break down [default: the latest]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

impl Usage {
    pub async fn run(self, home: &Home) -> Result<Exit> {
        let request = Request::Usage { days: self.days, session: self.session.map(Into::into) };
        match Client::connect_or_start(home).await?.call(&request).await? {
            Frame::Usage(report) if self.json => screen::print_json(&report),
            Frame::Usage(report) => screen::print(&describe(&report)),
            other => return Err(unexpected(&other)),
        }
        Ok(Exit::Done)
    }
}

fn describe(report: &UsageReport) -> String {
    let mut today = allowance(&format!("Today ({})", report.timezone), &report.today);
    if report.guests_today.spent.calls > 0 {
        today += &allowance("Of that, guests", &report.guests_today);
    }
    let mut parts = vec![today, spending(report)];
    if report.total.unpriced_tokens > 0 {
        parts.push(format!(
            "{} tokens have no known price, so only the token caps count them.\n\
             To price a model, set input_price and output_price under [[models]] in config.toml.\n",
            grouped(report.total.unpriced_tokens)
        ));
    }
    parts.extend(report.next_request.iter().map(next_request));
    parts.join("\n")
}

fn allowance(label: &str, Allowance { spent, cap_usd, cap_tokens }: &Allowance) -> String {
    let (tokens, cap_tokens) = (grouped(spent.tokens()), grouped(*cap_tokens));
    format!(
        "{label}: cost {} (cap {}), tokens {tokens} (cap {cap_tokens})\n",
        spent.cost(),
        dollars(*cap_usd)
    )
}

fn spending(UsageReport { since, total, models, days, .. }: &UsageReport) -> String {
    if days.is_empty() {
        return format!("No model has been called since {since}.\n");
    }
    let row = |day: &str, model: &str, sum: &Tally| {
        let [calls, input, output] = [sum.calls, sum.input_tokens, sum.output_tokens].map(grouped);
        [
            day.into(),
            model.into(),
            calls,
            input,
            sum.cache_hit_rate.map_or("-".into(), percent),
            output,
            sum.cost(),
        ]
    };
    let mut rows = vec![["Day", "Model", "Calls", "Input", "Cached", "Output", "Cost"].map(String::from)];
    for day in days.iter().rev() {
        rows.extend(day.models.iter().map(|used| row(&day.date, used.model.as_str(), &used.total)));
    }
    if days.len() > 1 {
        rows.extend(models.iter().map(|used| row("Total", used.model.as_str(), &used.total)));
    }
    if models.len() > 1 {
        rows.push(row("Total", "all models", total));
    }
    table(&rows, 2)
}

fn next_request(NextRequest { session_id, title, tokens }: &NextRequest) -> String {
    let parts = [
        ("System prompt", tokens.system_prompt),
        ("Tool schemas", tokens.tool_schemas),
        ("Turn context", tokens.turn_context),
        ("Your messages", tokens.user_messages),
        ("Replies", tokens.replies),
        ("Tool results", tokens.tool_results),
    ];
    let sum: u64 = parts.iter().map(|(_, tokens)| tokens).sum();
    let share = |tokens| percent(tokens as f64 / sum.max(1) as f64);
    let rows = parts.map(|(part, tokens)| [format!("  {part}"), grouped(tokens), share(tokens)]);
    format!(
        "The next request of session {session_id} ({title:?}) starts with about {} tokens:\n{}",
        grouped(sum),
        table(&rows, 1)
    )
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
