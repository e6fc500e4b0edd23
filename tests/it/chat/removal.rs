//! What someone has set going ends with their role, whoever does it for them and across a restart.

use super::stage::*;
use super::telegram::Telegram;
use crate::schedules::yearly;

const FORMER: u64 = 3003;
const UNFINISHED: &str = "SELECT count(*) FROM runs WHERE joined IS NULL AND last_seq IS NULL";

/// With a second owner, and a group in which nothing is asked.
fn two_owners() -> Stage<Telegram> {
    let stage = Stage::<Telegram>::start([]);
    stage.reply_to(Room::Private(FORMER), FORMER, &stage.code(&[]));
    stage.reply_to(GROUP, OWNER, &format!("/cd {}", stage.errand.work.display()));
    stage.reply_to(GROUP, OWNER, "/permissions allow_all");
    stage
}

fn unpair(stage: &Stage<Telegram>) {
    stage.errand.cli(&["pair", "--remove", &FORMER.to_string()]).run().exits(0);
}

/// As if the daemon had been killed in the middle of `errand pair --remove`.
fn unpair_behind_its_back(stage: &mut Stage<Telegram>) {
    stage.errand.kill();
    stage.errand.tamper(&format!("DELETE FROM chat_paired WHERE id = '{FORMER}'"));
    stage.serve();
}

fn background(tool: &str, mut args: Value) -> Reply {
    (args["objective"], args["next"]) = ("this".into(), "that".into());
    call(tool, args)
}

#[test]
fn a_schedule_from_a_follow_up_is_paused_with_its_makers_removal() {
    let stage = two_owners();
    let mut tether = Tether::new(&stage.errand);
    let create = deferred("schedules", json!({"action": "create", "cron": yearly(), "reminder": "Tea"}));
    stage.model.then([
        background("background_command", Tether::args()),
        say("Started."),
        create,
        say("Noted."),
    ]);
    stage.tell(GROUP, FORMER, "go");
    stage.sees(GROUP, "Started.");
    tether.wait_for_start();
    tether.release("");
    stage.sees(GROUP, "Noted.");
    unpair(&stage);
    assert_eq!(stage.errand.fire(&stage.errand.only_schedule())["status"], "failed");
    assert_eq!(stage.errand.schedules()[0]["state"], "paused");
}

#[test]
fn the_run_of_an_owner_who_is_no_longer_listed_is_not_resumed() {
    for room in [HOME, GROUP] {
        let mut stage = Stage::<Telegram>::start([say("Never.").held(&Hold::new())]);
        stage.tell(room, OWNER, "go");
        stage.model.request(0);
        stage.errand.kill();
        stage.configure("owners = []");
        stage.serve();
        assert_eq!((stage.count(UNFINISHED), stage.model.requests().len()), (0, 1));
    }
}

#[test]
fn a_removed_owners_subagents_and_jobs_are_not_resumed_but_anothers_run_is() {
    let mut stage = two_owners();
    let mut tether = Tether::new(&stage.errand);
    let mut parents =
        [background("background_subagents", json!({"task": "work"})), say("Started.")].into_iter();
    let (hold, mut childs) = (Hold::new(), [Tether::call()].into_iter());
    let held = hold.clone();
    stage.model.otherwise(move |request| match (request.count("theirs"), request.count("mine, please")) {
        (0, _) => childs.next().unwrap(),
        (_, 0) => parents.next().unwrap(),
        _ => say("Yours.").held(&held),
    });
    stage.tell(GROUP, FORMER, "theirs");
    stage.sees(GROUP, "Started.");
    tether.wait_for_start();
    stage.tell(GROUP, OWNER, "mine, please");
    stage.model.request(3);
    unpair_behind_its_back(&mut stage);
    hold.release();
    stage.sees(GROUP, "Yours.");
    stage.rest();
    assert_eq!((stage.count(UNFINISHED), stage.count("SELECT count(*) FROM jobs")), (0, 0));
    assert_eq!(stage.model.requests().len(), 5);
}

#[test]
fn a_firing_stops_with_its_makers_removal() {
    for is_running in [true, false] {
        let mut stage = two_owners();
        let create = json!({"action": "create", "cron": yearly(), "task": "Work", "tools": ["run_command"]});
        let mut tether = Tether::new(&stage.errand);
        stage.model.then([deferred("schedules", create), say("Noted."), Tether::call()]);
        stage.tell(GROUP, FORMER, "go");
        stage.sees(GROUP, "Noted.");
        let id = stage.errand.only_schedule();
        stage.errand.act(&id, "run").ok();
        tether.wait_for_start();
        if is_running {
            unpair(&stage)
        } else {
            unpair_behind_its_back(&mut stage)
        }
        tether.wait_for_end();
        assert_ne!(stage.errand.firings(&id, 1)[0]["status"], "done");
        assert_eq!(stage.model.requests().len(), 3);
    }
}
