//! `run_command`: what it asks, what it returns, and that nothing of it is left behind.

use crate::support::shell::{Shell, own_tests};
use crate::support::wait::poll;
use errand::config::{Config, SandboxBackend, SandboxConfig};
use errand::engine::tool::{Need, Output, Risk, Touches};
use errand::home::Env;
use errand::secrets::{MASK, Secret};
use errand::tools::files::ReadFiles;
use errand::tools::{DynTool, output, sandbox};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// Leaves descendants that hold the pipe `alive` open: in its group, in a session of their own,
/// and orphaned. Reading the pipe ends when the last of them is dead.
const FAMILY: &str = r#"exec 3>alive; touch "$TMPDIR/file"
    sleep 300 & setsid sleep 300 & (setsid sh -c 'trap "" TERM HUP; sleep 300 & wait' &)
    echo "$TMPDIR" >&3; echo started"#;

/// Makes the pipe for [`FAMILY`]. The thread ends, with the family's temp folder, when all are dead.
fn watch_family(shell: &Shell) -> std::thread::JoinHandle<String> {
    shell.outside("mkfifo alive");
    let pipe = shell.work("alive");
    std::thread::spawn(move || std::fs::read_to_string(pipe).unwrap().trim().to_owned())
}

fn wait_until_gone(path: &str) {
    assert!(path.starts_with('/'));
    poll(&format!("the end of {path}"), || (!Path::new(path).exists()).then_some(()));
}

fn progress(shell: &mut Shell) -> UnboundedReceiver<String> {
    let (sender, receiver) = unbounded_channel();
    shell.bench.cx.progress = Arc::new(move |text| drop(sender.send(text)));
    receiver
}

fn drain(mut progress: UnboundedReceiver<String>) -> Vec<String> {
    std::iter::from_fn(|| progress.try_recv().ok()).collect()
}

fn saved_file(cut: &str) -> &Path {
    cut.split_once(" ]\n").unwrap().0.rsplit_once(" in ").unwrap().1.as_ref()
}

fn scope(shell: &Shell, args: Value) -> String {
    shell.confirmation(args).1.grant.unwrap().scope
}

#[actix::test]
async fn the_definition_fits_its_share_of_every_request() {
    let tool = Shell::unsandboxed().tool();
    let sent = json!({"name": tool.name(), "description": tool.description(), "parameters": tool.schema()});
    assert!(sent.to_string().len() <= 750, "{} bytes: {sent}", sent.to_string().len());
}

#[actix::test]
async fn both_streams_come_in_order_and_a_failure_has_its_code() {
    for shell in Shell::all() {
        let output = shell.sh("echo 1; echo 2 >&2; echo 3 >/dev/stdout; printf 4 >/dev/stderr; exit 7").await;
        assert_eq!(output, Output::error("1\n2\n3\n4\n[exit code 7]"));
        assert_eq!(shell.sh("kill -9 $$").await, Output::error("[exit code 137]"));
        assert_eq!(shell.ok("true").await, "[exit code 0, no output]");
        assert_eq!(shell.ok(r"printf 'a\377\000b\346'").await, "a\u{fffd}␀b\u{fffd}");
    }
}

#[actix::test]
async fn arguments_reach_the_program_untouched() {
    for shell in Shell::all() {
        let output =
            shell.call(json!({"argv": ["printf", "<%s>", "a b", "", "$HOME;*", "--bind", "漢\n"]})).await;
        assert_eq!(output, Output::text("<a b><><$HOME;*><--bind><漢\n>"));
    }
}

#[actix::test]
async fn a_command_has_no_input_terminal_or_stray_descriptors() {
    // Not closed on exec, like one that the daemon's own parent leaked.
    let _leaked = rustix::io::dup(std::io::stderr()).unwrap();
    for shell in Shell::all() {
        assert_eq!(shell.ok("cat; ls /proc/self/fd | xargs").await, "0 1 2 3\n");
        assert_eq!(shell.ok("cut -d' ' -f7 /proc/self/stat; yes | head -1").await, "0\ny\n");
        assert_eq!(shell.ok("pwd").await.trim(), shell.work("").to_str().unwrap());
    }
}

