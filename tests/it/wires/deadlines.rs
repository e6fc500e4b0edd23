//! A call ends at its deadlines, when its provider is gone, or when it is dropped.

use super::chat::event;
use super::replies::Script;
use super::rig::*;
use crate::support::loopback::{Step, whole_response};
use crate::support::prelude::{Hold, Value, assert_has, json, poll};
use crate::support::wait::wait_for;
use errand::engine::model::FailureKind;

/// Sends `start`, then waits for `hold` before it finishes the reply.
fn held(start: &[String], hold: &Hold) -> Vec<Step> {
    let mut steps = stream([start.concat(), Script::saying("late").streamed(Wire::Chat).concat()]);
    steps.insert(2, Step::Wait(hold.clone()));
    steps
}

fn word() -> String {
    event(json!({"content": "a"}), Value::Null)
}

#[test]
fn each_deadline_ends_the_call_and_names_its_setting() {
    let keepalives = [": ping\n\n".into(), event(json!({"role": "assistant", "content": ""}), Value::Null)];
    let cases = [
        ("first_token_timeout_s", vec![Step::Wait(Hold::new())]),
        ("first_token_timeout_s", held(&keepalives, &Hold::new())),
        ("progress_timeout_s", held(&[word()], &Hold::new())),
        ("total_timeout_s", held(&[word()], &Hold::new())),
    ];
    for (setting, response) in cases {
        let rig = Rig::with(Wire::Chat, &format!("{setting} = 0.05"), "");
        let failure = call(&rig.then(response).model, &hello()).0.unwrap_err();
        assert_eq!(failure.kind, FailureKind::Timeout);
        assert_has(failure, &["0.05 s", setting, "[providers.mock-openai]"]);
    }
}

const PROBING: &str = "probe_interval_s = 0.02\nprobe_retry_s = 0.01";

fn probes(rig: &Rig) -> usize {
    rig.seen.lock().unwrap().iter().filter(|seen| seen.path == "/v1/models").count()
}

/// Answers calls with `reply`, and probes with these statuses, the last for ever.
fn probed(
    keys: &str,
    reply: impl Fn() -> Vec<Step> + Send + Sync + 'static,
    statuses: &'static [u16],
) -> Rig {
    Rig::routed(keys, move |seen| match seen.iter().filter(|seen| seen.method == "GET").count() {
        _ if seen.last().unwrap().method == "POST" => reply(),
        count => whole_response(statuses[(count - 1).min(statuses.len() - 1)], "application/json", "{}"),
    })
}

#[test]
fn a_silent_stream_is_given_up_after_three_failed_probes_in_a_row() {
    let rig = probed(PROBING, || held(&[], &Hold::new()), &[503, 503, 200, 503, 429, 503]);
    assert_eq!((call(&rig.model, &hello()).0.unwrap_err().kind, probes(&rig)), (FailureKind::Silent, 8));
}

#[test]
fn a_slow_first_token_from_a_server_that_is_there_is_waited_for() {
    let hold = Hold::new();
    let waiting = hold.clone();
    let keys = format!("{PROBING}\nprogress_timeout_s = 0.5");
    let rig = probed(&keys, move || held(&[], &waiting), &[404]);
    std::thread::scope(|scope| {
        let reply = scope.spawn(|| call(&rig.model, &hello()).0.unwrap());
        // At least 0.6 s, and so past the limit for a pause.
        poll("thirty probes", || (probes(&rig) >= 30).then_some(()));
        hold.release();
        assert_eq!(reply.join().unwrap().message.text, "late");
    });
}

#[test]
fn a_finished_reply_counts_though_its_stream_stays_open() {
    let rig = Rig::with(Wire::Chat, "progress_timeout_s = 0.5", "");
    for end in ["data: [DONE]\n\n".into(), event(json!({}), json!("stop"))] {
        assert_eq!(rig.then(held(&[word(), end], &Hold::new())).call(&hello()).0.unwrap().message.text, "a");
    }
}

#[test]
fn dropping_a_call_hangs_up() {
    let (rig, begun) = (Rig::new(Wire::Chat), Hold::new());
    rig.then(held(&[word()], &Hold::new()));
    let (request, mut on_delta) = (hello(), |_| begun.release());
    wait_for("a delta", async {
        tokio::select! {
            outcome = rig.model.call(&request, &mut on_delta) => panic!("{outcome:?}"),
            () = begun.released() => {}
        }
    });
    wait_for("a hang-up", rig.server.hang_ups.clone().wait_for(|count| *count == 1)).unwrap();
}

#[test]
fn health_runs_no_model_and_needs_no_listing() {
    use FailureKind::*;
    for wire in WIRES {
        let rig = Rig::new(wire);
        for (status, kind) in [
            (200, None),
            (404, None),
            (405, None),
            (501, None),
            (403, None),
            (401, Some(Key)),
            (503, Some(Transient)),
        ] {
            let health =
                wait_for("health", rig.then(whole_response(status, "text/plain", "")).model.health());
            assert_eq!(health.err().map(|failure| failure.kind), kind, "{wire:?} {status}");
        }
        assert!(rig.seen.lock().unwrap().iter().all(|seen| seen.method == "GET"));
    }
}
