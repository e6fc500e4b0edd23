//! Which variables commands get.

use super::toolchains;
use crate::config::SandboxConfig;
use crate::home::Env;

/// Variables that never hold a secret, beside those that name a toolchain's files. Proxy and
/// registry URLs are left out, since they may carry a password.
const PLAIN: &str = "PATH HOME USER LOGNAME SHELL TZ LANG LANGUAGE \
    LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES LC_MONETARY \
    LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME \
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    CC CXX PKG_CONFIG_PATH LD_LIBRARY_PATH RUSTUP_TOOLCHAIN RUST_BACKTRACE \
    PYENV_VERSION PYTHONPATH CONDA_DEFAULT_ENV NODE_PATH NVM_BIN RBENV_VERSION GOTOOLCHAIN";

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Whether `name` is on the built-in allow-list, which holds nothing secret.
pub fn is_standard_variable(name: &str) -> bool {
    PLAIN.split(' ').chain(toolchains::variables()).any(|standard| standard == name)
}

/// What commands get of `source`: the standard variables, and those that `[sandbox] env` names.
pub fn command_env(source: &Env, config: &SandboxConfig) -> Env {
    // The token would let a command approve its own requests.
    let allowed =
        |name: &String| is_standard_variable(name) || config.env.contains(name) && name != "ERRAND_TOKEN";
    let mut env = source.clone();
    env.retain(|name, value| allowed(name) && !value.contains('\0'));
    env.entry("PATH".into()).or_insert_with(|| DEFAULT_PATH.into());
    env
}
