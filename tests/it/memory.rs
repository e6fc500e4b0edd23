//! Notes, the session's past, and past failures.

use crate::support::prelude::*;
use crate::support::workbench::Workbench;
use errand::engine::setup::{Audience, Setup};
use errand::store;
use errand::tools::memory::Lessons;

fn add(errand: &Errand, text: &str, pinned: bool) -> Response {
    errand.post("/v1/notes", json!({"text": text, "pinned": pinned}))
}

fn found(errand: &Errand, query: &str) -> Vec<String> {
    let notes = errand.request(Method::GET, "/v1/notes").query(&[("q", query)]).fetch().ok();
    notes["notes"].as_array().unwrap().iter().map(|note| note["text"].as_str().unwrap().into()).collect()
}

/// The result of one call, in the session `session`.
fn result_in(errand: &Errand, model: &Model, session: &str, call: Reply) -> String {
    model.serve_many_conversations();
    model.then([call, say("Done.")]);
    errand.send_with("go", json!({"session_id": session, "permissions": "allow_all"})).done();
    model.last().result().into()
}

#[test]
fn a_note_is_approved_with_its_text_and_found_in_another_session_after_a_crash() {
    let note = |text| deferred("edit_note", json!({"mode": "add", "text": text}));
    let pin = deferred("edit_note", json!({"mode": "update", "id": 2, "pinned": true}));
    let (mut errand, model) =
        start([note("Ada keeps two cats"), note("The boiler is blue"), pin, say("Noted.")]);
    let run = errand.send_with("remember", json!({"permissions": "workspace"}));
    assert_has(&run.question()["diff"], &["+Ada keeps two cats"]);
    let run = errand.decide(&run, "always");
    assert_has(&run.question()["details"], &["The boiler is blue", "Pinned"]);
    assert!(run.question()["grant"].is_null());
    errand.decide(&run, "deny").done();
    errand.kill_and_restart();
    let result = result_in(
        &errand,
        &model,
        "other",
        deferred("find_note", json!({"query": "how many cat does she have?"})),
    );
    assert_has(&result, &["#1", "Ada keeps two cats"]);
    assert_eq!(model.last().count("boiler"), 0);
}

#[test]
fn pinned_notes_are_said_when_they_change_and_are_capped() {
    let (errand, model) = start([]);
    model.otherwise(|_| say("Hello."));
    add(&errand, "The owner is Ada", true);
    add(&errand, "Not pinned", false);
    for _ in 0..2 {
        errand.send("hi").done();
    }
    assert_eq!(
        (model.last().count("Pinned notes: #1 The owner is Ada"), model.last().count("Not pinned")),
        (1, 0)
    );
    assert_has(add(&errand, &"a".repeat(4080), true).error(413, "too_large"), &["are free"]);
    assert_eq!(add(&errand, &"a".repeat(4080), false).status, 201);
    let patch =
        |id, body: Value| errand.request(Method::PATCH, &format!("/v1/notes/{id}")).json(&body).fetch();
    patch(3, json!({"pinned": true})).error(413, "too_large");
    patch(9, json!({"pinned": true})).error(404, "not_found");
    patch(1, json!({"text": " "})).error(400, "bad_request");
    assert_eq!(errand.get("/v1/notes/pinned").ok()["notes"].as_array().unwrap().len(), 1);
    assert_eq!(patch(1, json!({"pinned": false})).ok()["text"], "The owner is Ada");
    errand.send("hi").done();
    assert_has(&model.last().last().text, &["Pinned notes: none"]);
    let page = errand.get("/v1/notes?limit=2").ok();
    let rest = errand.get(&format!("/v1/notes?cursor={}", page["next_cursor"].as_str().unwrap())).ok();
    assert_eq!([&page["notes"][0]["id"], &page["notes"][1]["id"], &rest["notes"][0]["id"]], [3, 2, 1]);
}

