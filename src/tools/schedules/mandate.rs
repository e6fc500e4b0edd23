//! Whether a schedule's confirmation covered a call that one of its firings wants to make.

use crate::engine::schedule::{Mandate, Reach};
use crate::engine::tool::{Invocation, Need, Risk};
use crate::tools::files::NewFile;
use crate::tools::{CallContext, web};

/// The gate takes this in place of a stored grant.
pub fn covers(
    mandate: &Mandate,
    Invocation { tool, args, .. }: &Invocation,
    need: &Need,
    cx: &CallContext,
) -> bool {
    let Need::Approval(risk, confirmation) = need else { return false };
    let is_within = || match Reach::of(tool) {
        Reach::WorkDir => *risk == Risk::Contained,
        Reach::Sandbox => {
            args["write_paths"].as_array().is_none_or(Vec::is_empty)
                && (mandate.network || args["network"] != true)
        }
        Reach::Hosts => {
            let is_plain_file =
                |path| NewFile::at(path, cx).is_ok_and(|file| file.warnings(cx).next().is_none());
            web::stays_within(args, &mandate.hosts, &mandate.secrets)
                && args["path"].as_str().is_none_or(is_plain_file)
        }
        // A tool offers no grant for a call that must be judged on its own.
        Reach::Any => confirmation.grant.is_some(),
    };
    mandate.tools.contains(tool) && is_within()
}