#[actix::test]
async fn only_allowed_variables_reach_a_command() {
    let names =
        ["LANG", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "EXTRA", "OPENAI_API_KEY", "ERRAND_TOKEN", "HTTPS_PROXY"];
    let source: Env = names.into_iter().map(|name| (name.into(), "C".into())).collect();
    let config = SandboxConfig { env: vec!["EXTRA".into(), "ERRAND_TOKEN".into()], ..Default::default() };
    for mut shell in Shell::all() {
        shell.bench.cx.env = Arc::new(sandbox::command_env(&source, &config));
        let output = shell.call(json!({"argv": ["env"]})).await.text;
        let mut seen: Vec<_> = output.lines().map(|line| line.split_once('=').unwrap().0).collect();
        seen.sort();
        assert_eq!(seen, ["EXTRA", "LANG", "LD_LIBRARY_PATH", "PATH", "PWD", "TMPDIR", "VIRTUAL_ENV"]);
    }
    assert_eq!(names.map(sandbox::is_standard_variable), [true, true, true, false, false, false, false]);
}

#[actix::test]
async fn what_a_command_leaves_running_dies_when_it_exits() {
    for shell in Shell::all() {
        let family = watch_family(&shell);
        assert_eq!(shell.ok(FAMILY).await, "started\n");
        assert!(!Path::new(&family.join().unwrap()).exists());
    }
}

#[actix::test]
async fn a_temp_folder_is_private_and_removed_whatever_it_holds() {
    for shell in Shell::all() {
        let script =
            r#"cd "$TMPDIR"; stat -c '%a %n' "$TMPDIR"; mkdir -p a/b; ln -s "$OLDPWD" a/link; chmod 0 a/b a"#;
        let kept = shell.bench.write("kept", "");
        let output = shell.ok(script).await;
        assert!(!Path::new(output.trim().strip_prefix("700 ").unwrap()).exists() && kept.exists());
    }
}

#[actix::test]
async fn a_timeout_kills_everything_and_returns_the_output_so_far() {
    for mut shell in Shell::all() {
        let (family, mut shown) = (watch_family(&shell), progress(&mut shell));
        let call =
            shell.call(json!({"argv": ["sh", "-c", format!("{FAMILY}; sleep 300 | cat")], "timeout_s": 200}));
        let pass_the_deadline = async {
            shown.recv().await;
            tokio::time::pause();
            tokio::time::advance(std::time::Duration::from_secs(200)).await;
            tokio::time::resume();
        };
        let (output, ()) = tokio::join!(call, pass_the_deadline);
        assert!(output.is_error && output.text.starts_with("started\n[timed out after 200 s"), "{output:?}");
        assert!(!Path::new(&family.join().unwrap()).exists());
    }
}

#[actix::test]
async fn a_cancel_kills_everything() {
    for mut shell in Shell::all() {
        let (family, cancel) = (watch_family(&shell), shell.bench.cx.cancel.clone());
        shell.bench.cx.progress = Arc::new(move |_| cancel.cancel());
        assert_eq!(shell.sh(&format!("{FAMILY}; sleep 300")).await, Output::error("started\n[cancelled]"));
        assert!(!Path::new(&family.join().unwrap()).exists());
    }
}

#[actix::test]
async fn dropping_the_call_kills_everything() {
    for mut shell in Shell::all() {
        let (family, mut shown) = (watch_family(&shell), progress(&mut shell));
        let script = format!("{FAMILY}; sleep 300");
        tokio::select! {
            output = shell.sh(&script) => panic!("it ended by itself: {output:?}"),
            _ = shown.recv() => {}
        }
        wait_until_gone(&family.join().unwrap());
    }
}

#[actix::test]
async fn a_dropped_call_leaves_no_zombie() {
    let mut shell = Shell::unsandboxed();
    let mut shown = progress(&mut shell);
    let ids = tokio::select! {
        output = shell.sh("sleep 300 & echo $PPID $$ $!; wait") => panic!("it ended by itself: {output:?}"),
        ids = shown.recv() => ids.unwrap(),
    };
    for id in ids.split_whitespace() {
        wait_until_gone(&format!("/proc/{id}"));
    }
}

