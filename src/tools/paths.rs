//! Which paths are special: Errand's own, credentials, and those that something later executes.
//! The file tools and the sandbox both go by these lists.

use std::path::{Component, Path};

/// Files and folders under the user's home that hold credentials.
pub const CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".password-store",
    ".vault-token",
    ".errand",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".local/share/keyrings",
];

/// System files and folders that hold credentials.
pub const SYSTEM_CREDENTIALS: &[&str] = &["/etc/shadow", "/etc/gshadow", "/etc/ssl/private"];

/// Files and folders under the user's home that a shell or the desktop runs at start-up.
pub const START_UP: &[&str] = &[
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".gitconfig",
    ".config/git",
    ".config/fish",
    ".config/autostart",
    ".config/systemd",
];

/// What git executes, or takes commands from, inside a git directory.
pub const GIT_EXECUTED: &[&str] = &["hooks", "config", "config.worktree"];

/// Whether something outside the sandbox will later execute the resolved `path`.
pub fn is_executed_later(path: &Path, user_home: &Path) -> bool {
    path.components().any(|part| part == Component::Normal(".git".as_ref()))
        || path.ends_with(".envrc")
        || START_UP.iter().any(|name| path.starts_with(user_home.join(name)))
}
