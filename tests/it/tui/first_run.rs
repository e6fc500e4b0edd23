//! A first `errand`, in an installation with no model in its configuration.

use super::pty::IDLE;
use crate::operations::another_server;
use crate::support::prelude::*;

#[test]
fn with_no_model_set_up_comes_first_and_leads_to_an_answer() {
    let (errand, model) = (Errand::new(), Model::start([say("Hello there.")]));
    let mut ui = errand.bare_ui(&[]);
    ui.answers("Where should", "\x03");
    assert_has(ui.exits(130), &["Nothing was saved"]);

    let mut ui = errand.bare_ui(&[]);
    ui.answers("Where should", &format!("{}\r", another_server()));
    ui.answers("Its address", &format!("{}\r", model.base_url()));
    ["Its API key", "Which model?", "from a chat"].iter().for_each(|prompt| ui.answers(prompt, "\r"));
    ui.sees(&["Errand uses server/scripted", IDLE]);
    ui.press("hi");
    ui.sees(&["› hi"]);
    ui.press("\r");
    ui.sees(&["Hello there."]);
}

#[test]
fn with_a_server_that_the_environment_names_it_just_starts() {
    let (mut errand, model) = (Errand::new(), Model::start([]));
    errand.set_env("OPENAI_BASE_URL", &model.base_url());
    assert_lacks(errand.ui(&[]).sees(&[IDLE]), "Set up");
}
