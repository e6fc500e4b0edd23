//! `errand` on a terminal, with a real daemon.

use super::pty::{IDLE, Ui};
use crate::support::prelude::*;

const CTRL_D: &str = "\x04";
const CTRL_T: &str = "\x14";
const ESC: &str = "\x1b";
const KEYS: &str = "y yes";

#[test]
fn it_starts_the_daemon_and_an_edit_is_confirmed_and_undone() {
    let (errand, _model) = install([write("a.txt", "new 漢字\n"), say("All **done**.")]);
    let mut ui = errand.ui(&[]);
    ui.press("write it\r");
    ui.sees(&["› write it", "+new 漢字", "a.txt", KEYS]);
    assert!(errand.status().is_some() && !errand.has("a.txt"));
    ui.press("y");
    ui.sees(&["Edit a.txt", "All done.", IDLE, "mock/scripted · ~/work · "]);
    assert_eq!(errand.read("a.txt"), "new 漢字\n");
    ui.press("/undo\r");
    ui.sees(&["Undid", "a.txt"]);
    assert!(!errand.has("a.txt"));
    ui.press(CTRL_D);
    assert_lacks(ui.exits(0), IDLE);
}

#[test]
fn a_run_outlives_its_terminal_and_the_next_one_rejoins_it_and_its_question() {
    let hold = Hold::new();
    let (errand, model) = start([write("a.txt", "a"), say("Finished while away.").held(&hold)]);
    let mut ui = errand.ui(&[]);
    ui.press("go\r");
    ui.sees(&[KEYS]);
    assert_lacks(errand.ui(&[]).sees(&["1 waiting"]), "a.txt");
    drop(ui);

    let mut ui = errand.ui(&[]);
    ui.sees(&["› go", "a.txt", KEYS]);
    let run = errand.pending()[0]["run_id"].as_str().unwrap().to_owned();
    ui.press("y");
    model.request(1);
    ui.press(CTRL_D);
    assert_has(ui.exits(0), &["goes on"]);
    hold.release();
    errand.wait(&run).is("done");

    let mut ui = errand.ui(&[]);
    ui.sees(&["Finished while away.", IDLE]);
    ui.press(CTRL_D);
    ui.exits(0);
    assert_lacks(errand.ui(&[]).sees(&["mock/scripted"]), "Finished");
}

#[test]
fn a_message_steers_and_esc_cancels() {
    let (errand, model) = start([Tether::call(), say("Steered."), say("Never seen.").held(&Hold::new())]);
    let mut tether = Tether::new(&errand);
    let mut ui = errand.ui(&[]);
    ui.press("/permissions workspace\rgo\r");
    tether.wait_for_start();
    ui.press("in blue\r");
    ui.sees(&["↳ in blue"]);
    ui.press("/status\r");
    ui.sees(&["Permissions: workspace"]);
    tether.release("printed");
    ui.sees(&["│ printed", "› in blue", "Steered.", IDLE]);
    assert_eq!(model.last().last().text, "in blue");
    ui.press("again\r");
    model.request(2);
    ui.press(ESC);
    ui.sees(&["cancelled", IDLE]);
}

#[test]
fn a_yes_that_was_sent_before_the_question_showed_does_not_answer_it() {
    let (errand, _model) = start([write("a.txt", "a")]);
    errand.cli(&["ask", "--session", "main", "go"]).run().exits(3);
    let mut socket = std::os::unix::net::UnixStream::connect(errand.home.join("errand.sock")).unwrap();
    let say = json!({"session": "main", "dir": errand.work, "text": "yes", "key": "k", "shell": {}});
    let lines = format!("{}\n{}\n", json!({"token": errand.token()}), json!({"ui": {"say": say}}));
    std::io::Write::write_all(&mut socket, lines.as_bytes()).unwrap();
    errand.ui(&["--session", "main"]).sees(&["↳ yes", KEYS]);
    assert!(!errand.has("a.txt"));
}

