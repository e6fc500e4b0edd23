//! `errand completions`.

use super::{Exit, screen};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  errand completions bash > ~/.local/share/bash-completion/completions/errand
  errand completions zsh > ~/.zfunc/_errand
  errand completions fish > ~/.config/fish/completions/errand.fish")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Exit {
        // The generators would offer hidden commands too.
        let all = super::command();
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut command = clap::Command::new("errand")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "errand", &mut script);
        screen::print(&String::from_utf8_lossy(&script));
        Exit::Done
    }
}
