//! Carrying out the failure ladder: waiting, trimming, switching and giving up.

use super::Engine;
use super::asking::Asking;
use crate::engine::history::Cut;
use crate::engine::ladder::{Absence, Remedy};
use crate::engine::model::{Failure, FailureKind};
use crate::engine::record::Record;
use crate::protocol::*;

impl Engine {
    pub(super) fn failed(&mut self, asking: Asking, failure: Failure) {
        self.withdraw(&asking);
        let spend = asking.spend_on(&failure, self.now);
        let overflowed = (failure.kind == FailureKind::Overflow).then_some(asking.input_tokens);
        // The summary is made on the way to the next request. Only without one is anything cut.
        let compacts = overflowed.is_some_and(|tokens| self.can_compact(tokens));
        let cut = self.cut_for(&asking, failure.kind).filter(|_| !compacts);
        let remedy = match compacts || cut.is_some() {
            true => Remedy::Resend,
            false => self.run().ladder.remedy(&failure, &self.rules.retry, self.now),
        };
        let notice = match remedy {
            Remedy::Wait { until } => Some(format!("{failure} {}", self.trying_again(until))),
            Remedy::Resend | Remedy::Leave => None,
        };
        let too_large = (overflowed.is_some() && !compacts).then(|| {
            format!("The request is too large for {}, and nothing is left to cut. {failure}", spend.model)
        });
        self.record(Record::Failed { failure, remedy, notice, overflowed, spend });
        match (cut, too_large) {
            (Some(cut), _) => self.trim(cut),
            (None, Some(message)) => self.fail(Error::new(ErrorCode::ContextOverflow, message)),
            (None, None) => {}
        }
    }

    /// The change to the request that may mend this kind of failure.
    fn cut_for(&self, asking: &Asking, kind: FailureKind) -> Option<Cut> {
        let history = &self.state.history;
        match kind {
            // A client gets a reply to what it sent, or an error.
            _ if self.run().setup.is_relay() => None,
            FailureKind::Overflow => {
                let excess =
                    asking.route.context_window.map(|window| asking.input_tokens.saturating_sub(window));
                history.cut_for_overflow(excess.unwrap_or(0))
            }
            FailureKind::MediaRejected => history.holds(Cut::Images).then_some(Cut::Images),
            FailureKind::ReasoningRejected => history.holds(Cut::Reasoning).then_some(Cut::Reasoning),
            _ => None,
        }
    }

    fn trim(&mut self, cut: Cut) {
        let notice = match cut {
            Cut::Exchanges(1) => {
                "The conversation outgrew the model's window, so its oldest turn is left out.".into()
            }
            Cut::Exchanges(count) => {
                format!(
                    "The conversation outgrew the model's window, so its {count} oldest turns are left out."
                )
            }
            Cut::Output(_) => "Tool output was shortened to fit the model's window.".into(),
            Cut::Images => "The model could not take the images, so they are left out.".into(),
            Cut::Reasoning => "The provider refused its earlier reasoning, so that is left out.".into(),
        };
        self.record(Record::Trimmed { cut, notice });
        self.restate();
    }

    /// Announces it if the run goes on with another model than the one that it has been using.
    pub(super) fn note_switch(&mut self, to: &ModelName) {
        let run = self.run();
        let Some(from) = run.outcome.model.as_ref().filter(|from| *from != to) else { return };
        let why = run.ladder.left.last().map(|(_, failure)| format!("{failure} ")).unwrap_or_default();
        let notice = format!("{why}Switching from {from} to {to}.");
        self.record(Record::Switched { to: to.clone(), not_before: None, notice });
    }

    /// No model is left that has not failed.
    pub(super) fn exhausted(&mut self, unhealthy: &[String]) {
        let (run, ladder) = (self.run(), &self.run().ladder);
        let absence = if run.rounds > 0 || run.setup.mandate.is_some() {
            Absence::WaitedOut
        } else {
            Absence::Reported
        };
        if let Some((model, failure, at)) = ladder.last_resort(&self.rules.retry, absence, self.now) {
            let notice = format!("{failure} {}", self.trying_again(at));
            return self.record(Record::Switched { to: model.clone(), not_before: Some(at), notice });
        }
        let reasons: Vec<_> =
            ladder.left.iter().map(|(_, failure)| &failure.message).chain(unhealthy).cloned().collect();
        // A missing model that the router chose is the configuration's fault, and not the caller's.
        let cause =
            ladder.cause().filter(|cause| *cause != Cause::UnknownModel || self.run().setup.model.is_some());
        self.fail(Error::new(ErrorCode::Provider, reasons.join("\n")).caused_by(cause));
    }

    fn trying_again(&self, at: Millis) -> String {
        format!("Trying again in {} s.", ((at - self.now) as f64 / 100.0).round() / 10.0)
    }
}
