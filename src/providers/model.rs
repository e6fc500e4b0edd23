//! One model at one provider, and calling it.

use super::classify::Fault;
use super::draft::Draft;
use super::facts::Facts;
use super::handover::{self, Prompt};
use super::provider::Provider;
use super::{exchange, text_calls};
use crate::config::presets::Quirks;
use crate::config::{ModelConfig, Tier};
use crate::engine::model::{Delta, Failure, ModelRequest, Reply, ToolChoice};
use crate::protocol::{ModelName, Usage};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Debug)]
pub struct Model {
    pub name: ModelName,
    pub tier: Tier,
    pub context_window: Option<u64>,
    /// Whether it takes a reasoning level.
    pub reasoning: bool,
    pub(super) facts: Facts,
    pub(super) provider: Arc<Provider>,
    pub(super) entry: ModelConfig,
}

impl Model {
    /// The configuration wins over the provider's listing, and that over the bundled table.
    pub(super) fn new(provider: &Arc<Provider>, entry: ModelConfig, listed: Facts) -> Self {
        let bundled = provider.known.models.iter().find(|known| known.name.id() == entry.name.id());
        let known = bundled.map(Facts::of).unwrap_or_default();
        let facts = Facts::of(&entry).or(listed).or(known).or(provider.wire.assumed());
        Self {
            name: entry.name.clone(),
            tier: entry.tier.or(bundled.and_then(|known| known.tier)).unwrap_or_default(),
            context_window: facts.context_window,
            reasoning: facts.reasoning.unwrap_or(false),
            facts,
            provider: provider.clone(),
            entry,
        }
    }

    pub(super) fn quirks(&self) -> &Quirks {
        &self.provider.known.quirks
    }

    /// One attempt. Dropping the future aborts it.
    pub async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Reply, Failure> {
        let mut prompt = handover::hand_over(request, &self.name, self.provider.wire.rules(self));
        prompt.reasoning = prompt.reasoning.and_then(|level| self.facts.level(level));
        prompt.summaries = !self.provider.withholds_summaries.load(Relaxed);
        for (tool, reason) in &prompt.set_aside {
            tracing::warn!(model = %self.name, tool, "a tool is left out of the request: {reason}");
        }
        let recovers = self.entry.text_tool_calls
            && !prompt.tools.is_empty()
            && prompt.tool_choice != ToolChoice::Forbidden;
        let mut screen = text_calls::Screen::new(on_delta, recovers);
        let received = Cell::new(0);
        let draft = self.exchange(&mut prompt, &received, &mut |delta| screen.pass(delta)).await;
        let mut draft = draft.map_err(|fault| Failure {
            received: received.get(),
            ..fault.into_failure(&self.provider, Some((self, &prompt)))
        })?;
        if recovers {
            draft.recover_text_calls(&prompt);
        }
        let reply = draft.into_reply(&self.name, &prompt);
        screen.finish(&reply.message.text);
        Ok(reply)
    }

    async fn exchange(
        &self,
        prompt: &mut Prompt<'_>,
        received: &Cell<usize>,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<Draft, Fault> {
        loop {
            match exchange::run(self, self.provider.wire.encode(prompt, self), received, on_delta).await {
                // No model has run, and nothing else tells whether an account may have summaries.
                Err(Fault::Refused { status: Some(400), body, .. })
                    if prompt.summaries && body.contains("reasoning.summary") =>
                {
                    self.provider.withholds_summaries.store(true, Relaxed);
                    prompt.summaries = false;
                }
                Ok(Draft {
                    may_have_cut_prompt: true,
                    usage: Some(Usage { input_tokens: read @ 1.., .. }),
                    ..
                }) if read < prompt.fewest_tokens() => {
                    return Err(Fault::PromptCut(read));
                }
                result => return result,
            }
        }
    }

    /// In dollars: what the provider stated, else by the model's prices, if they are known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        usage.cost_usd.or(self.facts.prices.map(|prices| prices.cost(usage)))
    }

    /// Changes when its provider's address or key does, and gives neither away.
    pub fn account(&self) -> String {
        self.provider.account()
    }

    /// Whether its provider answers. It is not billed, and takes 10 s at most.
    pub async fn health(&self) -> Result<(), Failure> {
        self.provider.health().await
    }
}