/// Stands in for the daemon in the tests that kill or measure it.
#[actix::test]
#[ignore = "other tests start it"]
async fn stand_in_daemon() {
    let Ok(order) = std::env::var("STAND_IN") else { return };
    let (mode, dir, script): (usize, String, String) = serde_json::from_str(&order).unwrap();
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable).unwrap();
    let mut shell = Shell::all().nth(mode).unwrap();
    shell.work_in(dir);
    let peak_kib = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    shell.ok("true").await;
    let before = peak_kib();
    shell.bench.cx.progress = Arc::new(|text| println!("\nprogress of {} bytes", text.len()));
    shell.ok(&script).await;
    println!("it grew by {} KiB", peak_kib() - before);
    assert!(peak_kib() - before < 20 << 10);
}

fn stand_in(mode: usize, shell: &Shell, script: &str) -> std::process::Child {
    let mut daemon = own_tests("command::stand_in_daemon");
    daemon
        .args(["--ignored", "--nocapture"])
        .env("STAND_IN", json!([mode, shell.work(""), script]).to_string());
    daemon.env("TMPDIR", shell.home("")).stdout(Stdio::piped()).spawn().unwrap()
}

#[actix::test]
async fn everything_dies_with_a_daemon_that_is_killed() {
    for (mode, shell) in Shell::all().enumerate() {
        let family = watch_family(&shell);
        let mut daemon = stand_in(mode, &shell, &format!("{FAMILY}; sleep 300"));
        let mut said = BufReader::new(daemon.stdout.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().starts_with("progress")));
        daemon.kill().unwrap();
        daemon.wait().unwrap();
        wait_until_gone(&family.join().unwrap());
    }
}

#[actix::test]
async fn a_flood_of_output_costs_little_memory() {
    let shell = Shell::unsandboxed();
    let mut daemon = stand_in(0, &shell, "yes 'a line of a build log' | head -c 100000000");
    let mut said = String::new();
    daemon.stdout.take().unwrap().read_to_string(&mut said).unwrap();
    assert!(daemon.wait().unwrap().success() && said.contains("1 passed"), "{said}");
}

#[actix::test]
async fn long_output_keeps_its_ends_and_is_saved_whole() {
    let mut shell = Shell::under(SandboxBackend::Auto);
    shell.bench.cx.output_bytes = 1024;
    let shown = progress(&mut shell);
    let text = shell.sh("seq 200000; exit 1").await.text;
    assert!(
        text.len() <= 1024 && text.starts_with("1\n2\n") && text.ends_with("\n200000\n[exit code 1]"),
        "{text}"
    );
    let whole: String = (1..=200000).map(|number| format!("{number}\n")).collect();
    assert_eq!(std::fs::read_to_string(saved_file(&text)).unwrap(), whole + "[exit code 1]");
    let page = json!({"paths": [saved_file(&text)], "offset": 150000, "limit": 1});
    assert_eq!(shell.bench.plan(&ReadFiles, page.clone()).unwrap().need, Need::Nothing);
    assert!(shell.bench.call(&ReadFiles, page).await.unwrap().text.contains("150000"));
    assert_eq!(output::cut(text.clone(), &shell.bench.cx), text);
    let shown = drain(shown);
    assert!(shown.iter().all(|piece| piece.len() < 2100) && shown.last().unwrap().ends_with("200000\n"));
}

#[actix::test]
async fn text_is_cut_between_characters_and_saved_up_to_a_cap() {
    let cx = &Shell::unsandboxed().bench.cx;
    for lead in 0..4 {
        let text = output::cut("a".repeat(lead) + &"漢😀".repeat(5000), cx);
        assert!(
            text.len() <= cx.output_bytes && text.len() > cx.output_bytes - 16 && !text.contains('\u{fffd}')
        );
    }
    let text = output::cut("x".repeat(output::MAX_SAVED_BYTES) + "end", cx);
    assert!(text.contains("the first 32 MiB") && text.ends_with("xend"));
    assert_eq!(saved_file(&text).metadata().unwrap().len(), output::MAX_SAVED_BYTES as u64);
}

