//! Where the system and toolchains keep their files.

use crate::home::Env;
use std::path::{Path, PathBuf};

/// What commands read of the system. The files are listed since they are often links into `/run`.
/// On macOS, not all of `/System`: the users' files are mounted in it too.
pub const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /nix /gnu /snap \
    /home/linuxbrew /run/current-system /var/lib/dpkg /var/lib/rpm /var/lib/ca-certificates \
    /etc/resolv.conf /etc/hosts /etc/localtime \
    /System/Library /System/Volumes/Preboot /Library/Apple /Library/Developer /Library/Frameworks /Library/Java \
    /Applications/Xcode.app /private/var/db/dyld /private/var/db/timezone /private/var/select";

/// Toolchains and their settings, under the user's home.
const INSTALLED: &str = ".cargo .rustup .pyenv .virtualenvs .conda miniconda3 miniforge3 anaconda3 micromamba \
    .pixi .nvm .volta .fnm .bun .deno .yarn .npm-global .asdf .tool-versions .rbenv .rvm .gem .sdkman .ghcup \
    .opam .dotnet .nix-profile go/bin sdk .config/go .config/mise .local/bin .local/lib .local/pipx \
    .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/mise .local/share/fnm \
    .local/share/pnpm .local/share/virtualenvs .local/share/pypoetry .cache/pypoetry/virtualenvs \
    .cache/ms-playwright .gitconfig .config/git";

/// Download caches under the user's home, by the program that fills them.
const CACHES: &[(&str, &str)] = &[
    ("cargo", ".cargo/registry .cargo/git"),
    ("npm", ".npm"),
    ("corepack", ".cache/node/corepack"),
    ("pnpm", ".local/share/pnpm/store .cache/pnpm"),
    ("yarn", ".cache/yarn .yarn/berry"),
    ("bun", ".bun/install/cache"),
    ("deno", ".cache/deno"),
    ("pip", ".cache/pip"),
    ("uv", ".cache/uv"),
    ("poetry", ".cache/pypoetry/cache .cache/pypoetry/artifacts"),
    ("go", "go/pkg/mod go/pkg/sumdb .cache/go-build"),
    ("mvn", ".m2/repository .m2/wrapper"),
    ("gradle", ".gradle/caches .gradle/wrapper"),
    ("ccache", ".cache/ccache"),
];

/// The programs that need their cache even when they download nothing.
pub const CACHING_OFFLINE: [&str; 4] = ["go", "ccache", "uv", "deno"];

/// Cargo locks these to share its caches with a cargo outside the sandbox.
const LOCKS: &str = ".cargo/.package-cache .cargo/.package-cache-mutate";

/// Folders under the user's home, and the variables that move them elsewhere.
const MOVED_BY: &[(&str, &str)] = &[
    (".cargo", "CARGO_HOME"),
    (".rustup", "RUSTUP_HOME"),
    (".pyenv", "PYENV_ROOT"),
    (".nvm", "NVM_DIR"),
    (".volta", "VOLTA_HOME"),
    (".fnm", "FNM_DIR"),
    (".bun", "BUN_INSTALL"),
    (".asdf", "ASDF_DATA_DIR"),
    (".rbenv", "RBENV_ROOT"),
    (".sdkman", "SDKMAN_DIR"),
    (".gradle", "GRADLE_USER_HOME"),
    ("go", "GOPATH"),
    ("go/pkg/mod", "GOMODCACHE"),
    (".cache/go-build", "GOCACHE"),
    (".local/share/pnpm", "PNPM_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".cache", "XDG_CACHE_HOME"),
    (".local/share", "XDG_DATA_HOME"),
];

/// Variables that name something for commands to read.
const NAMING: &str = "VIRTUAL_ENV CONDA_PREFIX JAVA_HOME GOROOT GEM_HOME DOTNET_ROOT SSL_CERT_FILE SSL_CERT_DIR \
    NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT";

/// Every variable that says where a toolchain's files are.
pub fn variables<'a>() -> impl Iterator<Item = &'a str> {
    NAMING.split(' ').chain(MOVED_BY.iter().map(|(_, variable)| *variable))
}

/// One user's files, as one environment places them.
pub struct Places<'a> {
    pub home: &'a Path,
    pub env: &'a Env,
}

impl Places<'_> {
    /// Each place where `name`, which is relative to the home, may be; the one in force comes last.
    pub fn of(&self, name: &str) -> Vec<PathBuf> {
        let homes = [Some(self.home), self.variable("HOME").filter(|home| *home != self.home)];
        let moved =
            MOVED_BY.iter().filter(|(usual, _)| name.starts_with(usual)).filter_map(|(usual, variable)| {
                let rest = Path::new(name).strip_prefix(usual).ok()?;
                Some(self.variable(variable)?.iter().chain(rest).collect())
            });
        homes.into_iter().flatten().map(|home| home.join(name)).chain(moved).collect()
    }

    pub fn installed(&self) -> impl Iterator<Item = PathBuf> {
        INSTALLED.split(' ').flat_map(|name| self.of(name))
    }

    /// What the environment points to: its virtualenv, certificates and folders of programs.
    pub fn named(&self) -> impl Iterator<Item = PathBuf> {
        // The libraries of `prefix/bin` are beside it. What else is there may be private.
        let with_libraries = |folder: PathBuf| {
            let prefix = folder.parent().filter(|prefix| folder.ends_with("bin") && *prefix != self.home);
            let beside = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];
            let libraries: Vec<_> =
                prefix.iter().flat_map(|prefix| beside.map(|name| prefix.join(name))).collect();
            libraries.into_iter().chain([folder])
        };
        let named = NAMING.split(' ').filter_map(|name| self.variable(name)).map(Path::to_owned);
        named.chain(self.search_path().flat_map(with_libraries))
    }

    /// The caches, each with the program that it is for.
    pub fn caches(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        CACHES.iter().flat_map(move |(program, names)| {
            names.split(' ').filter_map(move |name| Some((*program, self.of(name).pop()?)))
        })
    }

    pub fn locks(&self) -> impl Iterator<Item = PathBuf> {
        LOCKS.split(' ').filter_map(|name| self.of(name).pop())
    }

    pub fn has_program(&self, program: &str) -> bool {
        self.search_path().any(|folder| folder.join(program).exists())
    }

    fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        self.env.get("PATH").into_iter().flat_map(std::env::split_paths).filter(|folder| folder.is_absolute())
    }

    fn variable(&self, name: &str) -> Option<&Path> {
        self.env.get(name).map(Path::new).filter(|path| path.is_absolute())
    }
}
