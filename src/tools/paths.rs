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
    ".docker",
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
    ".local/share/kwalletd",
    ".local/share/uv/credentials",
    ".oci",
    ".s3cfg",
    ".boto",
    ".pki",
    ".Xauthority",
    ".yarnrc.yml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".m2/settings-security.xml",
    ".gradle/gradle.properties",
    ".terraform.d/credentials.tfrc.json",
    ".cache/huggingface/token",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/hub",
    ".config/glab-cli",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/containers/auth.json",
    ".config/pypoetry/auth.toml",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".bash_history",
    ".zsh_history",
    "Library/Keychains",
];

/// System files and folders that hold credentials, and sockets that are as good as one.
pub const SYSTEM_CREDENTIALS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssl/private",
    "/etc/pki/tls/private",
    "/etc/letsencrypt",
    "/etc/wireguard",
    "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/credstore",
    "/etc/kubernetes",
    "/etc/rancher",
    "/run/secrets",
    "/run/credentials",
    "/run/docker.sock",
    "/run/containerd",
    "/run/podman",
    "/run/dbus",
    "/run/systemd/private",
];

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
    ".zlogout",
    ".bashrc.d",
    ".oh-my-zsh",
    ".xprofile",
    ".xinitrc",
    ".pam_environment",
    ".config/environment.d",
    "Library/LaunchAgents",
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
