//! Learning from failed calls, with no model: a failure counts as fixed when a like call of the same
//! tool succeeds later in its run. A call that succeeds costs no more than a look at a short list.

use crate::engine::setup::{Audience, Setup};
use crate::engine::tool::{Invocation, Output};
use crate::protocol::{Role, RunId};
use crate::store::Durability;
use crate::store::failures::{self, Failure};
use crate::tools::CallContext;
use crate::{secrets, text};
use serde_json::Value;
use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;
use std::time::Instant;

const ARGS_BYTES: usize = 240;
/// Taken from both ends of an error: programs name the cause first or last.
const ERROR_BYTES: usize = 500;

/// Failures that may yet be fixed, over all runs.
const MAX_OPEN: usize = 64;
/// With more changes than this before a success, nobody can say which was the fix.
const MAX_STEPS: usize = 3;

/// The share of their words that two calls, or two errors, must have in common to count as alike.
const LIKE_CALL: f64 = 0.5;
const LIKE_ERROR: f64 = 0.7;

#[derive(Clone, Default)]
pub struct Lessons(Rc<RefCell<VecDeque<Open>>>);

struct Open {
    id: i64,
    run: RunId,
    tool: String,
    words: BTreeSet<String>,
    since: Instant,
    /// The calls that have changed something since.
    steps: Vec<String>,
}

impl Lessons {
    /// What a guest or a group does is not learned from, and they are told nothing of the owner's
    /// sessions. Of a stateless run nothing is stored.
    pub fn for_run(&self, setup: &Setup) -> Option<Self> {
        let is_private = setup.role == Role::Owner && setup.audience == Audience::Private;
        (is_private && setup.stateless.is_none() && setup.mandate.is_none()).then(|| self.clone())
    }

    /// Notes how a call that began at `began` went. A failure gets the nearest one's fix attached.
    pub async fn observe(
        &self,
        call: &Invocation,
        began: Instant,
        mut output: Output,
        cx: &CallContext,
    ) -> Output {
        if !output.is_error {
            self.succeeded(call, began, cx);
            return output;
        }
        let failure = Failure {
            at: jiff::Timestamp::now().as_millisecond(),
            run: cx.run.clone(),
            tool: call.tool.clone(),
            args: arguments(call),
            error: text::brief(&text::shorten(&output.text, ERROR_BYTES, " … "), usize::MAX),
            fix: None,
        };
        let session = cx.session.clone();
        let record = move |db: &_| {
            let known = failures::fixed(db, &failure.tool, &failure.run)?;
            Ok((failures::insert(db, &session, &failure)?, failure, known))
        };
        // The call's own error matters more than that it could not be recorded.
        let Ok((id, failure, known)) = cx.db.write(Durability::Committed, record).await else {
            return output;
        };
        if let Some(Failure { args, fix: Some(fix), .. }) = nearest(&failure, &known) {
            let hint = format!("\n[A like failure came before, with {args}. What worked next: {fix}]");
            if output.text.len() + hint.len() <= cx.output_bytes {
                output.text += &secrets::mask(&hint);
            }
        }
        let mut open = self.0.borrow_mut();
        let Failure { run, tool, .. } = failure;
        open.push_front(Open {
            id,
            run,
            tool,
            words: words_of(call),
            since: Instant::now(),
            steps: Vec::new(),
        });
        open.truncate(MAX_OPEN);
        output
    }

    fn succeeded(&self, call: &Invocation, began: Instant, cx: &CallContext) {
        self.0.borrow_mut().retain_mut(|open| {
            // A call that was under way already was no answer to the failure.
            if open.run != cx.run || open.since > began {
                return true;
            }
            let is_retry = open.tool == call.tool && likeness(&open.words, &words_of(call)) >= LIKE_CALL;
            if is_retry || call.class.changes_things() {
                open.steps.push(format!("{} {}", call.tool, arguments(call)));
            }
            if is_retry {
                let (id, fix) = (open.id, open.steps.join(", then "));
                drop(cx.db.write(Durability::Committed, move |db| failures::set_fix(db, id, &fix)));
            }
            !is_retry && open.steps.len() <= MAX_STEPS
        });
    }
}

fn arguments(call: &Invocation) -> String {
    let mut args = Value::clone(&call.args);
    each_text(&mut args, &mut secrets::mask_in_place);
    text::brief(&args.to_string(), ARGS_BYTES)
}

fn each_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(values) => values.iter_mut().for_each(|value| each_text(value, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|value| each_text(value, visit)),
        _ => {}
    }
}

/// Of its values: the names of arguments are the same in every call.
fn words_of(call: &Invocation) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    each_text(&mut Value::clone(&call.args), &mut |text| all.extend(words(text::head(text, ARGS_BYTES))));
    all.retain(|word| !matches!(word.as_str(), "sh" | "bash" | "c" | "http" | "https"));
    all
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Dice's coefficient.
fn likeness(a: &BTreeSet<String>, b: &BTreeSet<String>) -> f64 {
    if a == b { 1.0 } else { 2.0 * a.intersection(b).count() as f64 / (a.len() + b.len()) as f64 }
}

/// An error as bare as an exit code says little, so there the calls must be alike as well.
fn nearest<'a>(new: &Failure, known: &'a [Failure]) -> Option<&'a Failure> {
    const TELLING_WORDS: usize = 6;
    let (error, args) = (words(&new.error), words(&new.args));
    let scored = known.iter().rev().filter_map(|old| {
        let errors = Some(likeness(&error, &words(&old.error))).filter(|share| *share >= LIKE_ERROR)?;
        let calls = likeness(&args, &words(&old.args));
        (error.len() >= TELLING_WORDS || calls > 0.9).then_some((errors + calls / 2.0, old))
    });
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, old)| old)
}
