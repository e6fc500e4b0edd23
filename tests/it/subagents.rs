//! Subagents: child sessions that share their parent's origin, terms and budget.

use crate::support::prelude::*;

fn task(text: &str) -> Reply {
    say("").and_task(json!({"task": text}))
}

impl Reply {
    fn and_task(self, args: Value) -> Self {
        self.and_call("run_tool", json!({"name": "subagents", "args": args}))
    }
}

fn child(reply: Reply) -> Reply {
    reply.expecting(Change::NewConversation)
}

#[test]
fn several_run_at_once_and_their_answers_come_back_in_call_order() {
    let (errand, model) = start([task("job A").and_task(json!({"task": "job B"}))]);
    model.serve_many_conversations();
    let both_asked = Hold::new();
    let hold = both_asked.clone();
    model.otherwise(move |request| match request.last() {
        last if last.role == Role::Tool => say("both done"),
        last => say(if last.text.contains("job A") { "answer A" } else { "answer B" }).held(&hold),
    });
    let mut events = errand.begin("a private word");
    assert_eq!(model.request(2).count("a private word"), 0);
    both_asked.release();
    let run = events.run();
    assert_eq!(model.last().results(), ["answer A", "answer B"]);
    assert_eq!(run["usage"]["input_tokens"], 400);
    assert_eq!(errand.get("/v1/sessions").ok()["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn its_question_is_the_parents_and_its_progress_shows_under_the_parents_call() {
    let script = [task("write"), child(write("a", "1")), write("b", "2"), say("written"), say("all done")];
    let (errand, model) = start(script);
    let run = errand.send("go");
    assert_eq!((&run.question()["session_id"], &run.question()["run_id"]), (&json!(SESSION), &run["run_id"]));
    assert_eq!(errand.pending(), [run.question().clone()]);
    let mut events = errand.request(Method::GET, &format!("/v1/sessions/{SESSION}/events")).stream();
    assert_ne!(errand.decide(&run, "approve").question_id(), run.question_id());
    assert_has(&events.until("tool_output")["text"], &["edit_file a"]);
    assert_eq!(errand.send("yes").done(), "all done");
    assert_eq!(
        (errand.read("a"), errand.read("b"), model.last().result()),
        ("1".into(), "2".into(), "written")
    );
}

#[test]
fn it_cannot_nest_nor_use_what_its_parent_may_not() {
    let args = json!({"task": "try", "exclude_tools": ["read_files"]});
    let attempts = task("deeper").and_read("a").and_shell("true");
    let (errand, model) = start([say("").and_task(args), child(attempts), say("no"), say("ok")]);
    errand.send_with("go", json!({"permissions": "allow_all", "exclude_tools": ["run_command"]})).done();
    let request = model.request(2);
    assert!(request.results().iter().all(|result| result.contains("is excluded")), "{:?}", request.results());
}

#[test]
fn a_directory_outside_the_parents_asks_first() {
    let (errand, model) = start([]);
    let (inside, outside) = (errand.write("sub/file", "").with_file_name(""), errand.folder("elsewhere"));
    let to = |dir| say("").and_task(json!({"task": "look", "work_dir": dir}));
    model.then([to(&inside), child(say("seen")), to(&outside), say("fine")]);
    let run = errand.send_with("go", json!({"permissions": "workspace"}));
    assert_has(&model.request(1).last().text, &["Work directory:", "work/sub "]);
    assert_has(&run.question()["summary"], &["elsewhere"]);
    errand.decide(&run, "deny").done();
}

#[test]
fn after_a_kill_it_is_attached_to_again_and_nothing_runs_twice() {
    let (mut errand, model) = start([task("work"), child(Tether::call()), say("unsure"), say("done")]);
    let mut tether = Tether::new(&errand);
    let run = errand.begin_trusted("go").run_id();
    tether.wait_for_start();
    errand.kill_and_restart();
    assert_eq!(errand.wait(&run).done(), "done");
    assert_has(model.request(2).result(), &["outcome is unknown"]);
    assert_eq!((errand.read("starts").as_str(), model.last().result()), ("started\n", "unsure"));
}

#[test]
fn its_open_question_outlives_many_restarts() {
    let (mut errand, _model) = start([task("write"), child(write("a", "1")), say("written"), say("done")]);
    let run = errand.send("go");
    for _ in 0..7 {
        errand.stop_with(Signal::TERM);
        errand.serve();
    }
    assert_eq!(errand.wait(run.id()).question_id(), run.question_id());
    assert_eq!(errand.decide(&run, "approve").done(), "done");
}

#[test]
fn cancelling_the_parent_leaves_no_child_or_process_and_erasing_it_no_trace() {
    let (errand, _model) = start([task("a telling phrase"), child(Tether::call())]);
    let mut tether = Tether::new(&errand);
    let run = errand.begin_trusted("go").run_id();
    tether.wait_for_start();
    errand.cancel(&run).is("cancelled");
    tether.wait_for_end();
    let open = "SELECT count(*) FROM runs WHERE last_seq IS NULL";
    poll("the child to end", || {
        (errand.database().query_row(open, (), |row| row.get(0)) == Ok(0)).then_some(())
    });
    errand.request(Method::DELETE, &format!("/v1/sessions/{SESSION}")).fetch().ok();
    assert!(errand.files_holding("a telling phrase").is_empty());
}

#[test]
fn one_budget_stops_a_parent_and_its_subagents_together() {
    let (errand, model) =
        start_with("[budget]\nrun_tokens = 20000", [task("A").and_task(json!({"task": "B"}))]);
    model.serve_many_conversations();
    let mut files = 0..;
    model.otherwise(move |_| {
        read(&files.next().unwrap().to_string()).tokens(Tokens { input: 4000, output: 0, cached: 0 })
    });
    assert_has(errand.send("go").failed(), &["budget"]);
    let spent: i64 =
        errand.database().query_row("SELECT sum(input_tokens) FROM usage", (), |row| row.get(0)).unwrap();
    // Each may have had one call in flight whose size was underestimated.
    assert!((16_000..=28_000).contains(&spent), "{spent}");
}

#[test]
fn subagents_side_by_side_do_not_all_pass_the_same_check() {
    // 12,000 tokens each by estimate, so three fit.
    let long = "word".repeat(12_000);
    let four = (0..4).fold(say(""), |reply, n| reply.and_task(json!({"task": format!("{long} {n}")})));
    let (errand, model) = start_with("[budget]\nrun_tokens = 47000", [four]);
    model.serve_many_conversations();
    let hold = Hold::new();
    model.otherwise(move |_| say("Never.").held(&hold));
    let _events = errand.begin("go");
    let refused = "SELECT count(*) FROM journal WHERE record GLOB '{\"ended\"*run_tokens*'";
    let count = || errand.database().query_row(refused, (), |row| row.get::<_, i64>(0)).unwrap();
    poll("a refusal, and the calls of the others", || {
        (count() == 1 && model.requests().len() == 4).then_some(())
    });
}

#[test]
fn what_it_read_on_the_web_makes_the_parents_composed_urls_ask() {
    let pages = Pages::plain();
    let script =
        [task("look"), child(fetch(&pages.url("/a"))), say("seen"), fetch(&pages.url("/b?leak")), say("ok")];
    let (errand, _model) = start_with("[network]\nallow_private = ['127.0.0.1']", script);
    let run = errand.send("go");
    assert_eq!(run.question()["tool"], "fetch_page");
    errand.decide(&run, "deny").done();
    assert_eq!(pages.hits(), ["/a"]);
}

#[test]
fn a_plain_yes_approves_nothing_while_several_questions_are_open() {
    let (errand, model) = start([task("A").and_task(json!({"task": "B"}))]);
    model.serve_many_conversations();
    model.otherwise(|_| write("a", "1"));
    let run = errand.send("go");
    poll("both questions", || (errand.pending().len() == 2).then_some(()));
    assert_has(errand.message("yes", json!({})).fetch().error(409, "conflict"), &["Several"]);
    errand.cancel(run.id()).is("cancelled");
    assert!(!errand.has("a"));
}

#[test]
fn in_another_directory_it_has_the_skills_of_that_one() {
    let (errand, model) = start([]);
    let elsewhere = errand.folder("elsewhere");
    for (dir, name) in [(&errand.work, "parents-skill"), (&elsewhere, "childs-skill")] {
        let skill = format!("---\nname: {name}\ndescription: Does a thing.\n---\nDo it.");
        errand.write(dir.join(format!(".agents/skills/{name}/SKILL.md")), skill);
    }
    model.then([
        say("").and_task(json!({"task": "look", "work_dir": elsewhere})),
        child(say("seen")),
        say("ok"),
    ]);
    errand.send_trusted("go").done();
    let listed = |at| ["parents-skill", "childs-skill"].map(|name| model.request(at).count(name));
    assert_eq!((listed(0), listed(1)), ([1, 0], [0, 1]));
}

#[test]
fn one_that_runs_away_is_wrapped_up_and_its_parent_is_told() {
    let (errand, model) = start([task("loop")]);
    model.serve_many_conversations();
    model.otherwise(|request| match request.count("the parent's task") {
        0 if request.forbids_calls => say("I got nowhere."),
        0 => call("no_such_tool", "{}"),
        _ => say("It gave up."),
    });
    assert_eq!(errand.send("the parent's task").done(), "It gave up.");
    assert_has(model.last().result(), &["repeating the same calls", "I got nowhere."]);
    assert!(model.requests().len() < 20);
}

#[test]
fn it_is_listed_as_running_work_and_can_be_stopped_alone() {
    let (errand, model) = start([task("a long job"), child(Tether::call()), say("carried on")]);
    let mut tether = Tether::new(&errand);
    let run = errand.begin_trusted("go").run_id();
    tether.wait_for_start();
    let jobs = errand.cli(&["jobs", "--json"]).run().exits(0).json();
    let [job] = &jobs.as_array().unwrap()[..] else { panic!("{jobs}") };
    let seen = ["kind", "background", "title", "session_id", "run_id"].map(|field| job[field].clone());
    assert_eq!(json!(seen), json!(["subagent", false, "a long job", SESSION, run]));
    let id = job["id"].as_str().unwrap();
    assert_has(errand.cli(&["jobs", "tail", id]).run().exits(0).stdout, &["a long job", "run_command"]);
    errand.cli(&["jobs", "stop", id]).run().exits(0);
    tether.wait_for_end();
    assert_eq!(errand.wait(&run).done(), "carried on");
    assert_has(model.last().result(), &["cancelled the subagent"]);
    assert_has(errand.cli(&["jobs", "tail", id]).run().exits(1).stderr, &["no running job"]);
}