#[actix::test]
async fn a_secret_written_in_two_pieces_is_masked_everywhere() {
    Secret::new("command-secret-value");
    let mut shell = Shell::under(SandboxBackend::Auto);
    shell.outside("mkfifo go");
    let mut shown = progress(&mut shell);
    let call = shell.ok("printf 'key=command-sec'; read _ <go; echo ret-value; seq 20000");
    let release = async {
        assert_eq!(shown.recv().await.unwrap(), "key=");
        std::fs::write(shell.work("go"), "\n").unwrap();
    };
    let (text, ()) = tokio::join!(call, release);
    assert!(text.starts_with(&format!("key={MASK}\n1\n")));
    assert!(std::fs::read_to_string(saved_file(&text)).unwrap().starts_with(&format!("key={MASK}\n1\n")));
    assert!(!drain(shown).concat().contains("ret-value"));
}

#[actix::test]
async fn the_confirmation_shows_exactly_what_would_run() {
    let shell = Shell::under(SandboxBackend::Auto);
    let argv = json!(["sh", "-c", "echo a; echo b", ""]);
    let (risk, asked) = shell.confirmation(json!({"argv": argv}));
    assert_eq!((risk, &*asked.summary), (Risk::Contained, "Run `sh -c 'echo a; echo b' ''`"));
    assert_eq!(asked.details[0], format!("In {}", shell.work("").display()));
    assert_eq!(shell.bench.plan(&shell.tool(), json!({"argv": argv})).unwrap().touches, Touches::Anything);

    let (risk, asked) = shell.confirmation(json!({"argv": argv, "network": true}));
    assert!(risk == Risk::Wide && asked.details[1].contains("all of it"));

    shell.outside("mkdir ../other; ln -s ../other link");
    for path in ["link", "~/other", "../other/not/yet"] {
        let (risk, asked) = shell.confirmation(json!({"argv": argv, "write_paths": [path]}));
        assert_eq!(risk, Risk::Wide);
        assert_eq!(asked.details[2], format!("May also read and write {}", shell.home("other").display()));
    }

    let (risk, asked) = Shell::unsandboxed().confirmation(json!({"argv": argv}));
    assert!(risk == Risk::Wide && asked.details[1].starts_with("Unsandboxed"));
}

#[actix::test]
async fn a_grant_covers_one_exact_call() {
    let mut shell = Shell::under(SandboxBackend::Auto);
    let calls = [
        json!({"argv": ["sh", "-c", "echo a"]}),
        json!({"argv": ["sh", "-c", "echo a; touch marker"]}),
        json!({"argv": ["sh", "-c", "echo", "a"]}),
        json!({"argv": ["sh", "-c", "echo a", "network"]}),
        json!({"argv": ["sh", "-c", "echo a"], "network": true}),
        json!({"argv": ["sh", "-c", "echo a"], "write_paths": ["~"]}),
        json!({"argv": ["sh", "-c", "echo a"], "write_paths": ["."]}),
    ];
    let mut scopes = std::collections::BTreeSet::from(calls.clone().map(|args| scope(&shell, args)));
    assert!(scopes.contains(&scope(&shell, json!({"argv": ["sh", "-c", "echo a"], "timeout_s": 5}))));
    shell.config.enabled = false;
    scopes.insert(scope(&shell, calls[0].clone()));
    assert_eq!(scopes.len(), calls.len() + 1);
}

