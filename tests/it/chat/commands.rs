//! The slash commands.

use super::stage::*;

on_every_platform!(
    the_commands_are_registered_and_an_unknown_one_goes_to_the_agent,
    settings_hold_for_the_next_run_and_outlive_a_new_conversation,
    stop_cancels_the_run_and_undo_puts_files_back,
    an_owner_carries_on_a_conversation_from_elsewhere,
);

fn the_commands_are_registered_and_an_unknown_one_goes_to_the_agent<D: Driver>() {
    let stage = Stage::<D>::start([say("A file.")]);
    let (registered, help) = (
        stage.board.wait("commands", |seen| seen.commands.first().map(|_| seen.commands.clone())),
        stage.ask("/help"),
    );
    for name in [
        "new",
        "stop",
        "model",
        "reasoning",
        "status",
        "usage",
        "cd",
        "permissions",
        "undo",
        "sessions",
        "help",
    ] {
        assert!(
            registered.iter().any(|known| known == name) && help.contains(&format!("/{name}:")),
            "{name}"
        );
    }
    assert_eq!(stage.ask("/etc/hosts is what?"), "A file.");
    assert_has(stage.ask("/usage"), &["Today", "110 tokens", "mock/scripted"]);
}

fn settings_hold_for_the_next_run_and_outlive_a_new_conversation<D: Driver>() {
    let stage = Stage::<D>::start([say("Noted."), write("a.txt", "1"), say("Written.")]);
    stage.errand.write("sub dir/other", "");
    assert_has(stage.ask("/model"), &["auto", "1.", "mock/scripted"]);
    assert_has(stage.ask("/model 1"), &["now", "mock/scripted"]);
    assert_has(stage.ask("/model nonesuch"), &["no model nonesuch"]);
    assert_has(stage.ask("/reasoning"), &["auto", "high"]);
    assert_has(stage.ask("/reasoning High"), &["now", "high"]);
    assert_has(stage.ask("/reasoning hard"), &["takes auto, none"]);
    assert_has(stage.ask("/permissions"), &["ask", "workspace", "allow_all"]);
    assert_has(stage.ask("/permissions workspace"), &["now", "workspace"]);
    assert_has(stage.ask("/cd ~/work"), &["now", "user/work"]);
    assert_has(stage.ask("/cd nowhere"), &["does not exist"]);
    assert_has(stage.ask("/cd sub dir"), &["user/work/sub dir"]);
    stage.ask("an old topic");
    stage.rest();
    assert_has(stage.ask("/new"), &["New conversation", "kept"]);
    assert_has(stage.ask("/status"), &["Idle", "new", "mock/scripted", "high", "sub dir", "workspace"]);
    assert_eq!(stage.ask("write"), "Written.");
    assert_eq!(
        (stage.errand.read("sub dir/a.txt").as_str(), stage.model.last().count("old topic")),
        ("1", 0)
    );
}

fn stop_cancels_the_run_and_undo_puts_files_back<D: Driver>() {
    let stage = Stage::<D>::start([write("a.txt", "1"), say("never").held(&Hold::new())]);
    assert_eq!(stage.ask("/stop"), "Nothing is running.");
    assert_has(stage.ask("/undo"), &["no edits"]);
    stage.say("write");
    stage.choose("Approve");
    stage.model.request(1);
    assert_eq!(stage.ask("/stop"), "Stopped.");
    stage.model.wait_for_hang_up();
    assert_has(stage.ask("/undo"), &["Undid", "a.txt"]);
    assert!(!stage.errand.has(stage.work("a.txt")));
}

fn an_owner_carries_on_a_conversation_from_elsewhere<D: Driver>() {
    let stage =
        Stage::<D>::start([say("Hi all."), write("a.txt", "1"), say("Written."), say("It was a.txt.")]);
    stage.reply_to(GROUP, OWNER, "the group's topic");
    assert_has(stage.ask("/sessions"), &["no other conversation"]);
    stage.errand.send("begun at the desk").is("waiting");
    let list = stage.ask("/sessions");
    assert_has(&list, &["begun at the desk (in progress)"]);
    assert_has(stage.ask("/sessions 2"), &["no conversation 2"]);
    assert_has(stage.ask(&session_command(&list)), &["Carrying on", "begun at the desk", "user/work"]);
    stage.choose("Approve");
    stage.sees(HOME, "Written.");
    assert_eq!(stage.ask("which file?"), "It was a.txt.");
    assert_eq!(stage.model.last().count("begun at the desk"), 1);
    assert_lacks(&stage.model.last().raw, "user/errand\\n");
}