#[test]
fn it_reconnects_after_a_kill_and_waits_after_a_stop() {
    let (mut errand, _model) = start([write("a.txt", "a"), say("Done."), say("Awake.")]);
    let mut ui = errand.ui(&[]);
    ui.press("go\r");
    ui.sees(&[KEYS]);
    errand.kill();
    poll("the UI to start a daemon", || errand.status());
    // The question may be shown anew on reconnecting, and would take no key for a moment.
    ui.press("/status\r");
    ui.sees(&["Permissions", KEYS]);
    ui.press("y");
    let text = ui.sees(&["Done.", IDLE]);
    assert_eq!((text.matches("› go").count(), errand.read("a.txt").as_str()), (1, "a"));
    errand.cli(&["stop"]).run().exits(0);
    ui.sees(&["was stopped"]);
    assert!(errand.status().is_none());
    ui.press("hello\r");
    ui.sees(&["Awake."]);
}

#[test]
fn the_directory_changes_by_command_and_by_key_and_must_exist() {
    let (errand, model) = start([say("Here.")]);
    errand.write("sub/inner/x", "");
    let other = errand.folder("other place");
    let mut ui = errand.ui(&[]);
    ui.press("/cd nowhere\r/cd sub\r");
    ui.sees(&["does not exist", "· ~/work/sub ·"]);
    ui.press("/cd ");
    ui.sees(&["inner/"]);
    ui.press(&format!("\x15{CTRL_T}"));
    ui.sees(&["Transcript"]);
    ui.press("P~/other place\rwhere?\r");
    ui.sees(&["Here.", "· ~/other place ·"]);
    assert_eq!(model.last().count(&format!("Work directory: {}", other.display())), 1);
}

#[test]
fn the_picker_opens_another_front_ends_conversation_and_one_that_is_erased_is_left() {
    let (errand, model) = start([say("From the API."), say("Carried on.")]);
    errand.post("/v1/send", json!({"content": "plan a trip", "session_id": "trip"})).ok();
    let mut ui = errand.ui(&[]);
    ui.press("/sessions\r");
    ui.sees(&["plan a trip", "API"]);
    ui.press("trip\rmore\r");
    ui.sees(&["From the API.", "› more", "Carried on.", IDLE]);
    assert_eq!(model.last().count("plan a trip"), 1);
    errand.request(Method::DELETE, "/v1/sessions/trip").fetch();
    ui.sees(&["new conversation"]);
}

#[test]
fn history_outlasts_the_terminal_and_holds_no_secret() {
    const SECRET: &str = "shop-key-0123456789";
    let ask = deferred("store_secret", json!({"name": "SHOP_KEY", "purpose": "Orders"}));
    let (errand, _model) = start([ask, say("Stored it."), say("Noted.")]);
    let mut ui = errand.ui(&[]);
    ui.press("set up the shop\r");
    ui.sees(&["SHOP_KEY", "enter decline"]);
    ui.press(&format!("\x1b[200~{SECRET}\x1b[201~\r"));
    ui.sees(&["Stored it.", IDLE]);
    assert_lacks(String::from_utf8_lossy(&ui.written), SECRET);
    ui.press(&format!("use {SECRET}\r"));
    ui.sees(&["Noted.", IDLE]);
    assert!(errand.files_holding(SECRET).is_empty());

    let mut ui = errand.ui(&[]);
    ui.press("/status\r");
    ui.sees(&["Idle"]);
    ui.press("\x1b[A\x1b[A");
    ui.sees(&["› set up the shop"]);
}

#[test]
fn a_background_subagent_asks_and_reports_after_its_run_has_ended() {
    let job = json!({"task": "write the file", "objective": "a file", "next": "tell"});
    let (errand, model) = start([deferred("background_subagents", job)]);
    model.serve_many_conversations();
    model.otherwise(|request| match (request.count("start it"), request.last().role) {
        (0, Role::User) => write("a.txt", "a"),
        (0, _) => say("child-report"),
        _ if request.count("child-report") > 0 => say("It has finished."),
        _ => say("Started."),
    });
    let mut ui = errand.ui(&[]);
    ui.press("start it\r");
    ui.sees(&["Started.", "In the background: write the file", "A subagent asks", KEYS]);
    ui.press("y");
    ui.sees(&["It has finished."]);
    assert!(errand.has("a.txt"));
}

