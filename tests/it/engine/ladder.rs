//! The failure table, row by row, with the default waits.

use super::world::{World, failure, reply};
use errand::config::Config;
use errand::engine::Effect;
use errand::engine::model::Failure;
use errand::engine::model::FailureKind::{self, *};
use errand::engine::record::Record;
use errand::engine::routing::Candidate;
use errand::engine::setup::Setup;
use errand::protocol::{Cause, ErrorCode, Outcome, RunStatus, Tier};
use proptest::prelude::*;

fn world(models: &[&str]) -> World {
    let mut world = World::start(&Config::default(), &[]);
    let model = |name: &&str| Candidate {
        name: (*name).into(),
        tier: Tier::A,
        context_window: None,
        cooling_until: None,
    };
    world.models = models.iter().map(model).collect();
    world
}

/// Fails each call in turn, and answers any after those. Gives each call as `model@second`.
fn ride_out(world: &mut World, failures: impl IntoIterator<Item = Failure>) -> String {
    let (mut failures, mut calls) = (failures.into_iter(), Vec::new());
    while let Some((_, effect)) = world.in_flight.first() {
        if let Effect::Ask { model, .. } = effect {
            calls.push(format!("{model}@{}", world.now / 1000));
        }
        world.finish(0, |model| failures.next().map_or_else(|| Ok(reply(model, "done", &[])), Err));
    }
    calls.join(" ")
}

fn run(mut world: World, failures: impl IntoIterator<Item = Failure>) -> (String, Outcome) {
    world.send("hi", Setup::default());
    (ride_out(&mut world, failures), outcome(&world))
}

fn outcome(world: &World) -> Outcome {
    let Record::Ended { outcome } = &world.journal.last().unwrap().record else { panic!("it has not ended") };
    outcome.clone()
}

fn calls(models: &[&str], kinds: &[FailureKind]) -> String {
    run(world(models), kinds.iter().copied().map(failure)).0
}

fn hinting(seconds: u64) -> Failure {
    Failure { retry_after_ms: Some(seconds * 1000), ..failure(RateLimit) }
}

const TWO: &[&str] = &["a/1", "b/1"];

#[test]
fn a_timeout_gets_three_attempts_fifteen_seconds_apart_on_each_model() {
    assert_eq!(calls(TWO, &[Timeout; 5]), "a/1@0 a/1@15 a/1@30 b/1@30 b/1@45 b/1@60");
}

#[test]
fn a_rate_limit_is_retried_after_five_ten_and_fifteen_seconds() {
    assert_eq!(calls(TWO, &[RateLimit; 5]), "a/1@0 a/1@5 a/1@15 a/1@30 b/1@30 b/1@35");
}

#[test]
fn a_hint_replaces_the_wait_unless_it_outlasts_the_whole_ladder() {
    assert_eq!(run(world(TWO), [hinting(2), hinting(30)]).0, "a/1@0 a/1@2 a/1@32");
    assert_eq!(run(world(TWO), [hinting(31)]).0, "a/1@0 b/1@0");
}

#[test]
fn any_other_failure_goes_to_the_next_model_at_once() {
    for kind in
        [Quota, Key, Silent, Transient, Unreachable, UnknownModel, Rejected, MediaRejected, ReasoningRejected]
    {
        assert_eq!(calls(TWO, &[kind]), "a/1@0 b/1@0", "{kind:?}");
    }
}

#[test]
fn the_failed_providers_other_models_come_last_and_never_after_a_quota_or_key_failure() {
    let models = &["a/1", "a/2", "b/1"];
    assert_eq!(calls(models, &[Rejected, Rejected]), "a/1@0 b/1@0 a/2@0");
    assert_eq!(calls(models, &[Quota, Rejected]), "a/1@0 b/1@0");
    assert_eq!(calls(models, &[Key, Rejected]), "a/1@0 b/1@0");
}

