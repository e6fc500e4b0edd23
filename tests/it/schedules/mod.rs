//! Schedules: making them, what their firings may do, and what a kill or an outage does to them.

mod firings;
mod making;
mod recovery;

use crate::support::prelude::*;

pub const DAY: i64 = 24 * 3_600_000;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// A cron line whose time is months away in both directions, so that only the test makes it fire.
pub fn yearly() -> String {
    format!("0 8 1 {} *", (jiff::ZonedDateTime::now().month() + 5) % 12 + 1)
}

/// A daemon whose model serves firings beside the conversation.
fn scheduling(config: &str, script: impl IntoIterator<Item = Reply>) -> (Errand, Model) {
    let (errand, model) = start_with(config, script);
    model.serve_many_conversations();
    (errand, model)
}

impl Errand {
    /// Creates a schedule in the work directory, [`yearly`] unless `draft` says when, and returns its id.
    #[track_caller]
    pub fn schedule(&self, mut draft: Value) -> String {
        draft["work_dir"] = json!(self.work);
        if draft["at"].is_null() && draft["cron"].is_null() {
            draft["cron"] = yearly().into();
        }
        self.post("/v1/schedules", draft).ok()["id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn schedules(&self) -> Vec<Value> {
        self.get("/v1/schedules").ok()["schedules"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn only_schedule(&self) -> String {
        let [schedule] = &self.schedules()[..] else { panic!("{:#?}", self.schedules()) };
        schedule["id"].as_str().unwrap().into()
    }

    pub fn act(&self, id: &str, action: &str) -> Response {
        self.post(&format!("/v1/schedules/{id}/{action}"), json!({}))
    }

    /// The history, newest first, once it has this many firings and all have ended.
    #[track_caller]
    pub fn firings(&self, id: &str, count: usize) -> Vec<Value> {
        poll("the firings to end", || {
            let all = self.get(&format!("/v1/schedules/{id}/firings")).ok()["firings"].as_array()?.clone();
            assert!(all.len() <= count, "{all:#?}");
            let has_ended = |firing: &Value| !firing["ended_at"].is_null() && firing["delivery"] != "pending";
            (all.len() == count && all.iter().all(has_ended)).then_some(all)
        })
    }

    /// Fires it out of turn, and returns the firing when it has ended.
    #[track_caller]
    pub fn fire(&self, id: &str) -> Value {
        let started = self.act(id, "run").ok()["last"]["id"].clone();
        poll("the firing to end", || {
            let last = self.get(&format!("/v1/schedules/{id}")).ok()["last"].clone();
            (last["id"] == started && !last["ended_at"].is_null() && last["delivery"] != "pending")
                .then_some(last)
        })
    }

    /// Changes the database of a daemon that is not running.
    pub fn tamper(&self, sql: &str) {
        rusqlite::Connection::open(self.home.join("errand.db")).unwrap().execute_batch(sql).unwrap();
    }

    /// Kills the daemon, and leaves it as if every schedule had come due at this time.
    pub fn be_down_since(&mut self, due: i64) {
        self.kill();
        self.tamper(&format!("UPDATE schedules SET next_at = {due}"));
    }
}
