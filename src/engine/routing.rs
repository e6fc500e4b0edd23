//! Choosing a model: what a run asks the router before each call, and the order of the answers.

use super::model::FailureKind;
use crate::protocol::{Error, Millis, ModelName, Reasoning, Tier, Usage};
use serde::{Deserialize, Serialize};

/// Providers keep a prompt cached for about this long after its last use.
pub const CACHE_LIFE: Millis = 5 * 60 * 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RouteQuery {
    /// The model that the request or the session names. It has no fallback.
    pub pinned: Option<ModelName>,
    /// The model that the run has been using.
    pub current: Option<ModelName>,
    pub reasoning: Option<Reasoning>,
    pub work: Work,
    /// The models that the run has given up on since its last reply.
    pub left: Vec<(ModelName, FailureKind)>,
    pub input_tokens: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Work {
    Known(Kind),
    /// For the selector to name, from the start of the message. `warm` is the turn before, while
    /// its model still has the conversation cached.
    Unknown {
        message: String,
        warm: Option<LastTurn>,
    },
    /// A client named the model, and gets just what it asked for.
    #[default]
    Unstated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastTurn {
    pub model: ModelName,
    pub message: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Code,
    Research,
    #[default]
    Work,
    Chat,
    Fetch,
}

impl Kind {
    fn tiers(self) -> [Tier; 4] {
        use Tier::*;
        match self {
            Self::Code | Self::Research => [S, A, B, C],
            Self::Work => [A, S, B, C],
            Self::Chat => [B, C, A, S],
            Self::Fetch => [C, B, A, S],
        }
    }

    pub fn reasoning(self) -> Reasoning {
        match self {
            Self::Code | Self::Research => Reasoning::High,
            Self::Work => Reasoning::Medium,
            Self::Chat => Reasoning::None,
            Self::Fetch => Reasoning::Low,
        }
    }

    /// A tier's place in this kind's order. `pass` has none.
    pub fn rank(self, tier: Tier) -> Option<usize> {
        self.tiers().iter().position(|ranked| *ranked == tier)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub model: ModelName,
    pub kind: Kind,
    pub reasoning: Option<Reasoning>,
    pub context_window: Option<u64>,
    /// Dollars per input and per output token, for calls that the provider does not count.
    pub prices: Option<(f64, f64)>,
    pub has_decision_model: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoRoute {
    /// Every model that could serve has failed. These are the failures of health checks.
    Exhausted(Vec<String>),
    Refused(Error),
}

/// The router's answer, and what its selector call took.
#[derive(Clone, Debug, PartialEq)]
pub struct Routing {
    pub route: Result<Route, NoRoute>,
    pub selector: Option<Usage>,
}

/// What the choice knows of a model.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: ModelName,
    pub tier: Tier,
    pub context_window: Option<u64>,
    pub cooling_until: Option<Millis>,
}

impl Candidate {
    fn holds(&self, tokens: u64) -> bool {
        self.context_window.is_none_or(|window| window >= tokens)
    }
}

/// The models to try, best first, out of `models` in their configured order.
///
/// The run's own model stays first until the run gives it up, cooling or not: that is a retry.
/// `kept` is the model of the turn before, if the session is to keep it.
pub fn order<'a>(
    models: &'a [Candidate],
    query: &RouteQuery,
    kind: Kind,
    kept: Option<&ModelName>,
) -> Vec<&'a Candidate> {
    let failures_at =
        |model: &'a Candidate| query.left.iter().filter(|(left, _)| left.provider() == model.name.provider());
    let is_open = |model: &&'a Candidate| {
        let is_barred = |(left, how): &(ModelName, _)| {
            *left == model.name || matches!(how, FailureKind::Quota | FailureKind::Key)
        };
        (query.pinned.is_some() || kind.rank(model.tier).is_some())
            && !failures_at(model).any(is_barred)
            // A first choice that is too small is trimmed to; a fallback is not worth that loss.
            && (query.left.is_empty() || Some(&model.name) == query.current.as_ref() || model.holds(query.input_tokens))
    };
    let mut open: Vec<_> = models.iter().filter(is_open).collect();
    open.sort_by_key(|model| {
        let is = |name: Option<&ModelName>| name == Some(&model.name);
        let provider_failed = failures_at(model).next().is_some();
        (
            !is(query.current.as_ref()),
            model.cooling_until,
            !model.holds(query.input_tokens),
            provider_failed,
            !is(kept),
            kind.rank(model.tier),
        )
    });
    open
}

/// The selector's prompt.
pub const SELECTOR: &str = include_str!("prompts/selector.md");

pub fn selector_input(message: &str, warm: Option<&LastTurn>) -> String {
    let before = warm.map(|turn| format!("<before>\n{}\n</before>\n", turn.message)).unwrap_or_default();
    format!("{before}<message>\n{message}\n</message>")
}

/// The kind of work, and the model to keep, from what the selector said or failed to say.
///
/// Lowering the reasoning level in the middle of a topic would lose the cache as well as depth,
/// so a topic keeps the more demanding kind.
pub fn read_selection<'a>(reply: &str, warm: Option<&'a LastTurn>) -> (Kind, Option<&'a ModelName>) {
    let reply = reply.to_lowercase();
    let mut words = reply.split(|c: char| !c.is_alphabetic());
    let named = |word: &str| {
        Kind::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(word)).ok()
    };
    let kind = words.find_map(named);
    match warm.filter(|_| kind.is_none() || words.any(|word| word == "same")) {
        Some(turn) => (
            std::cmp::max_by_key(kind.unwrap_or_default(), turn.kind, |kind| kind.reasoning()),
            Some(&turn.model),
        ),
        None => (kind.unwrap_or_default(), None),
    }
}
