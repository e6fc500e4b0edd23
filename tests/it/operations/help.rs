//! Help and completions.

use crate::support::prelude::*;

/// The words of each `errand ...` in a help text's examples.
fn examples(help: &str) -> Vec<Vec<String>> {
    let lines = help.lines().skip_while(|line| !line.starts_with("Example")).skip(1);
    let lines =
        lines.take_while(|line| line.starts_with("  ")).collect::<Vec<_>>().join("\n").replace("\\\n", "");
    let commands = |line: &str| {
        let words = shlex::split(line).unwrap_or_else(|| panic!("no shell would take {line}"));
        let commands = words.split(|word| ["|", ">", "<", "&&"].contains(&word.as_str()));
        let bare =
            commands.map(|words| words.iter().skip_while(|word| word.contains('=')).cloned().collect());
        bare.filter(|words: &Vec<_>| words.first().is_some_and(|word| word == "errand")).collect::<Vec<_>>()
    };
    lines.lines().flat_map(commands).collect()
}

fn walk(command: &clap::Command, path: &[&str], faults: &mut Vec<String>) {
    let examples = examples(&command.get_after_help().map(ToString::to_string).unwrap_or_default());
    let mut shows_it = false;
    for example in &examples {
        match errand::cli::command().try_get_matches_from(example) {
            Ok(matches) => {
                shows_it |=
                    path.iter().try_fold(&matches, |matches, name| matches.subcommand_matches(name)).is_some()
            }
            Err(error) => faults.push(format!("{example:?}: {error}")),
        }
    }
    if !shows_it || command.get_about().is_none() {
        faults.push(format!("{path:?} lacks a description, or an example of itself"));
    }
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        walk(inner, &[path, &[inner.get_name()]].concat(), faults);
    }
}

#[test]
fn every_command_has_examples_and_each_of_them_parses() {
    errand::cli::command().debug_assert();
    let mut faults = Vec::new();
    walk(&errand::cli::command(), &[], &mut faults);
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_listing_comes_as_json() {
    let (errand, _model) = start([]);
    for listing in [
        "status",
        "doctor",
        "usage",
        "pending",
        "sessions",
        "undo --list",
        "pair --list",
        "mcp list",
        "schedule list",
        "jobs list",
        "ext list",
    ] {
        let args: Vec<_> = listing.split(' ').chain(["--json"]).collect();
        let printed = errand.cli(&args).run().exits(0).json();
        assert!(printed.is_object() || printed.is_array(), "{listing}: {printed}");
    }
}

#[test]
fn bash_completes_commands_and_options_but_no_hidden_ones() {
    let errand = Errand::new();
    let script = errand.write("errand.bash", errand.cli(&["completions", "bash"]).run().exits(0).stdout);
    let complete = |words: &str, word: &str, before: &str| {
        let line = format!(
            r#"source "$0"; COMP_WORDS=({words} "{word}"); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _errand errand "{word}" {before}; echo "${{COMPREPLY[*]}}""#
        );
        let output = std::process::Command::new("bash").args(["-c", &line]).arg(&script).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(complete("errand", "w", "errand"), "web\n");
    assert_eq!(complete("errand backup", "--w", "backup"), "--with-secrets\n");
    assert_has(errand.cli(&["completions", "ZSH"]).run().exits(0).stdout, &["#compdef errand", "doctor"]);
}
