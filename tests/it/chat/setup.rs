//! Connecting a bot at the prompts of `errand setup`.

use super::stage::*;
use crate::operations::{DOWN, answer};

on_every_platform!(a_pasted_token_leads_to_a_code_that_pairs);

fn a_pasted_token_leads_to_a_code_that_pairs<D: Driver>() {
    let stage = Stage::<D>::install([]);
    let mut setup = stage.errand.cli(&["setup"]).on_terminal();
    answer(&mut setup, "Where should", "");
    answer(&mut setup, "from a chat", &DOWN.repeat(if D::NAME == "telegram" { 1 } else { 2 }));
    answer(&mut setup, "Paste the token", D::TOKEN);
    setup.stderr.wait_for("private chat:");
    let shown = setup.stderr.wait_for("It works once");
    answer(&mut setup, "from a chat", "");
    assert_lacks(setup.finish().exits(0).stderr, D::TOKEN);

    let code = shown.split_whitespace().find(|word| word.len() == 9 && word.contains('-')).unwrap();
    assert_has(stage.ask(code), &["you are my owner"]);
    assert_has(
        stage.errand.cli(&["doctor"]).run().exits(0).stdout,
        &["bot", D::NAME, "connected", "1 paired"],
    );
}
