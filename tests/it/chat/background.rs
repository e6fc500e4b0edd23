//! Background jobs, from a chat, which is where their reports can reach a person.

use super::stage::*;
use super::telegram::Telegram;

/// A chat that works in the work directory, and is asked nothing.
fn trusting(config: &str) -> Stage<Telegram> {
    let mut stage = Stage::start([]);
    if !config.is_empty() {
        stage.errand.configure(config);
        stage.restart();
    }
    stage.ask(&format!("/cd {}", stage.errand.work.display()));
    stage.ask("/permissions allow_all");
    stage
}

impl Reply {
    fn and_job(self, tool: &str, mut args: Value) -> Self {
        (args["objective"], args["next"]) = ("the objective".into(), "the next step".into());
        self.and_call(tool, args)
    }
}

fn tethered() -> Reply {
    say("").and_job("background_command", Tether::args())
}

fn delegated(task: &str) -> Reply {
    say("").and_job("background_subagents", json!({"task": task}))
}

fn is_childs(request: &Request) -> bool {
    request.count("the chat's words") == 0
}

impl Stage<Telegram> {
    fn begin(&self) {
        self.say("the chat's words");
    }

    fn jobs(&self) -> Vec<Value> {
        self.errand.get("/v1/jobs").ok()["jobs"].as_array().unwrap().clone()
    }

    /// Returns when no job, run or delivery is left.
    #[track_caller]
    fn settle(&self) {
        let left = "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM runs WHERE joined IS NULL AND last_seq IS NULL)";
        poll("all work to end", || (self.count(left) == 0).then_some(()));
        self.rest();
    }

    /// The conversation gets these replies in turn, and its subagents those.
    fn script(&self, parents: Vec<Reply>, children: Vec<Reply>) {
        let (mut parents, mut children) = (parents.into_iter(), children.into_iter());
        self.model.otherwise(move |request| {
            if is_childs(request) { children.next() } else { parents.next() }.unwrap()
        });
    }
}

#[test]
fn a_report_joins_the_run_that_is_still_going_and_starts_no_other() {
    let (stage, hold) = (trusting(""), Hold::new());
    let mut tether = Tether::new(&stage.errand);
    stage.model.then([tethered(), read("starts").held(&hold), say("All done.")]);
    stage.begin();
    tether.wait_for_start();
    stage.model.request(1);
    tether.release("the output");
    poll("the job to end", || stage.jobs().is_empty().then_some(()));
    hold.release();
    stage.sees(HOME, "All done.");
    stage.settle();
    assert_has(
        &stage.model.last().last().text,
        &["finished", "the objective", "the next step", "the output"],
    );
    assert_eq!(stage.count("SELECT count(*) FROM runs"), 1);
}

#[test]
fn a_group_starts_one_run_when_its_last_job_ends_and_turns_between_know_of_it() {
    let stage = trusting("");
    let mut tether = Tether::new(&stage.errand);
    assert!(
        std::process::Command::new("mkfifo")
            .arg(stage.errand.work.join("second"))
            .status()
            .unwrap()
            .success()
    );
    let both = tethered().and_job("background_command", json!({"argv": ["sh", "-c", "cat second; exit 3"]}));
    stage.model.then([both, say("Started."), say("One is left."), say("Both ended.")]);
    stage.begin();
    stage.sees(HOME, "Started.");
    stage.rest();
    tether.wait_for_start();
    stage.errand.write("second", "second output");
    poll("one job to end", || (stage.jobs().len() == 1).then_some(()));
    assert_eq!(stage.ask("how is it going?"), "One is left.");
    assert_has(&stage.model.last().last().text, &["Background work still running", "echo started"]);
    tether.release("first output");
    stage.sees(HOME, "Both ended.");
    assert_has(
        &stage.model.last().last().text,
        &["still running: none", "first output", "failed", "second output"],
    );
}

#[test]
fn a_kill_ends_a_command_which_is_reported_as_interrupted_and_not_run_again() {
    let mut stage = trusting("");
    let mut tether = Tether::new(&stage.errand);
    stage.model.then([tethered(), say("Started."), say("It was interrupted.")]);
    stage.begin();
    stage.sees(HOME, "Started.");
    stage.rest();
    tether.wait_for_start();
    stage.restart();
    tether.wait_for_end();
    stage.sees(HOME, "It was interrupted.");
    stage.settle();
    assert_has(&stage.model.last().last().text, &["failed", "outcome is unknown"]);
    stage.restart();
    stage.settle();
    assert_eq!((&*stage.errand.read("starts"), stage.count("SELECT count(*) FROM runs")), ("started\n", 2));
}

#[test]
fn a_subagent_goes_on_after_a_kill_and_its_answer_comes_once() {
    let mut stage = trusting("");
    let mut tether = Tether::new(&stage.errand);
    stage.script(
        vec![delegated("work"), say("Started."), say("It answered.")],
        vec![Tether::call(), say("the answer")],
    );
    stage.begin();
    stage.sees(HOME, "Started.");
    stage.rest();
    tether.wait_for_start();
    stage.restart();
    stage.sees(HOME, "It answered.");
    stage.settle();
    assert_eq!((&*stage.errand.read("starts"), stage.model.last().count("the answer")), ("started\n", 1));
}

#[test]
fn a_subagents_question_reaches_the_chat_after_its_parents_run_and_after_a_kill() {
    let (mut stage, hold) = (trusting(""), Hold::new());
    stage.ask("/permissions ask");
    stage.script(
        vec![delegated("write"), say("Started."), say("It is written.")],
        vec![write("a", "1").held(&hold), say("ok")],
    );
    stage.begin();
    stage.sees(HOME, "Started.");
    stage.rest();
    hold.release();
    stage.offered(HOME, "Approve");
    stage.restart();
    stage.choose("Approve");
    stage.sees(HOME, "It is written.");
    assert_eq!(stage.errand.read("a"), "1");
}

