//! The gate: what runs, what asks and what is refused, whoever calls and whatever the model is told.

mod addresses;
mod answers;
mod entries;
mod panics;
mod planted;
mod table;
mod world;

use crate::support::prelude::*;

/// Whether this call is asked about. If so, it is denied.
fn asks(errand: &Errand, model: &Model, call: Reply, fields: Value) -> bool {
    model.then([call, say("Done.")]);
    let run = errand.send_with("go", fields);
    let asked = run["status"] == "waiting";
    if asked { errand.decide(&run, "deny") } else { run }.done();
    asked
}
