//! The `errand` binary.

fn main() -> std::process::ExitCode {
    errand::cli::main()
}