#[actix::test]
async fn a_changed_script_voids_a_grant_and_changed_data_does_not() {
    let mut shell = Shell::under(SandboxBackend::Auto);
    shell.outside("mkdir bin sub; touch run bin/tool plain a.py sub/b.sh data.csv; chmod +x run bin/tool");
    shell.prepend_path(&shell.work("bin"));
    for (argv, edited, voids) in [
        (json!(["./run"]), "run", true),
        (json!(["tool"]), "bin/tool", true),
        (json!(["sh", "-e", "plain"]), "plain", true),
        (json!(["env", "A=1", "python3", "a.py", "data.csv"]), "a.py", true),
        (json!(["sh", "-c", "true;./run|cat"]), "run", true),
        (json!(["sh", "-c", "cd sub && sh b.sh"]), "sub/b.sh", true),
        (json!(["python3", "a.py", "data.csv"]), "data.csv", false),
        (json!(["git", "add", "a.py"]), "a.py", false),
    ] {
        let before = scope(&shell, json!({"argv": argv}));
        shell.outside(&format!("echo '# more' >>{edited}"));
        assert_eq!(scope(&shell, json!({"argv": argv})) != before, voids, "{argv}");
    }
}

#[actix::test]
async fn a_call_that_cannot_work_is_explained_before_anyone_is_asked() {
    let shell = Shell::under(SandboxBackend::Auto);
    shell.outside("touch plain ../private; chmod +x ../private; ln -s loop loop");
    for (args, expected) in [
        (json!({"argv": []}), "must start with a program"),
        (json!({"argv": ["cd", "src"]}), "cd DIR && ..."),
        (json!({"argv": ["cd src && ls"]}), "cd DIR && ..."),
        (json!({"argv": ["ls -l /tmp"]}), "its own item"),
        (json!({"argv": ["cat /etc/hosts | wc"]}), "its own item"),
        (json!({"argv": ["/bin/ls -l"]}), "its own item"),
        (json!({"argv": ["A=1", "env"]}), "needs a shell"),
        (json!({"argv": ["no-such-program"]}), "on PATH"),
        (json!({"argv": ["./absent"]}), "no file"),
        (json!({"argv": ["./plain"]}), "not executable"),
        (json!({"argv": ["../private"]}), "outside what the sandbox shows"),
        (json!({"argv": ["../absent"]}), "outside what the sandbox shows"),
        (json!({"argv": ["echo", "a\0b"]}), "NUL"),
        (json!({"argv": ["echo", "a".repeat(200_000)]}), "too long"),
        (json!({"argv": ["true"], "timeout_s": 0}), "at most 3600"),
        (json!({"argv": ["true"], "timeout_s": 120000}), "at most 3600"),
        (json!({"argv": ["true"], "write_paths": ["loop"]}), "loop"),
        (json!({"argv": ["true"], "write_paths": ["/dev"]}), "devices"),
    ] {
        let refusal = shell.refusal(args);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_setting_that_would_do_nothing_is_an_error() {
    let parse = |line: &str| Config::parse(&format!("[sandbox]\n{line}"), "config.toml".as_ref());
    assert!(parse("read = ['data']").unwrap_err().to_string().contains("starts with / or ~/"));
    assert!(parse("env = ['A=1']").unwrap_err().to_string().contains("only names"));
    assert_eq!(
        parse("backend = 'landlock'\nwrite = ['~/a']").unwrap().sandbox.backend,
        SandboxBackend::Landlock
    );
}

/// The figures in `docs/sandbox.md`.
#[actix::test]
#[ignore = "a measurement, not a test"]
async fn measure_start_up_cost() {
    async fn time(mut once: impl AsyncFnMut()) -> String {
        let mut times = Vec::new();
        for _ in 0..301 {
            let start = std::time::Instant::now();
            once().await;
            times.push(start.elapsed());
        }
        times.sort();
        format!("{:.1?} (best {:.1?})", times[times.len() / 2], times[0])
    }
    let bare = time(async || assert!(std::process::Command::new("true").status().unwrap().success()));
    println!("bare spawn: {}", bare.await);
    for shell in Shell::all().map(Shell::with_real_home) {
        let (tool, args) = (shell.tool(), json!({"argv": ["true"]}));
        let plan = time(async || drop(tool.plan(&args, &shell.bench.cx).unwrap())).await;
        let run = time(async || assert!(!tool.run(&args, &shell.bench.cx).await.unwrap().is_error)).await;
        println!("{}: plan {plan}, run {run}", sandbox::describe(&shell.config));
    }
}
