//! What this process has counted since it started, for Prometheus.

use super::Admission;
use crate::engine::record::{Entry, Record, Spend};
use crate::protocol::Millis;
use crate::tools::Registry as Tools;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

type Labelled<const N: usize, M> = Family<[(&'static str, String); N], M>;

struct Metrics {
    runs: Labelled<1, Counter>,
    run_seconds: Histogram,
    model_calls: Labelled<2, Counter>,
    model_seconds: Labelled<1, Histogram>,
    tokens: Labelled<2, Counter>,
    cost: Labelled<1, Counter<f64, AtomicU64>>,
    tool_calls: Labelled<2, Counter>,
    tool_seconds: Labelled<1, Histogram>,
    live_sessions: Gauge,
    commits: Counter,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    runs: Family::default(),
    run_seconds: latencies(),
    model_calls: Family::default(),
    model_seconds: Family::new_with_constructor(latencies),
    tokens: Family::default(),
    cost: Family::default(),
    tool_calls: Family::default(),
    tool_seconds: Family::new_with_constructor(latencies),
    live_sessions: Gauge::default(),
    commits: Counter::default(),
});

/// From 8 ms to 17 minutes.
fn latencies() -> Histogram {
    Histogram::new(exponential_buckets(1.0 / 128.0, 2.0, 18))
}

/// A session actor's part in the counts, for as long as it lives.
pub(super) struct Meter {
    run_began: Option<Millis>,
}

impl Meter {
    pub fn new() -> Self {
        METRICS.live_sessions.inc();
        Self { run_began: None }
    }

    pub fn count(&mut self, Entry { at, record, .. }: &Entry, tools: &Tools) {
        match record {
            Record::Started { .. } => self.run_began = Some(*at),
            Record::Replied { spend, .. } => model_call(spend, "ok"),
            Record::Discarded { spend } => model_call(spend, "discarded"),
            Record::Failed { spend, .. } => model_call(spend, "failed"),
            Record::CallFinished { tool, output, .. } => {
                // A model can make up names without end.
                let tool = if tools.get(tool).is_ok() { label(tool) } else { "unknown".into() };
                let outcome = if output.is_error { "error" } else { "ok" };
                METRICS.tool_calls.get_or_create(&[("tool", tool), ("outcome", outcome.into())]).inc();
            }
            Record::Ended { outcome } => {
                METRICS
                    .runs
                    .get_or_create(&[("status", format!("{:?}", outcome.status).to_lowercase())])
                    .inc();
                if let Some(began) = self.run_began.take() {
                    METRICS.run_seconds.observe((at - began).max(0) as f64 / 1000.0);
                }
            }
            _ => {}
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        METRICS.live_sessions.dec();
    }
}

pub(super) fn model_call(Spend { model, usage, elapsed_ms, .. }: &Spend, outcome: &str) {
    let model = ("model", label(model.as_str()));
    METRICS.model_calls.get_or_create(&[model.clone(), ("outcome", outcome.into())]).inc();
    METRICS.model_seconds.get_or_create(std::array::from_ref(&model)).observe(*elapsed_ms as f64 / 1000.0);
    for (kind, count) in [
        ("input", usage.input_tokens),
        ("output", usage.output_tokens),
        ("cache_write", usage.cache_write_tokens),
        ("cache_hit", usage.cache_hit_tokens),
    ] {
        METRICS.tokens.get_or_create(&[model.clone(), ("kind", kind.into())]).inc_by(count);
    }
    if let Some(cost) = usage.cost_usd {
        METRICS.cost.get_or_create(&[model]).inc_by(cost);
    }
}

pub(super) fn tool_ran(tool: &str, elapsed: Duration) {
    METRICS.tool_seconds.get_or_create(&[("tool", label(tool))]).observe(elapsed.as_secs_f64());
}

pub(super) fn committed() {
    METRICS.commits.inc();
}

/// Without the characters that would end a label's value.
fn label(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}

/// In the OpenMetrics text format.
pub fn render(open_questions: usize, admission: &Admission) -> String {
    let (mut registry, all) = (Registry::with_prefix("errand"), &*METRICS);
    let gauge = |value: usize| ConstGauge::new(value as i64);
    registry.register("runs", "Runs that have ended", all.runs.clone());
    registry.register("run_seconds", "How long runs took, with waits for people", all.run_seconds.clone());
    registry.register("model_calls", "Model calls", all.model_calls.clone());
    registry.register("model_call_seconds", "How long model calls took", all.model_seconds.clone());
    registry.register("tokens", "Tokens; input includes the two cache kinds", all.tokens.clone());
    registry.register("cost_usd", "Dollars spent, where the price is known", all.cost.clone());
    registry.register("tool_calls", "Tool calls, refused ones too", all.tool_calls.clone());
    registry.register("tool_call_seconds", "How long tools ran", all.tool_seconds.clone());
    registry.register("open_questions", "Questions that wait for a person", gauge(open_questions));
    registry.register("active_runs", "Runs that do not wait for a person", gauge(admission.active()));
    registry.register("max_active_runs", "From how many on a new run is refused", gauge(admission.most()));
    registry.register("live_sessions", "Sessions that are held in memory", all.live_sessions.clone());
    registry.register("commits", "Transactions that changed the database", all.commits.clone());
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}
