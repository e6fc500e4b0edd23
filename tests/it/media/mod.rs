//! Images, speech and transcription.

mod generating;
mod hearing;
pub mod vendor;

use crate::support::prelude::*;
use vendor::*;

fn studio(preset: &str, config: &str, script: impl IntoIterator<Item = Reply>) -> (Errand, Model, Vendor) {
    let (mut errand, model) = install(script);
    let vendor = Vendor::behind(&mut errand, preset);
    errand.configure(config);
    errand.serve();
    (errand, model, vendor)
}

/// The vendor's rows of the usage table: the model, and the cost in millionths of a dollar.
fn billed(errand: &Errand) -> Vec<(String, Option<i64>)> {
    let database = errand.database();
    let query =
        "SELECT substr(model, 8), CAST(round(cost_usd * 1e6) AS INT) FROM usage WHERE model LIKE 'vendor/%'";
    database
        .prepare(query)
        .unwrap()
        .query_map((), |row| row.try_into())
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn costs(errand: &Errand) -> Vec<Option<i64>> {
    billed(errand).into_iter().map(|(_, cost)| cost).collect()
}
