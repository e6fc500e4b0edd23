//! The file tools: `read_files`, `find_files`, `edit_file` and `file_history`.

pub mod attachments;
mod disk;
mod edit;
mod find;
mod history;
mod place;
mod read;

pub use edit::{EditFile, undo_run};
pub use find::FindFiles;
pub use history::FileHistory;
pub use read::ReadFiles;

/// "1 line", "2 lines".
fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
