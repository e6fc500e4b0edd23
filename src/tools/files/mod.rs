//! The file tools: `read_files`, `find_files`, `edit_file` and `file_history`.

pub mod attachments;
pub(super) mod disk;
mod edit;
mod find;
mod history;
mod new_file;
pub(super) mod place;
mod read;

pub use edit::{Diff, EditFile, undo_run};
pub use find::FindFiles;
pub use history::FileHistory;
pub use new_file::{NewFile, save_numbered};
pub use read::ReadFiles;
pub(super) use read::image;
pub use read::image::format_of as image_format;

/// The folder that a model names, resolved, and why reaching it needs an approval, if it does.
pub(super) fn directory(
    name: &str,
    cx: &super::CallContext,
) -> Result<(std::path::PathBuf, Option<&'static str>), super::ToolError> {
    let place = place::Scope::from(cx).resolve(name)?;
    if place.zone == place::Zone::Shared || !place.metadata.as_ref().is_some_and(|found| found.is_dir()) {
        return Err(place.error("not a folder to work in."));
    }
    let executed = place.is_executed_later(&cx.home.user).then_some("holds files that other programs run");
    Ok((place.path.clone(), place.guard().or(executed)))
}

/// "1 line", "2 lines".
fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