#[test]
fn search_takes_any_script_and_no_syntax() {
    let (errand, _model) = start([]);
    let notes = [
        "我的猫叫小白",
        "東京のホテルを予約した",
        "서울에서 회의",
        "Das Café öffnet früh",
        "this OR that, NEAR(ly)",
        "мой пароль дома",
    ];
    notes.iter().for_each(|text| drop(add(&errand, text, false)));
    for (query, index) in [
        ("我的猫叫什么名字？", 0),
        ("猫", 0),
        ("ホテル", 1),
        ("서울", 2),
        ("CAFE", 3),
        ("\"OR* NEAR( -text:", 4),
        ("ДОМА", 5),
    ] {
        assert_eq!(found(&errand, query), [notes[index]], "{query}");
    }
    for query in ["白小", "\"", "*\0", "zebra"] {
        assert_eq!(found(&errand, query), [""; 0], "{query}");
    }
}

#[actix::test]
async fn an_old_note_is_found_under_thousands_that_share_its_words() {
    let db = store::open_writer(":memory:".as_ref()).unwrap();
    let texts = ["the meeting about the budget", "the zebra"].into_iter();
    let crowd = ["the meeting went well", "the budget is fine"].into_iter().cycle().take(3000);
    texts.chain(crowd).for_each(|text| drop(store::notes::insert(&db, text, false, 0).unwrap()));
    let best = |query| store::notes::search(&db, query, 10).unwrap()[0].id;
    assert_eq!(
        ["budget meeting", "meeting with the zebra", "budget meeting unheard", "the"].map(best),
        [1, 2, 1, 3002]
    );
}

#[test]
fn a_changed_or_erased_note_leaves_no_words_behind() {
    let (errand, _model) = start([]);
    add(&errand, "quokka sighting", false);
    errand
        .request(Method::PATCH, "/v1/notes/1")
        .json(&json!({"text": format!("wombat {}", errand.token())}))
        .fetch()
        .ok();
    assert_eq!(
        (found(&errand, "quokka").len(), found(&errand, "wombat")),
        (0, vec![format!("wombat {}", errand::secrets::MASK)])
    );
    assert_eq!(errand.request(Method::DELETE, "/v1/notes/1").fetch().status, 204);
    assert!(errand.files_holding("quokka").is_empty() && errand.files_holding("wombat").is_empty());
    assert_eq!(add(&errand, "next", false).json()["id"], 2);
}

#[test]
fn chat_history_lists_reads_and_searches_this_session_and_no_other() {
    let (errand, model) = start([read("long.txt"), say("The code word is 向日葵."), say("Elsewhere.")]);
    model.serve_many_conversations();
    errand.write("long.txt", format!("{} the end", "filler ".repeat(100)));
    errand.send("Read the zebra file").done();
    errand.send_with("A private zebra 向日葵", json!({"session_id": "other"})).done();
    let history = |args| result_in(&errand, &model, SESSION, deferred("chat_history", args));
    assert_has(history(json!({"mode": "list"})), &["user", "go", "\n[1] user", "Read the zebra file"]);
    assert_has(history(json!({"mode": "search", "query": "日葵"})), &["you", "The code word is 向日葵."]);
    assert_has(history(json!({"mode": "search", "query": "ZEBRA"})), &["[1] user"]);
    let page = history(json!({"mode": "read"}));
    assert_has(
        &page,
        &["[1] user", "> read_files", "read_files returned", "read from here", "The code word"],
    );
    let line = page.lines().find(|line| line.contains("] read_files returned")).unwrap();
    let at: u64 = line.split(['[', ']']).nth(1).unwrap().parse().unwrap();
    assert_has(history(json!({"mode": "read", "at": at})), &["filler  the end"]);
    assert_eq!(model.last().count("private zebra"), 0);
}

#[test]
fn chat_history_pages_through_a_long_session() {
    let (errand, model) = start([]);
    for number in 0..45 {
        model.then([say("Fine.")]);
        errand.send(&format!("item{number} zebra {}", "word ".repeat(60))).done();
    }
    for (mode, first, last) in
        [("list", "item44", "item0 "), ("search", "item44", "item5 "), ("read", "item0 ", "item44")]
    {
        let history = |at: Option<u64>| {
            result_in(
                &errand,
                &model,
                SESSION,
                deferred("chat_history", json!({"mode": mode, "query": "zebra", "at": at})),
            )
        };
        let page = history(None);
        let next =
            history(Some(page.rsplit_once("give at: ").unwrap().1.trim_end_matches(".]").parse().unwrap()));
        assert!(
            page.contains(first) && !page.contains(last) && next.contains(last),
            "{mode}: {page}\n{next}"
        );
    }
}