#[test]
fn a_reminder_shows_in_its_conversation_and_counts_as_unread_until_then() {
    let (errand, _model) = start([say("Hello.")]);
    errand.post("/v1/send", json!({"content": "plan", "session_id": "main"})).ok();
    let draft = json!({"reminder": "Water the fern", "cron": "0 9 29 2 *", "session_id": "main"});
    let id = errand.post("/v1/schedules", draft).json()["id"].as_str().unwrap().to_owned();
    let unread = || errand.get("/v1/sessions/main").ok()["unread"].clone();
    errand.post(&format!("/v1/schedules/{id}/run"), json!({})).ok();
    poll("the reminder", || (unread() == 1).then_some(()));
    let mut ui = errand.ui(&[]);
    ui.sees(&["1 unread"]);
    ui.press("/sessions\r");
    ui.sees(&["plan", "1 unread"]);
    ui.press("\r");
    ui.sees(&["Hello.", "Water the fern"]);
    assert_eq!(unread(), 0);
}

#[test]
fn a_message_that_is_refused_stays_to_be_sent_again() {
    let (errand, _model) = start([]);
    let mut ui = errand.ui(&["--session", "\u{7f}"]);
    ui.press("my words\r");
    ui.sees(&["! session_id must", "› my words"]);
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let (errand, _model) = start([]);
    for signal in [Signal::TERM, Signal::HUP, Signal::INT, Signal::QUIT] {
        let mut ui = errand.ui(&[]);
        ui.press(CTRL_T);
        ui.sees(&["Transcript"]);
        assert!(ui.emulator.screen().alternate_screen() && ui.emulator.screen().bracketed_paste());
        ui.signal(signal);
        ui.exits(130);
    }
}

#[test]
fn a_signal_during_set_up_gives_it_back_too() {
    let errand = Errand::new();
    for signal in [Signal::TERM, Signal::HUP] {
        let mut setup = errand.bare_ui(&["setup"]);
        setup.answers("Where should", "");
        setup.wait_until_raw();
        setup.signal(signal);
        setup.exits(130);
    }
}

/// It runs itself on a terminal, to panic there.
#[test]
fn a_panic_gives_the_terminal_back() {
    if std::env::var_os("PANIC_ON_THE_TERMINAL").is_some() {
        let _terminal = errand::frontends::tui::Terminal::take().unwrap();
        let _ = std::thread::spawn(|| panic!("on purpose")).join();
    }
    let command = pty_process::blocking::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", "tui::flows::a_panic_gives_the_terminal_back"])
        .env("PANIC_ON_THE_TERMINAL", "1");
    let mut ui = Ui::start(command);
    assert_has(ui.exits(101), &["\non purpose"]);
    assert_has(String::from_utf8_lossy(&ui.written), &["\x1b[?2004h"]);
}

#[test]
fn no_color_is_obeyed() {
    let (mut errand, _model) = start([]);
    for (value, has_colour) in [("", true), ("1", false)] {
        errand.set_env("NO_COLOR", value);
        assert_eq!(String::from_utf8_lossy(&errand.ui(&[]).written).contains("\x1b[38;"), has_colour);
    }
}

#[test]
fn in_a_pipe_it_points_to_ask_and_starts_nothing() {
    let (errand, _model) = install([]);
    let refused = errand.cli(&[]).piping("hello").run().exits(1);
    assert_has(&refused.stderr, &["terminal", "errand ask"]);
    assert!(refused.stdout.is_empty() && !refused.stderr.contains(ESC) && errand.status().is_none());
}

#[test]
fn the_api_lists_and_runs_the_same_commands() {
    let (errand, _model) = start([]);
    assert_eq!(errand.get("/v1/commands").ok()["commands"][0]["name"], "new");
    let run = |text: &str| errand.post("/v1/sessions/main/commands", json!({"text": text}));
    assert_has(&run("/Permissions workspace").ok()["text"], &["now **workspace**"]);
    let fresh = run("/new").ok()["switch_to"].as_str().unwrap().to_owned();
    assert_eq!(errand.get(&format!("/v1/sessions/{fresh}")).ok()["permissions"], "workspace");
    assert_eq!(run("/nothing").status, 400);
}
