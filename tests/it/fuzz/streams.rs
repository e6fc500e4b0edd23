//! A model's reply in every wire format, and tool calls written as text.

use super::{JSON, odd_value, replace_within};
use crate::support::fuzz::{damage, holds, joined};
use crate::support::prelude::{Value, assert_has, json};
use crate::wires::replies::Script;
use crate::wires::rig::*;
use errand::engine::markup;
use errand::engine::model::{Delta, Failure, Reply};
use proptest::prelude::*;
use proptest::sample::{Index, select};

const WORDS: &[&str] = &["a", " ", "\n", "\r", "\"", "\\", "}", "{", "漢😀", "data: ", "[DONE]", "\u{2028}"];

fn script() -> impl Strategy<Value = Script> {
    let calls = prop::collection::vec(joined(WORDS, 5), 0..3);
    (joined(WORDS, 4), joined(WORDS, 8), calls, 1..12usize).prop_map(|(reasoning, text, paths, step)| {
        let script = Script { step, ..Script::saying(&text).thinking(&reasoning) };
        paths.iter().fold(script, |script, path| script.calling("read", &json!({"path": path}).to_string()))
    })
}

fn cuts() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![1..4usize, 1..400usize], 1..6)
}

/// What comes of `body`, sent in chunks of these sizes by turns.
fn receive(rig: &Rig, mut body: &[u8], sizes: &[usize]) -> (Result<Reply, Failure>, Vec<Delta>) {
    let mut chunks = Vec::new();
    for size in sizes.iter().cycle() {
        let Some(chunk) = body.split_off(..body.len().min(*size)).filter(|it| !it.is_empty()) else { break };
        chunks.push(chunk);
    }
    rig.seen.lock().unwrap().clear();
    call(&rig.then(stream(chunks)).model, &hello())
}

/// Whatever `body` holds, cuts change nothing, and what is taken for a reply was shown as it is, can
/// be stored, and can be sent back.
fn check_any(rig: &Rig, body: &[u8], sizes: &[usize]) {
    let [(whole, _), (cut, deltas)] = [&[usize::MAX], sizes].map(|sizes| receive(rig, body, sizes));
    let outcome = |outcome: &Result<Reply, Failure>| outcome.clone().map_err(|failure| failure.message);
    assert_eq!(outcome(&whole), outcome(&cut), "{}", String::from_utf8_lossy(body));
    let Ok(reply) = cut else { return };
    assert_eq!(shown(&deltas), reply.message.text);
    let record = (0..10).fold(json!(reply.message), |inner, _| json!([inner]));
    serde_json::from_str::<Value>(&record.to_string()).unwrap();
    let mut request = hello();
    answer(&mut request, reply.message);
    call(&rig.then(stream(Script::saying("ok").streamed(rig.wire))).model, &request).0.unwrap();
    assert!(rig.sent().is_object());
}

#[test]
fn any_reply_arrives_as_it_was_sent_however_it_is_cut() {
    let rigs = WIRES.map(Rig::new);
    holds(
        60,
        (0..5usize, script(), select(&["\n", "\r\n", "\r"][..]), cuts()),
        |(wire, script, end, sizes)| {
            let body = script.streamed(WIRES[wire]).concat().replace('\r', "").replace('\n', end);
            let (reply, deltas) = receive(&rigs[wire], body.as_bytes(), &sizes);
            let reply = reply.unwrap();
            assert_eq!((&reply.message.text, &reply.message.reasoning), (&script.text, &script.reasoning));
            let calls: Vec<_> =
                script.calls.iter().map(|(name, arguments)| (&**name, &**arguments)).collect();
            assert_eq!((calls_of(&reply), shown(&deltas)), (calls, script.text.clone()));
        },
    );
}

#[test]
fn a_stream_with_damaged_bytes_gives_one_outcome_however_it_is_cut() {
    let rigs = WIRES.map(Rig::new);
    let harm = prop_oneof![damage(JSON), damage(&["\nerror: {}\n", "\ndata: [DONE]\n\n", "\n: ping\n"])];
    holds(100, (0..5usize, script(), any::<bool>(), harm, cuts()), |(wire, script, streams, harm, sizes)| {
        let rig = &rigs[wire];
        let body =
            if streams { script.streamed(rig.wire).concat() } else { script.whole(rig.wire).to_string() };
        check_any(rig, &harm.to_bytes(body), &sizes);
    });
}

