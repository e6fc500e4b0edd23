//! What an owner's sessions keep, and secrets, as they meet groups and guests.

use super::stage::*;
use crate::store_secret::{VALUE, ask_for_key};

on_every_platform!(
    a_secret_is_entered_elsewhere_and_one_pasted_into_the_chat_is_not_kept,
    pinned_notes_skills_and_fixes_reach_no_guest_and_notes_and_fixes_no_group,
);

fn a_secret_is_entered_elsewhere_and_one_pasted_into_the_chat_is_not_kept<D: Driver>() {
    let stage = Stage::<D>::start([ask_for_key(), say("Thanks.")]);
    stage.say("connect my shop");
    let question = stage.offered(HOME, "Skip");
    let id = stage.errand.pending()[0]["id"].as_str().unwrap().to_owned();
    assert_has(&question.text, &["SHOP_KEY", "Do not send it here", &format!("errand pending secret {id}")]);
    assert_has(stage.ask(VALUE), &["not kept", "delete it"]);
    assert!(stage.errand.files_holding(VALUE).is_empty());
    assert_eq!(stage.errand.get("/v1/secrets").ok()["secrets"], json!([]));

    stage.errand.cli(&["pending", "secret", &id]).piping(VALUE).run().exits(0);
    stage.sees(HOME, "Thanks.");
    assert_eq!(stage.sees(HOME, "Stored").buttons, []);
    assert_eq!(stage.model.last().count(VALUE), 0);
}

fn pinned_notes_skills_and_fixes_reach_no_guest_and_notes_and_fixes_no_group<D: Driver>() {
    let missing = || read("notes of the week that are not there");
    let stage = Stage::<D>::start([missing(), read("notes of the week"), say("Read.")]);
    let errand = &stage.errand;
    errand.write("notes of the week", "text");
    errand.send("read them").done();
    errand.post("/v1/notes", json!({"text": "The owner is Ada", "pinned": true}));
    errand.write(errand.home.join("skills/brew/SKILL.md"), "Makes tea");
    stage.pair_guest(OTHER);
    for (room, user, told) in
        [(HOME, OWNER, [1, 1, 1]), (GROUP, OWNER, [0, 1, 0]), (Room::Private(OTHER), OTHER, [0, 0, 0])]
    {
        stage.model.then([missing(), say("Finished.")]);
        stage.tell(room, user, "hello");
        stage.sees(room, "Finished.");
        let request = stage.model.last();
        assert_eq!(
            ["The owner is Ada", "Makes tea", "came before"].map(|text| request.count(text)),
            told,
            "{room:?}"
        );
    }
    assert_eq!(stage.count("SELECT count(*) FROM failures"), 2);
}
