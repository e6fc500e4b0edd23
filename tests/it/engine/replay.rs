//! Random sessions, cut after every record and resumed.

use super::world::{World, assert_paired, failure, reply};
use errand::config::Config;
use errand::engine::model::{Delta, Failure, FailureKind, Reply, Stop};
use errand::engine::record::{Entry, Record};
use errand::engine::setup::{Incoming, Insists, Setup, Task, Term};
use errand::engine::state::State;
use errand::engine::{Effect, Input};
use errand::protocol::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Debug)]
enum Action {
    Send(&'static str, PermissionMode, bool),
    Decide(Decision),
    Cancel(Index),
    Stream,
    Restart,
    Finish(Index, Says),
}

#[derive(Clone, Debug)]
enum Says {
    Text(&'static str),
    Calls(Vec<(&'static str, String)>, Stop),
    Fails(FailureKind),
}

impl Says {
    fn perform(&self, model: &ModelName) -> Result<Reply, Failure> {
        match self {
            Self::Text(text) => Ok(reply(model, text, &[])),
            Self::Calls(calls, stop) => Ok(Reply { stop: *stop, ..reply(model, "", calls) }),
            Self::Fails(kind) => Err(failure(*kind)),
        }
    }
}

fn action() -> impl Strategy<Value = Action> {
    use {Decision::*, FailureKind::*};
    let arguments = prop_oneof![
        8 => (0..3).prop_map(|n| format!(r#"{{"n":{n}}}"#)),
        1 => Just(r#"{"name":"change","args":{}}"#.to_owned()),
        1 => Just("{broken".to_owned()),
    ];
    let call = (
        select(&["read", "read", "peek", "change", "change", "ask", "job", "run_tool", "unknown"][..]),
        arguments,
    );
    let stop = prop_oneof![12 => Just(Stop::End), 1 => Just(Stop::OutputLimit), 1 => Just(Stop::Refusal)];
    let says = prop_oneof![
        2 => select(&["answer", r#"{"key_decisions":["a","b"]}"#, "", "[REFUSED] no"][..]).prop_map(Says::Text),
        7 => (prop::collection::vec(call, 1..5), stop).prop_map(|(calls, stop)| Says::Calls(calls, stop)),
        2 => select(&[Timeout, RateLimit, Quota, Overflow, Transient, Rejected][..]).prop_map(Says::Fails),
    ];
    let mode = select(&[PermissionMode::Ask, PermissionMode::Workspace, PermissionMode::AllowAll][..]);
    prop_oneof![
        4 => (select(&["task", "task", "yes", "no", "/compact"][..]), mode, any::<bool>()).prop_map(|(text, mode, insists)| Action::Send(text, mode, insists)),
        8 => select(&[Approve, Approve, Approve, Always, Deny, Cancel][..]).prop_map(Action::Decide),
        1 => any::<Index>().prop_map(Action::Cancel),
        2 => Just(Action::Stream),
        1 => Just(Action::Restart),
        30 => (any::<Index>(), says).prop_map(|(index, says)| Action::Finish(index, says)),
    ]
}

fn config() -> Config {
    Config::parse(
        "timezone = 'UTC'\n[limits]\nmax_tool_iterations = 4\nmax_parallel_tools = 2",
        "test".as_ref(),
    )
    .unwrap()
}

fn resumed(config: &Config, journal: &[Entry]) -> World {
    let mut world = World::start(config, journal);
    world.handle(Input::Resume).unwrap();
    world
}

fn perform(world: &mut World, config: &Config, action: &Action) {
    match action {
        Action::Send(text, permissions, insists) => {
            let insists = Insists(insists.then_some(Term::Permissions).into_iter().collect());
            let task = if *text == "/compact" { Task::Compact } else { Task::Reply };
            let message = Incoming { insists, task, ..Incoming::new("api-test".into(), (*text).into()) };
            world.send_message(message, Setup { permissions: *permissions, ..Setup::default() });
        }
        Action::Decide(decision) => world.decide(*decision),
        Action::Cancel(index) if !world.journal.is_empty() => {
            let run = index.get(&world.journal).run.clone();
            world.handle(Input::Cancel { run }).unwrap();
        }
        Action::Stream => {
            if let Some((ticket, Effect::Ask { .. })) = world.in_flight.first() {
                world.handle(Input::Delta { ticket: *ticket, delta: Delta::Text("so far".into()) }).unwrap();
            }
        }
        Action::Restart => *world = resumed(config, &world.journal),
        Action::Finish(index, says) if !world.in_flight.is_empty() => {
            world.finish(index.index(world.in_flight.len()), |model| says.perform(model))
        }
        Action::Cancel(_) | Action::Finish(..) => {}
    }
}

/// Every message ended once or joined a run, every question was settled once, and every call has one result.
fn assert_all_accounted_for(journal: &[Entry]) {
    let mut open = HashSet::new();
    for Entry { run, record, .. } in journal {
        match record {
            Record::Accepted { .. } => assert!(open.insert(run.as_str())),
            Record::Joined { .. } | Record::Ended { .. } => assert!(open.remove(run.as_str())),
            Record::Asked { question, .. } => assert!(open.insert(question.id.as_str())),
            Record::Settled { question, .. } => assert!(open.remove(question.as_str())),
            Record::Replied { message, .. } => {
                assert!(message.calls.iter().all(|call| open.insert(&call.id)))
            }
            Record::CallFinished { call_id, .. } => assert!(open.remove(call_id.as_str())),
            _ => {}
        }
    }
    assert!(open.is_empty(), "{open:?} were left open");
}

proptest! {
    #![proptest_config(crate::support::fuzz::config(100))]

    /// The world itself checks that no unsafe call starts twice, and that each request is paired
    /// and extends the one before.
    #[test]
    fn a_journal_cut_after_any_record_replays_and_runs_to_a_whole_end(actions in prop::collection::vec(action(), 20..90)) {
        let config = config();
        let mut world = World::start(&config, &[]);
        world.models[0].context_window = Some(600);
        world.send("task", Setup::default());
        let mut live = BTreeMap::new();
        for action in &actions {
            perform(&mut world, &config, action);
            live.insert(world.journal.len(), world.engine.state().clone());
        }
        for cut in 0..=world.journal.len() {
            let kept = &world.journal[..cut];
            let mut after = World::start(&config, kept);
            // Between the records of one decision there was no live state to look at.
            let before = live.remove(&cut).unwrap_or_else(|| State::replay(kept));
            prop_assert_eq!(after.engine.state(), &before);
            if before.is_idle() {
                let snapshot = serde_json::to_string(&before).unwrap();
                prop_assert_eq!(&serde_json::from_str::<State>(&snapshot).unwrap(), &before);
            }
            after.handle(Input::Resume).unwrap();
            if before.question().is_some_and(|question| question.expires_at > after.now) {
                prop_assert_eq!(after.engine.state().question(), before.question());
            }
            after.run_out();
            assert_all_accounted_for(&after.journal);
            assert_paired(&after.engine.state().messages().cloned().collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_retry_waits_out_its_stored_deadline_however_often_the_daemon_restarts() {
    let config = config();
    let mut world = World::start(&config, &[]);
    world.send("task", Setup::default());
    world.finish(0, |_| unreachable!("the route comes first"));
    world.finish(0, |_| Err(failure(FailureKind::RateLimit)));
    for _ in 0..10 {
        world = resumed(&config, &world.journal);
        assert!(matches!(world.in_flight[..], [(_, Effect::Wake { at: 5000 })]), "{:?}", world.in_flight);
    }
    world.run_out();
    assert!(
        matches!(&world.journal.last().unwrap().record, Record::Ended { outcome } if outcome.text == "done")
    );
}