#[test]
fn stop_ends_commands_and_subagents_and_nothing_follows() {
    for is_subagent in [false, true] {
        let stage = trusting("");
        let mut tether = Tether::new(&stage.errand);
        stage.script(
            vec![if is_subagent { delegated("work") } else { tethered() }, say("Started.")],
            vec![Tether::call()],
        );
        stage.begin();
        stage.sees(HOME, "Started.");
        stage.rest();
        tether.wait_for_start();
        assert_has(stage.ask("/stop"), &["Stopped the background work"]);
        tether.wait_for_end();
        stage.settle();
        assert_eq!(stage.model.requests().len(), 2 + usize::from(is_subagent));
    }
}

#[test]
fn cancelling_the_run_that_started_a_job_ends_the_job() {
    let (stage, hold) = (trusting(""), Hold::new());
    let mut tether = Tether::new(&stage.errand);
    stage.model.then([tethered(), say("never").held(&hold)]);
    stage.begin();
    tether.wait_for_start();
    stage.model.request(1);
    stage.errand.cancel(stage.jobs()[0]["run_id"].as_str().unwrap()).is("cancelled");
    tether.wait_for_end();
    stage.settle();
}

#[test]
fn people_list_tail_and_stop_a_job_which_then_makes_no_report() {
    for is_subagent in [false, true] {
        let stage = trusting("");
        let mut tether = Tether::new(&stage.errand);
        let noisy = json!({"argv": ["sh", "-c", format!("echo half''way; {}", Tether::args()["argv"][2].as_str().unwrap())]});
        let job = if is_subagent { delegated("work") } else { say("").and_job("background_command", noisy) };
        stage
            .script(vec![job, say("Started.")], vec![say("halfway").and_call("run_command", Tether::args())]);
        stage.begin();
        stage.sees(HOME, "Started.");
        stage.rest();
        tether.wait_for_start();
        let [job] = &stage.jobs()[..] else { panic!("{:#?}", stage.jobs()) };
        let (id, kind) = (job["id"].as_str().unwrap(), if is_subagent { "subagent" } else { "command" });
        assert_has(stage.ask("/jobs"), &[id, kind]);
        let tail = || stage.errand.get(&format!("/v1/jobs/{id}")).ok()["tail"].to_string();
        poll("its output", || tail().contains("halfway").then_some(()));
        assert_has(stage.ask(&format!("/jobs {id}")), &["halfway"]);
        assert_has(stage.ask(&format!("/jobs stop {id}")), &["Stopped", id]);
        tether.wait_for_end();
        stage.settle();
        assert_eq!(stage.model.requests().len(), 2 + usize::from(is_subagent));
    }
}

#[test]
fn the_model_lists_and_stops_its_jobs() {
    let stage = trusting("");
    let mut tether = Tether::new(&stage.errand);
    let stop = computed(|request| {
        let id = request.result().split_whitespace().find(|word| word.starts_with("job")).unwrap();
        deferred("background_jobs", json!({"action": "stop", "id": id}))
    });
    stage.model.then([
        tethered(),
        say("Started."),
        deferred("background_jobs", json!({"action": "list"})),
        stop,
        say("Ended."),
    ]);
    stage.begin();
    stage.sees(HOME, "Started.");
    tether.wait_for_start();
    stage.say("stop it");
    stage.sees(HOME, "Ended.");
    tether.wait_for_end();
    stage.settle();
    assert_has(stage.model.last().result(), &["was stopped"]);
}

#[test]
fn one_budget_covers_a_run_its_background_subagent_and_the_run_that_follows() {
    let (stage, hold) = (trusting("budget.run_tokens = 20000"), Hold::new());
    let costly = |file: usize| {
        read(&file.to_string()).tokens(Tokens { input: 5000, output: 0, cached: 0 }).held(&hold)
    };
    stage.script(vec![delegated("read"), say("Started.")], (0..10).map(costly).collect());
    stage.begin();
    stage.sees(HOME, "Started.");
    hold.release();
    stage.sees(HOME, "budget of 20000 tokens");
    stage.settle();
    assert_eq!(stage.count("SELECT sum(input_tokens) FROM usage"), 20_200);
}

#[test]
fn a_model_that_starts_a_job_after_every_report_runs_out_of_rounds() {
    let stage = trusting("limits.max_tool_iterations = 3");
    assert!(
        std::process::Command::new("mkfifo").arg(stage.errand.work.join("gate")).status().unwrap().success()
    );
    stage.model.otherwise(|request| match request.last().role {
        _ if request.forbids_calls => say("I stop here."),
        Role::Tool => say(&format!("Started {}.", request.texts(Role::Tool).len())),
        _ => say("").and_job("background_command", json!({"argv": ["cat", "gate"]})),
    });
    stage.begin();
    for said in ["Started 1.", "Started 2.", "I stop here."] {
        stage.sees(HOME, said);
        stage.errand.write("gate", "open");
    }
    stage.settle();
    assert_eq!(stage.count("SELECT count(*) FROM runs"), 4);
}

#[test]
fn a_run_that_no_later_reply_could_reach_is_not_offered_them() {
    let (errand, model) = start([tethered(), say("No.")]);
    errand.send_trusted("go").done();
    assert_has(model.last().result(), &["background_command is excluded"]);
    assert_eq!(model.request(0).count("background_"), 0);
}