#[test]
fn with_none_left_an_overload_is_retried_on_the_ladder_and_then_the_run_fails_with_the_reasons() {
    let (calls, outcome) = run(world(TWO), [Transient, Quota, Transient, Transient, Transient].map(failure));
    assert_eq!(calls, "a/1@0 b/1@0 a/1@5 a/1@15 a/1@30");
    let error = outcome.error.unwrap();
    assert_eq!(
        (error.code, error.message.as_str(), error.cause),
        (ErrorCode::Provider, "Quota.\nTransient.", None)
    );
}

#[test]
fn a_run_that_fails_says_which_rate_limit_ends_first() {
    let (_, outcome) = run(world(&["a/1", "b/1", "c/1"]), [hinting(900), hinting(60), failure(Quota)]);
    assert_eq!(outcome.error.unwrap().cause, Some(Cause::RateLimit { retry_after_ms: Some(60_000) }));
}

#[test]
fn fallbacks_skip_pass_models_and_small_windows_and_take_cooling_ones_last() {
    let mut world = world(&["a/1", "pass/1", "small/1", "late/1", "soon/1", "b/1"]);
    world.models[1].tier = Tier::Pass;
    world.models[2].context_window = Some(10);
    (world.models[3].cooling_until, world.models[4].cooling_until) = (Some(9000), Some(1000));
    assert_eq!(run(world, [Quota; 9].map(failure)).0, "a/1@0 b/1@0 soon/1@0 late/1@0");
}

#[test]
fn a_named_model_is_retried_but_has_no_fallback() {
    let mut world = world(TWO);
    world.send("hi", Setup { model: Some("b/1".into()), ..Setup::default() });
    assert_eq!(ride_out(&mut world, [RateLimit, Transient, Quota].map(failure)), "b/1@0 b/1@5 b/1@10");
    assert_eq!(outcome(&world).error.unwrap().cause, Some(Cause::Quota));
}

#[test]
fn an_overflow_is_resent_smaller_to_the_same_model_until_nothing_is_left_to_cut() {
    let mut world = world(TWO);
    for turn in ["one", "two"] {
        world.send(turn, Setup::default());
        world.run_out();
    }
    world.send("three", Setup::default());
    let calls = ride_out(&mut world, [Overflow; 9].map(failure));
    assert!(calls.split(' ').all(|call| call == "a/1@0"), "{calls}");
    let remedies = world.journal.iter().filter_map(|entry| match entry.record {
        Record::NotCompacted { .. } => Some("summary"),
        Record::Trimmed { .. } => Some("cut"),
        _ => None,
    });
    let remedies: Vec<_> = remedies.collect();
    assert_eq!((remedies[0], remedies.iter().filter(|remedy| **remedy == "cut").count()), ("summary", 2));
    assert_eq!(outcome(&world).error.unwrap().code, ErrorCode::ContextOverflow);
}

#[test]
fn a_restart_waits_out_the_stored_deadline_and_keeps_the_count() {
    let mut before = world(&["one/m", "two/m"]);
    before.send("hi", Setup::default());
    // A route, a call and a wait, and then a route and a call.
    (0..5).for_each(|_| before.finish(0, |_| Err(failure(RateLimit))));
    let mut after = World::start(&Config::default(), &before.journal);
    after.handle(errand::engine::Input::Resume).unwrap();
    assert_eq!(ride_out(&mut after, [RateLimit; 2].map(failure)), "one/m@15 one/m@30 two/m@30");
}

proptest! {
    #![proptest_config(crate::support::fuzz::config(128))]

    #[test]
    fn failures_without_end_end_the_run(
        kinds in prop::collection::vec(
            prop::sample::select(&[Timeout, RateLimit, Quota, Silent, Transient, Rejected][..]), 1..12,
        ),
    ) {
        let (_, outcome) = run(world(&["a/1", "a/2", "b/1"]), kinds.into_iter().cycle().take(40).map(failure));
        prop_assert_eq!(outcome.status, RunStatus::Failed);
        prop_assert!(!outcome.error.unwrap().message.is_empty());
    }
}
