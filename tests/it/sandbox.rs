//! What a command can and cannot reach, under each backend.

mod toolchains;

use crate::support::shell::{Shell, own_tests};
use errand::config::SandboxBackend;
use errand::engine::tool::Risk;
use errand::home::Home;
use errand::tools::sandbox;
use serde_json::json;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::sync::Arc;

const NEW_REPOSITORY: &str =
    "git config --global user.name Test; git config --global user.email test@example.com
    git init -q; echo one >top; git add .; git commit -qm first";

fn python(code: &str) -> String {
    format!("/usr/bin/python3 -Sc \"from socket import *; {code}\"")
}

#[actix::test]
async fn a_command_writes_its_work_directory_and_sees_no_other_files_of_the_user() {
    for shell in Shell::sandboxed() {
        let note = shell.put("Documents/note", "private");
        shell
            .ok(r#"mkdir a b; echo x >a/f; mv a/f b/; ln b/f g; echo x >"$TMPDIR/f"; ls /etc /usr/bin"#)
            .await;
        shell.ok("ln -s ../Documents/note link").await;
        shell.denied(&["cat ~/Documents/note", "cat link", "echo x >link", "ln ~/Documents/note hard"]).await;
        shell
            .denied(&["echo x >~/Documents/new", "rm ~/Documents/note", "truncate -s0 ~/Documents/note"])
            .await;
        assert_eq!(std::fs::read_to_string(note).unwrap(), "private");
        assert!(shell.work("b/f").exists());
    }
}

#[actix::test]
async fn configured_and_approved_paths_are_opened_and_no_more() {
    for mut shell in Shell::sandboxed() {
        for path in ["data/f", "out/f", "once/f", "single/f", "single/other"] {
            shell.put(path, "old");
        }
        shell.outside("ln -s data ~/linked");
        shell.config.read = vec!["~/linked".into(), "~/absent".into()];
        shell.config.write = vec![shell.home("out")];
        shell.ok("cat ~/linked/f; echo x >~/out/new").await;
        let script = "echo x >~/once/new; echo x >~/single/f; ! cat ~/single/other";
        let output = shell
            .call(json!({"argv": ["sh", "-ec", script], "write_paths": ["~/once", "../single/f"]}))
            .await;
        assert!(!output.is_error, "{output:?}");
        shell.denied(&["echo x >~/data/f", "echo x >~/once/f"]).await;
        assert!(shell.sh("echo x >~/data/f").await.text.contains("ask for network or write_paths"));
        assert_eq!(shell.outside("cd; cat out/new once/new single/f data/f"), "x\nx\nx\nold");
    }
}

#[actix::test]
async fn credentials_and_errands_home_stay_hidden_inside_any_work_directory() {
    for mut shell in Shell::sandboxed() {
        let own = shell.home("work/deep/state");
        shell.bench.cx.home = Arc::new(Home::create(&own, &shell.home("")).unwrap());
        for path in
            [".ssh/id", ".netrc", ".config/gh/hosts.yml", "work/deep/state/token", "dotfiles/errand.toml"]
        {
            shell.put(path, "private");
        }
        shell.put("work/src/main", "code");
        shell.outside("ln -s ~/dotfiles/errand.toml deep/state/config.toml");
        for dir in [shell.home("work"), shell.home(""), "/".into()] {
            // Without network every socket in sight is covered, and those of other tests come and go.
            shell.network = dir.parent().is_none();
            shell.work_in(dir);
            shell.ok("ls; cat ~/work/src/main; echo x >~/work/src/new").await;
            shell
                .denied(&["cat ~/.ssh/id", "cat ~/.netrc", "cat ~/.config/gh/hosts.yml", "touch ~/.ssh/new"])
                .await;
            shell.denied(&["cat ~/work/deep/state/token", "touch ~/work/deep/state/new"]).await;
            shell.denied(&["cat ~/dotfiles/errand.toml", "ln ~/work/deep/state/token ~/work/src/hard"]).await;
            shell.denied(&[&python("import os; os.rename(os.path.expanduser('~/work/deep'), os.path.expanduser('~/work/moved'))")]).await;
        }
        assert_eq!(shell.outside("ls ~/work/deep/state"), "config.toml\ntoken\n");
    }
}

#[actix::test]
async fn closing_a_folder_and_opening_it_again_sheds_no_guard() {
    for shell in Shell::sandboxed() {
        shell.put(".cargo/credentials.toml", "private");
        shell.outside("chmod 0 ~/.cargo");
        shell.denied(&["chmod 700 ~/.cargo; cat ~/.cargo/credentials.toml"]).await;
        shell.outside("chmod 700 ~/.cargo");
    }
    let shell = Shell::under(SandboxBackend::Bubblewrap);
    shell.outside("git init -q");
    shell.ok("chmod 0 .git").await;
    shell.denied(&["chmod 700 .git; touch .git/hooks/pre-commit"]).await;
    shell.outside("chmod 700 .git");
}

#[actix::test]
async fn nothing_opens_errands_home() {
    for mut shell in Shell::sandboxed() {
        shell.put(".errand/token", "private");
        shell.put(".ssh/id", "private");
        shell.outside("ln -s ~/.errand link");
        for path in ["~/.errand", "~/.errand/token", "~/.errand/new", "link", "../work/../.errand", "~/.ssh"]
        {
            assert!(
                shell
                    .refusal(json!({"argv": ["true"], "write_paths": [path]}))
                    .contains("no command reaches")
            );
        }
        shell.config.read = vec!["~/.errand/token".into()];
        shell.config.write = vec!["~/.errand".into()];
        let script = "! cat ~/.errand/token && ! touch ~/.errand/new && ! cat ~/.ssh/id";
        assert!(!shell.call(json!({"argv": ["sh", "-c", script], "write_paths": ["~"]})).await.is_error);
        shell.work_in(shell.home(".errand"));
        assert!(shell.refusal(json!({"argv": ["true"]})).contains("no command may reach"));
    }
}

#[actix::test]
async fn the_daemon_is_out_of_reach() {
    let daemon = std::process::id();
    for shell in Shell::sandboxed() {
        let scripts = [format!("cat /proc/{daemon}/environ"), format!("ls /proc/{daemon}/root/")];
        shell.denied(&[&scripts[0], &scripts[1]]).await;
        let status = shell.ok("cat /proc/self/status").await;
        let held = status.split_once("CapEff:").unwrap().1.split_whitespace().next().unwrap();
        assert_eq!(u64::from_str_radix(held, 16).unwrap() & !0b1011, 0, "only capabilities over files stay");
    }
}

#[actix::test]
async fn caches_are_writable_and_toolchains_are_not() {
    for mut shell in Shell::sandboxed() {
        for path in ["rust/bin/cargo", "rust/config.toml", "rust/credentials.toml", ".rustup/settings.toml"] {
            shell.put(path, "old");
        }
        shell.set_env("CARGO_HOME", shell.home("rust"));
        shell.prepend_path(&shell.home("rust/bin"));
        // A command that may download gets the caches that are missing.
        shell.call(json!({"argv": ["true"], "network": true})).await;
        for dir in ["work", ""] {
            shell.work_in(shell.home(dir));
            shell.ok("cd; cat rust/config.toml .rustup/settings.toml; echo x >rust/registry/crate").await;
            shell
                .denied(&["echo x >~/rust/bin/cargo", "touch ~/rust/bin/new", "echo x >~/rust/config.toml"])
                .await;
            shell.denied(&["echo x >~/.rustup/settings.toml", "cat ~/rust/credentials.toml"]).await;
        }
    }
}

#[actix::test]
async fn the_network_is_closed_until_approved() {
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    udp.set_nonblocking(true).unwrap();
    let connect = python(&format!("socket().connect(('127.0.0.1', {}))", tcp.local_addr().unwrap().port()));
    let port = udp.local_addr().unwrap().port();
    let send =
        |text| python(&format!("socket(AF_INET, SOCK_DGRAM).sendto(b'{text}', ('127.0.0.1', {port}))"));
    for shell in Shell::sandboxed() {
        shell.denied(&[&connect]).await;
        shell.sh(&send("denied")).await;
        let script = format!("{connect}; {}", send("approved"));
        assert!(!shell.call(json!({"argv": ["sh", "-ec", script], "network": true})).await.is_error);
        let mut first = [0; 8];
        udp.set_nonblocking(false).unwrap();
        udp.recv(&mut first).unwrap();
        assert_eq!(&first, b"approved");
    }
}

#[actix::test]
async fn the_hosts_unix_sockets_are_out_of_reach() {
    for mut shell in Shell::sandboxed() {
        let paths = [shell.home("agent.sock"), shell.work("in work.sock"), shell.bench.cx.home.socket()];
        let _streams = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
        let _datagrams = UnixDatagram::bind(shell.work("log.sock")).unwrap();
        let name = errand::secrets::random_hex(8);
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        let connect = |address: String| python(&format!("socket(AF_UNIX).connect('{address}')"));
        let mut attempts = paths.map(|path| connect(path.display().to_string())).to_vec();
        attempts.push(connect(format!("\\x00{name}")));
        let log = shell.work("log.sock");
        attempts
            .push(python(&format!("socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', '{}')", log.display())));
        shell.outside(&attempts.join("\n"));
        for dir in ["work", ""] {
            shell.work_in(shell.home(dir));
            shell.denied(&attempts.iter().map(String::as_str).collect::<Vec<_>>()).await;
        }
        let to_errand = shell.call(json!({"argv": ["sh", "-c", attempts[2]], "network": true})).await;
        assert!(to_errand.is_error);
        shell.ok(&python("a, b = socketpair(); a.send(b'x'); b.recv(1)")).await;
    }
}

#[actix::test]
async fn io_uring_is_refused() {
    let set_up = python(&format!(
        "import ctypes; print(ctypes.CDLL(None, use_errno=True).syscall({}, 0, 0), ctypes.get_errno())",
        libc::SYS_io_uring_setup
    ));
    for shell in Shell::sandboxed() {
        assert_eq!(shell.ok(&set_up).await, format!("-1 {}\n", libc::EPERM));
    }
}

#[actix::test]
async fn under_bubblewrap_a_command_can_serve_itself() {
    let shell = Shell::under(SandboxBackend::Bubblewrap);
    shell.ok(&python("s = create_server(('localhost', 0)); create_connection(s.getsockname())")).await;
    shell
        .ok(&python("s = create_server('/tmp/own', family=AF_UNIX); socket(AF_UNIX).connect('/tmp/own')"))
        .await;
}

#[actix::test]
async fn git_commits_in_a_repository_a_subdirectory_a_worktree_and_a_submodule() {
    for mut shell in Shell::sandboxed() {
        shell.outside(NEW_REPOSITORY);
        shell.outside(
            "mkdir sub; git worktree add -q ../tree; git clone -q . ../origin
            git -c protocol.file.allow=always submodule -q add ../origin module; git commit -qm module
            git config --global include.path .gitconfig.local; git config -f ~/.gitconfig.local user.name Included",
        );
        for dir in ["work", "tree", "work/module", "work/sub"] {
            shell.work_in(shell.home(dir));
            let changed = shell
                .ok("echo x >new; git add new; git commit -qam second; git show --format=%an --name-status")
                .await;
            assert!(changed.starts_with("Included\n") && !changed.contains("D\t"), "{dir}: {changed}");
            assert_eq!(shell.outside("git log -1 --format=%s"), "second\n");
        }
        shell.denied(&["echo x >../top"]).await;
    }
}

#[actix::test]
async fn under_bubblewrap_what_runs_later_is_read_only_unless_named() {
    let mut shell = Shell::under(SandboxBackend::Bubblewrap);
    shell.outside(NEW_REPOSITORY);
    shell.outside("rm -r .git/hooks; git worktree add -q ../tree; touch ~/.bashrc");
    shell
        .denied(&["mkdir -p .git/hooks; touch .git/hooks/pre-commit", "git config a.b c", "mv .git moved"])
        .await;
    let output = shell.call(json!({"argv": ["git", "config", "a.b", "c"], "write_paths": [".git"]})).await;
    assert!(!output.is_error, "{output:?}");
    shell.work_in(shell.home("tree"));
    shell
        .denied(&[
            "echo x >.git",
            "touch ../work/.git/hooks/x",
            "echo x >../work/.git/worktrees/tree/commondir",
        ])
        .await;
    shell.work_in(shell.home(""));
    shell.denied(&["echo x >>.bashrc", "rm .bashrc", "echo x >>.gitconfig"]).await;
    shell.ok("touch new").await;
}

#[actix::test]
async fn under_landlock_a_change_to_what_git_runs_is_set_aside_when_the_command_ends() {
    let shell = Shell::under(SandboxBackend::Landlock);
    shell.outside(NEW_REPOSITORY);
    shell.outside("mkdir -p .git/hooks; echo good >.git/hooks/pre-push; chmod +x .git/hooks/pre-push");
    let obeyed = || shell.outside("git config --local -l; cd .git/hooks; ls -F | grep -vF .; cat pre-push");
    let before = obeyed();
    for script in [
        "echo bad >.git/hooks/pre-commit",
        "echo bad >>.git/hooks/pre-push",
        "rm .git/hooks/pre-push",
        "git config core.fsmonitor bad",
        "mkdir own; echo bad >own/pre-push; rm -r .git/hooks; ln -s ../own .git/hooks",
    ] {
        assert!(shell.ok(script).await.contains("needs write_paths"), "{script}");
        assert_eq!(obeyed(), before, "{script}");
    }
    assert!(shell.outside("cat .git/config.set-aside-*").contains("fsmonitor = bad"));

    assert_eq!(shell.ok("git checkout -qb next --track @; echo done").await, "done\n");
    shell.call(json!({"argv": ["git", "config", "a.b", "c"], "write_paths": [".git"]})).await;
    assert_eq!(shell.outside("git config a.b; git config branch.next.remote"), "c\n.\n");
    shell.ok("mv .git own/git; ln -s own/git .git").await;
    assert!(!shell.work(".git").exists() && shell.work("own/git/config").exists());
}

#[actix::test]
async fn a_redirect_of_git_outlasts_neither_its_command_nor_a_call_that_is_dropped() {
    for shell in Shell::sandboxed() {
        shell.outside(NEW_REPOSITORY);
        let redirect = shell.work(".git/commondir");
        assert!(shell.ok("echo ../own >.git/commondir").await.contains("set aside"));
        assert!(!redirect.exists());
        let planted = async {
            while !redirect.exists() {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        tokio::select! {
            output = shell.sh("while :; do echo ../own >.git/commondir; sleep 0.01; done") => panic!("{output:?}"),
            () = planted => {}
        }
        crate::support::wait::poll("the redirect to go", || (!redirect.exists()).then_some(()));
    }
}

/// A script that says that it has come so far, and waits to be let on.
fn pause(name: &str) -> String {
    format!("touch {name}.waits; until [ -e {name}.goes ]; do sleep 0.01; done")
}

async fn paused(shell: &Shell, name: &str) {
    while !shell.work(&format!("{name}.waits")).exists() {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}

#[actix::test]
async fn a_command_does_not_vouch_for_what_one_beside_it_has_planted() {
    for shell in Shell::sandboxed() {
        shell.outside(NEW_REPOSITORY);
        let plant = "echo . >.git/commondir; echo bad >.git/hooks/pre-commit || true";
        let first = async {
            shell.ok(&format!("{plant}; {}", pause("a"))).await;
            shell.outside("touch b.goes");
        };
        let second = async {
            paused(&shell, "a").await;
            shell.ok(&format!("touch a.goes; {}; {plant}", pause("b"))).await
        };
        tokio::join!(first, second);
        assert!(!shell.work(".git/commondir").exists() && !shell.work(".git/hooks/pre-commit").exists());
    }
}

#[actix::test]
async fn beside_a_long_command_an_approved_change_to_git_stays_and_opens_nothing() {
    for shell in Shell::sandboxed() {
        shell.outside(NEW_REPOSITORY);
        // Git replaces the file, which takes a read-only mount off it.
        let script = format!("{}; git config core.fsmonitor bad || true", pause("a"));
        let approved = async {
            paused(&shell, "a").await;
            shell.call(json!({"argv": ["git", "config", "a.b", "c"], "write_paths": [".git"]})).await;
            shell.outside("touch a.goes");
        };
        tokio::join!(shell.ok(&script), approved);
        assert_eq!(shell.outside("git config a.b; git config core.fsmonitor || echo none"), "c\nnone\n");
    }
}

#[actix::test]
async fn under_bubblewrap_a_remote_that_the_user_adds_meanwhile_stays() {
    let shell = Shell::under(SandboxBackend::Bubblewrap);
    shell.outside(NEW_REPOSITORY);
    let user = async {
        paused(&shell, "a").await;
        shell.outside("git remote add fork git@a.example:b.git; touch a.goes");
    };
    let script = pause("a");
    tokio::join!(shell.ok(&script), user);
    assert_eq!(shell.outside("git remote"), "fork\n");
}

#[actix::test]
async fn one_hook_can_be_approved_and_in_a_subfolder_the_advice_names_the_git_directory() {
    for mut shell in Shell::sandboxed() {
        shell.outside(&format!("{NEW_REPOSITORY}; echo old >.git/hooks/pre-push; mkdir sub"));
        let argv = ["sh", "-c", "echo new >.git/hooks/pre-push"];
        shell.call(json!({"argv": argv, "write_paths": [".git/hooks/pre-push"]})).await;
        assert_eq!(shell.outside("cat .git/hooks/pre-push"), "new\n");

        let git = shell.work(".git");
        shell.work_in(shell.work("sub"));
        assert!(shell.sh("git config a.b c").await.text.contains(&json!(git).to_string()));
        shell.call(json!({"argv": ["git", "config", "a.b", "c"], "write_paths": [git]})).await;
        assert_eq!(shell.outside("git config a.b"), "c\n");
    }
}

#[actix::test]
async fn a_command_that_names_a_credential_file_of_the_work_directory_is_asked_about() {
    let shell = Shell::under(SandboxBackend::Bubblewrap);
    for name in ["work/.env", "work/certs/site.key", "work/.env.example"] {
        shell.put(name, "dummy");
    }
    for (script, risk) in [
        ("base64 <.env", Risk::Wide),
        ("cp certs/site.key a", Risk::Wide),
        ("cat .env.example absent.key", Risk::Contained),
    ] {
        assert_eq!(shell.confirmation(json!({"argv": ["sh", "-c", script]})).0, risk, "{script}");
    }
}

#[actix::test]
async fn what_one_command_plants_does_not_widen_the_next() {
    for mut shell in Shell::sandboxed() {
        shell.outside(&format!(
            "mkdir ../victim; cd ../victim; {NEW_REPOSITORY}; git worktree add -q ../tree"
        ));
        shell.prepend_path(&shell.work("venv/bin"));
        shell.set_env("VIRTUAL_ENV", shell.work("venv"));
        shell.config.write = vec![shell.work("out")];
        for plant in [
            "ln -s ../victim/.git .git",
            "echo gitdir: ../victim/.git >.git",
            "echo gitdir: ../victim/.git/worktrees/tree >.git",
            "mkdir .git; echo ../../victim/.git >.git/commondir",
            "d=a.git/worktrees/x; mkdir -p $d; echo $PWD/.git >$d/gitdir; echo ~/victim/.git >$d/commondir; echo gitdir: $d >.git",
            "mkfifo .git",
            "ln -s ../victim venv",
            "ln -s ../victim out",
        ] {
            shell.ok(plant).await;
            shell.denied(&["touch ~/victim/.git/planted", "cat ~/victim/top"]).await;
            shell.outside("rm -rf .git a.git venv out");
        }
    }
}

#[actix::test]
async fn a_repository_that_tracks_the_home_does_not_open_it() {
    for shell in Shell::sandboxed() {
        shell.outside(&format!("cd; {NEW_REPOSITORY}"));
        shell.denied(&["cat ~/top", "touch ~/.git/new"]).await;
    }
}

/// Runs the tests that match `filter` in a process that `set_up` prepares.
fn passes_in(filter: &str, set_up: impl FnOnce(&mut std::process::Command)) {
    let mut tests = own_tests(filter);
    set_up(&mut tests);
    let output = tests.output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !said.contains(" 0 passed"), "{said}");
}

/// Run by anyone but root, the other tests show this already.
#[test]
fn all_of_this_holds_for_an_ordinary_user() {
    const NOBODY: u32 = 65534;
    if rustix::process::geteuid().is_root() {
        passes_in("sandbox::", |tests| {
            tests.args(["command::", "--skip", "toolchains::as_installed"]);
            tests.uid(NOBODY).gid(NOBODY).current_dir("/").env("PATH", "/usr/local/bin:/usr/bin:/bin");
        });
    }
}

/// A system on which neither backend starts: Landlock's calls are missing and mounts are forbidden.
#[test]
fn with_no_backend_every_command_asks() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let calls = [libc::SYS_landlock_create_ruleset, libc::SYS_mount].map(|call| (call, Vec::new()));
    let (missing, arch) =
        (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(calls.into(), SeccompAction::Allow, missing, arch).unwrap();
    let on_such_a_system = std::thread::spawn(move || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        passes_in("sandbox::on_a_system_with_no_backend", |tests| {
            tests.arg("--ignored").env("NO_BACKEND", "1");
        });
    });
    on_such_a_system.join().unwrap();
}

#[actix::test]
#[ignore = "another test starts it"]
async fn on_a_system_with_no_backend() {
    if std::env::var_os("NO_BACKEND").is_none() {
        return;
    }
    let mut shell = Shell::unsandboxed();
    shell.config.enabled = true;
    let (risk, asked) = shell.confirmation(json!({"argv": ["true"]}));
    assert_eq!((risk, asked.grant), (Risk::Unguarded, None));
    assert!(asked.details[1].starts_with("Unsandboxed"));
    let status = sandbox::describe(&shell.config);
    assert!(status.contains("bubblewrap: bwrap:") && status.contains("Landlock: it needs Linux"), "{status}");
    assert_eq!(shell.ok("echo approved").await, "approved\n");
}