#[test]
fn events_out_of_order_or_with_odd_values_give_one_outcome_however_they_are_cut() {
    let rigs = WIRES.map(Rig::new);
    let change = (any::<[Index; 2]>(), prop::option::weighted(0.7, odd_value()));
    let changes = prop::collection::vec(change, 1..4);
    holds(100, (0..5usize, script(), changes, cuts()), |(wire, script, changes, sizes)| {
        let mut events = script.streamed(WIRES[wire]);
        for ([which, place], odd) in changes {
            let at = which.index(events.len());
            let json = events[at].find('{').map(|start| events[at].split_at(start).1.trim_end());
            match (json.and_then(|text| Some((text, serde_json::from_str(text).ok()?))), odd) {
                (Some((text, mut event)), Some(odd)) => {
                    replace_within(&mut event, place, odd);
                    events[at] = events[at].replace(text, &event.to_string());
                }
                _ => events.insert(place.index(events.len()), events[at].clone()),
            }
        }
        check_any(&rigs[wire], events.concat().as_bytes(), &sizes);
    });
}

#[test]
fn what_follows_the_end_of_a_reply_is_ignored_even_in_the_same_chunk() {
    let rig = Rig::new(Wire::Chat);
    let body = Script::saying("Whole").streamed(Wire::Chat).concat() + "error: {\"message\":\"late\"}\n";
    assert_eq!(receive(&rig, body.as_bytes(), &[usize::MAX]).0.unwrap().message.text, "Whole");
}

#[test]
fn an_event_too_deep_to_store_or_too_dense_to_parse_is_refused() {
    let deep = format!("{}{}", "[".repeat(121), "]".repeat(121));
    let dense = format!("[{}0]", "0,".repeat(500_000));
    for wire in WIRES {
        let rig = Rig::new(wire);
        for (value, limit) in [(&deep, "100 levels"), (&dense, "500,000 JSON values")] {
            let body =
                Script::saying("a").streamed(wire).concat().replacen('{', &format!("{{\"x\":{value},"), 1);
            assert_has(receive(&rig, body.as_bytes(), &[usize::MAX]).0.unwrap_err(), &[limit]);
        }
    }
    let script = Script { step: 1 << 16, ..Script::saying("").calling("read", &dense) };
    let failure = Rig::new(Wire::Chat).failure(&hello(), stream(script.streamed(Wire::Chat)));
    assert_has(failure, &["arguments", "500,000"]);
}

/// A call of `read` in each form that is read, and the path that it names.
fn written_call() -> impl Strategy<Value = (String, String)> {
    let path = joined(&["a", " ", "\n", "\"", "漢", "<", ">", "{", "`", "<tool_call>", "</function>"], 6);
    (path, 0..5).prop_map(|(path, form)| {
        let arguments = json!({"path": path});
        let call = json!({"name": "read", "arguments": arguments});
        let text = match form {
            0 => format!("<tool_call>\n{call}\n</tool_call>"),
            1 => format!("<function=read>{arguments}</function>"),
            2 => format!("<tool_call><function=read>\n<parameter=path>\n{path}\n</parameter>\n</function>"),
            3 => format!("[TOOL_CALLS] [{call}]"),
            _ => format!("<|python_tag|>{call}"),
        };
        (text, path)
    })
}

#[test]
fn a_call_written_as_text_is_read_exactly_and_never_from_a_fence() {
    holds(200, ("[a-c漢<\\[ ]{0,9}", written_call()), |(words, (call, path))| {
        let text = format!("Now{words}.\n{call}");
        let (before, calls) = markup::recover(&text).unwrap();
        assert_eq!((before, calls.len()), (&*format!("Now{words}."), 1));
        assert_eq!(calls[0].arguments, json!({"path": path}).to_string());
        assert!(!markup::is_unquoted_call(&format!("Like so:\n~~~\n{call}\n~~~")));
    });
}

#[test]
fn damaged_markup_is_a_call_or_is_shown_whole_whatever_its_deltas() {
    let rig = Rig::with(Wire::Chat, "", "text_tool_calls = true");
    let harm = damage(&["<", "[", "{", "}", "<tool_call>", "</tool_call>", "```\n", "> ", "<function="]);
    let case = (select(&["", "Look: ", "漢\n"][..]), written_call(), harm, 1..40usize);
    holds(60, case, |(words, (call, _), harm, step)| {
        let text = harm.to_text(&format!("{words}{call}"));
        let body = Script { step, ..Script::saying(&text) }.streamed(Wire::Chat);
        let (reply, deltas) = rig.then(stream(body)).call(&hello());
        let said = reply.unwrap().message;
        assert_eq!(shown(&deltas).trim_end(), said.text.trim_end(), "{text:?}");
        assert!(text.starts_with(&said.text) && (said.text == text || !said.calls.is_empty()));
    });
}
