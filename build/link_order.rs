//! Lays out a release build for Linux so that an idle daemon maps little of it.
//!
//! The kernel maps a binary in runs of up to 2 MiB, so a few functions scattered through it bring in
//! most of it. `bench/hot_code.py` lists those that run every day, and they are linked side by side.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// Libraries with large tables that a plain turn never reads.
const COLD_DATA: &str = "adobe_cmap_parser calamine chardetng cliclack encoding_rs fend_core h2 html5ever html_escape \
    image jsonschema lopdf mime_guess pdf_extract postscript pxfm ratatui_widgets referencing regex_automata \
    regex_syntax ring rmcp rustls serenity teloxide_core unicode_* web_atoms webpki_roots zune_jpeg";

pub fn apply() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build/hot-code.txt");
    if var("PROFILE") != "release" || var("CARGO_CFG_TARGET_OS") != "linux" || var("HOST") != var("TARGET") {
        return Ok(());
    }
    let script = PathBuf::from(var("OUT_DIR")).join("hot-code.ld");
    fs::write(&script, linker_script(&fs::read_to_string("build/hot-code.txt")?))?;
    // Packed, the relocations take 30 KB and not 2.6 MB. That needs glibc 2.36.
    for option in [format!("-T{}", script.display()), "-Wl,-z,pack-relative-relocs".into()] {
        if works(&option)? {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
    Ok(())
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// The list's groups stand a blank line apart. The first goes last, beside the linker's own stubs.
///
/// A name ends in a hash, which changes with the compiler, the dependencies and some edits.
/// Functions that match but for that are kept together too, though with their unused namesakes.
fn linker_script(list: &str) -> String {
    let sections = |name: &str| format!(".text.{name} .text.{name}.* .text.unlikely.{name}*\n");
    let group = |names: &str| format!("*({})\n", names.lines().map(sections).collect::<String>());
    let groups: String = list.rsplit("\n\n").map(group).collect();
    let namesakes = |names: &str| {
        let stems: BTreeSet<_> = names.lines().filter_map(|name| Some(name.rsplit_once("17h")?.0)).collect();
        format!(
            "*({})\n",
            stems
                .iter()
                .map(|stem| format!(".text.{stem}17h* .text.unlikely.{stem}17h*\n"))
                .collect::<String>()
        )
    };
    let warm: String = list.split("\n\n").map(namesakes).collect();
    let cold: String =
        COLD_DATA.split(' ').map(|name| format!("*/lib{name}-*(.rodata .rodata.*)\n")).collect();
    format!(
        "SECTIONS {{ .text.hot : {{\n{groups}*crt*.o(.text .text.*)\n}} }} INSERT AFTER .text;
         SECTIONS {{ .text.warm : {{\n{warm}}} }} INSERT AFTER .text;
         SECTIONS {{ .rodata.cold : {{\n{cold}}} }} INSERT AFTER .eh_frame;"
    )
}

/// Whether a program links and runs with the option. Not every linker takes these.
fn works(option: &str) -> io::Result<bool> {
    let probe = PathBuf::from(var("OUT_DIR")).join("probe");
    fs::write(probe.with_extension("rs"), "fn main() {}")?;
    let mut rustc = Command::new(var("RUSTC"));
    rustc.arg(probe.with_extension("rs")).arg("-o").arg(&probe).arg(format!("-Clink-arg={option}"));
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds =
        |command: &mut Command| command.stderr(Stdio::null()).status().is_ok_and(|it| it.success());
    Ok(succeeds(&mut rustc) && succeeds(&mut Command::new(probe)))
}