const NEEDS_SETUP: &str = "test -e ready || { echo the frobnicator has not been set up yet; exit 1; }";

#[test]
fn a_failure_gets_the_fix_of_a_like_one_until_that_session_is_erased() {
    let (errand, model) =
        start([shell(NEEDS_SETUP), read("ready"), shell("touch ready"), shell(NEEDS_SETUP), say("Done.")]);
    errand.send_trusted("go").done();
    assert_eq!(model.last().count("came before"), 0);
    std::fs::remove_file(errand.work.join("ready")).unwrap();

    let other = |call| result_in(&errand, &model, "other", call);
    assert_has(
        other(shell(NEEDS_SETUP)),
        &["[exit code 1]", "came before", "What worked next", "touch ready", ", then"],
    );
    assert_lacks(other(shell("echo some quite different thing went wrong; exit 1")), "came before");
    let history = other(deferred("error_history", json!({"query": "frobnicator"})));
    assert_has(
        history,
        &["No fix is known", "run_command", "not been set up", "What worked next", "touch ready"],
    );
    assert_has(other(deferred("error_history", json!({}))), &["quite different", "read_files"]);

    assert_eq!(errand.request(Method::DELETE, "/v1/sessions/main").fetch().status, 204);
    assert_lacks(other(shell(NEEDS_SETUP)), "came before");
}

#[test]
fn a_call_that_cannot_be_planned_is_learned_from_too() {
    let command = |argv: Value| call("run_command", json!({"argv": argv}));
    let wrong = || command(json!(["no-such-echo", "one", "two"]));
    let (errand, model) = start([wrong(), command(json!(["echo", "one", "two"])), say("Done.")]);
    errand.send_trusted("go").done();
    assert_has(
        result_in(&errand, &model, "other", wrong()),
        &["no program", "What worked next", "[\"echo\""],
    );
}

#[test]
fn only_an_owners_private_runs_teach_or_are_taught() {
    let owner = Setup::default();
    let guest = Setup { role: errand::protocol::Role::Guest, ..Setup::default() };
    let group = Setup { audience: Audience::Group, ..Setup::default() };
    let stateless = Setup { stateless: Some(Default::default()), ..Setup::default() };
    let learns = [owner, guest, group, stateless].map(|setup| Lessons::default().for_run(&setup).is_some());
    assert_eq!(learns, [true, false, false, false]);
}

#[actix::test]
async fn a_flood_of_failures_is_bounded_and_pushes_no_fix_out() {
    use store::failures::{self, Failure, KEPT};
    let bench = Workbench::new();
    let flood = |db: &_| {
        let failure = |error: &str| {
            let (run, tool, args, error) = ("run".into(), "tool".into(), "{}".into(), error.into());
            Failure { at: 0, run, tool, args, error, fix: None }
        };
        let id = failures::insert(db, &"session".into(), &failure("lesson"))?;
        failures::set_fix(db, id, "the cure")?;
        failures::insert(db, &"session".into(), &failure("forgotten"))?;
        (0..KEPT).try_for_each(|_| failures::insert(db, &"session".into(), &failure("noise")).map(drop))?;
        Ok((failures::latest(db, 9999)?.len(), failures::search(db, "forgotten", 9)?.len()))
    };
    assert_eq!(bench.cx.db.write(store::Durability::Committed, flood).await.unwrap(), (KEPT as usize + 1, 0));
    let mut bench = bench;
    let output = bench.call(&errand::tools::memory::ErrorHistory, json!({"query": "lesson"})).await.unwrap();
    assert!(output.text.contains("the cure") && bench.cx.knowledge.is_exposed);
}
