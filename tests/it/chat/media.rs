//! Voice messages from chats, and generated files to them.

use super::stage::*;
use crate::media::vendor::*;

on_every_platform!(
    a_voice_message_is_answered_with_a_picture,
    a_guests_voice_counts_against_the_guests_budget_and_is_not_saved,
    a_voice_message_with_no_transcriber_gets_a_reply,
);

fn with_vendor<D: Driver>(script: impl IntoIterator<Item = Reply>) -> (Stage<D>, Vendor) {
    let mut stage = Stage::<D>::install(script);
    let vendor = Vendor::behind(&mut stage.errand, "openai");
    stage.configure(&format!("owners = [{OWNER}]"));
    stage.errand.set_env(D::TOKEN_ENV, D::TOKEN);
    stage.serve();
    (stage, vendor)
}

fn speak<D: Driver>(stage: &Stage<D>, user: u64) {
    let files = vec![("voice-message.ogg".into(), VOICE.into())];
    stage.driver.post(Post { files, voice: true, ..Post::new(Room::Private(user), user, "") });
}

fn a_voice_message_is_answered_with_a_picture<D: Driver>() {
    let (stage, _vendor) =
        with_vendor::<D>([deferred("generate_image", json!({"prompt": "Oslo"})), say("Like so.")]);
    speak(&stage, OWNER);
    stage.choose("Approve");
    stage.sees(HOME, "Like so.");
    assert_eq!(
        stage.find(HOME, "a file", |shown| shown.file.is_some()).file,
        Some(("image.png".into(), picture()))
    );
    assert!(stage.model.request(0).last().text.ends_with(WORDS));
}

fn a_guests_voice_counts_against_the_guests_budget_and_is_not_saved<D: Driver>() {
    let (stage, _vendor) = with_vendor::<D>([say("Cold.")]);
    stage.pair_guest(OTHER);
    speak(&stage, OTHER);
    stage.sees(Room::Private(OTHER), "Cold.");
    assert_eq!(stage.count("SELECT sum(guest) FROM usage_totals WHERE model LIKE 'vendor/%'"), 1);
    assert!(stage.errand.files_holding("OpusHead").is_empty());
}

fn a_voice_message_with_no_transcriber_gets_a_reply<D: Driver>() {
    let stage = Stage::<D>::start([]);
    stage.pair_guest(OTHER);
    [OWNER, OTHER].into_iter().for_each(|user| speak(&stage, user));
    assert_has(stage.sees(HOME, "could not transcribe").text, &["kept", "config.toml"]);
    assert_lacks(stage.sees(Room::Private(OTHER), "could not transcribe").text, "config.toml");
    assert_eq!(stage.errand.files_holding("OpusHead").len(), 1);
}
