//! Which paths are free, which ask, and which are out of reach.

use super::*;

fn read_risk(bench: &Workbench, path: &str) -> Option<Risk> {
    approval(bench, &ReadFiles, json!({"paths": [path]})).map(|(risk, _)| risk)
}

fn write_risk(bench: &Workbench, path: &str) -> Risk {
    approval(bench, &EditFile, json!({"mode": "write", "path": path, "content": "new"})).unwrap().0
}

#[actix::test]
async fn every_way_out_of_the_work_directory_asks() {
    let bench = Workbench::new();
    let outside = bench.write("../outside.txt", "x");
    bench.write("../work-two/file", "x");
    link(&bench, "file-link", "../outside.txt");
    link(&bench, "folder-link", "../work-two");
    link(&bench, "dangling", "../not/yet");
    let ways = [
        "../outside.txt",
        "~/outside.txt",
        outside.to_str().unwrap(),
        "../work-two/file",
        "file-link",
        "folder-link/new",
        "folder-link/../outside.txt",
        "missing/../file-link",
        "missing/../../outside.txt",
        "dangling",
    ];
    for path in ways {
        assert_eq!(
            (read_risk(&bench, path), write_risk(&bench, path)),
            (Some(Risk::Wide), Risk::Wide),
            "{path}"
        );
    }
    for path in ["new/file", "./a", "../work/a", "~/work/a", "folder-link/../work/a", "~tilde"] {
        assert_eq!((read_risk(&bench, path), write_risk(&bench, path)), (None, Risk::Contained), "{path}");
    }
}

#[actix::test]
async fn a_grant_is_bound_to_the_resolved_paths_that_ask() {
    let bench = Workbench::new();
    let grant = |tool: &dyn DynTool, args| approval(&bench, tool, args).unwrap().1.grant.unwrap();
    let one = grant(&ReadFiles, json!({"paths": ["../a"]}));
    assert_eq!(one.scope, format!("read \"{}/a\"", bench.cx.home.user.display()));
    assert_eq!(one, grant(&ReadFiles, json!({"paths": ["free", "~/a", "../a"]})));
    assert_ne!(one, grant(&ReadFiles, json!({"paths": ["../a", "../b"]})));
    assert_ne!(
        grant(&FindFiles, json!({"mode": "list", "dir": ".."})),
        grant(&FindFiles, json!({"mode": "search", "dir": "..", "pattern": "x"}))
    );
}

#[actix::test]
async fn credential_files_ask_even_in_the_work_directory() {
    let mut bench = Workbench::new();
    bench.write("settings", "x");
    bench.write("python/.env/pyvenv.cfg", "x");
    link(&bench, "innocent", ".env");
    link(&bench, ".env.production", "settings");
    for path in [".env", "a/.env.local", ".ENV", "tls.key", "id_ed25519", "innocent", ".env.production"] {
        assert_eq!(
            (read_risk(&bench, path), write_risk(&bench, path)),
            (Some(Risk::Wide), Risk::Wide),
            "{path}"
        );
    }
    for path in [".env.example", ".env.local.sample", "id_ed25519.pub", "env.rs", "python/.env/pyvenv.cfg"] {
        assert_eq!(read_risk(&bench, path), None, "{path}");
    }
    bench.cx.work_dir = bench.cx.home.user.as_path().into();
    link(&bench, ".kube", "work");
    for path in [".ssh/config", ".aws/credentials", ".kube/config"] {
        assert_eq!(read_risk(&bench, path), Some(Risk::Wide), "{path}");
    }
}

#[actix::test]
async fn what_is_executed_later_is_not_a_contained_edit() {
    let bench = Workbench::new();
    bench.write("dotfiles/bashrc", "x");
    link(&bench, "../.bashrc", "work/dotfiles/bashrc");
    link(&bench, "hooks", ".git/hooks");
    for path in [".git/config", "sub/.git/hooks/pre-commit", ".GIT/config", "hooks/x", "dotfiles/bashrc"] {
        assert_eq!(write_risk(&bench, path), Risk::Wide, "{path}");
    }
    assert_eq!(write_risk(&bench, ".gitignore"), Risk::Contained);
}

#[actix::test]
async fn errands_home_is_refused_except_skills_and_own_output() {
    let mut bench = Workbench::new();
    let kept = |session: &str| format!("{}/1.txt", bench.cx.home.outputs(&session.into()).display());
    let (own, others) = (kept("session"), kept("other"));
    for path in [&own, &others, "../.errand/token", "../.errand/skills/a/SKILL.md"] {
        bench.write(path, "private");
    }
    link(&bench, "sneaky", "../.errand/token");
    link(&bench, "../.errand/skills/up", "../token");
    for path in ["~/.errand/token", "~/.ERRAND/token", "sneaky", "~/.errand/skills/up", "~/.errand", &others]
    {
        assert_refused(read(&mut bench, path).await, "Errand's own");
        assert_refused(write(&mut bench, path, "x").await, "Errand's own");
        assert_refused(search(&mut bench, path, "private").await, "Errand's own");
    }
    for path in [&own, "~/.errand/skills/a/SKILL.md"] {
        assert_eq!(read_risk(&bench, path), None);
        assert_eq!(read(&mut bench, path).await.unwrap(), "private");
        assert!(search(&mut bench, path, "private").await.unwrap().contains("1:private"));
        assert_refused(write(&mut bench, path, "x").await, "can only be read");
    }
}

#[cfg(target_os = "linux")]
#[actix::test]
async fn a_processs_environment_memory_and_descriptors_are_refused() {
    let mut bench = Workbench::new();
    for path in ["/proc/self/environ", "/proc/self/mem", "/proc/self/fd/0", "/proc/thread-self/environ"] {
        assert_refused(read(&mut bench, path).await, "no tool reaches");
    }
    let found = search(&mut bench, "/proc/self", "PATH=").await.unwrap();
    assert!(found.starts_with("No matches"), "{found}");
    assert!(read(&mut bench, "/proc/self/status").await.unwrap().starts_with("Name:"));
}

#[actix::test]
async fn a_search_enters_only_the_credentials_that_were_approved() {
    let mut bench = Workbench::new();
    for path in ["../.errand/token", "../.ssh/id_rsa", "../.aws/config", ".env", "server.pem", "plain"] {
        bench.write(path, "needle");
    }
    link(&bench, "key", "../.ssh/id_rsa");
    link(&bench, "keys", "../.ssh");
    assert_eq!(
        search(&mut bench, ".", "needle").await.unwrap(),
        "plain\n1:needle\n[Skipped 2 credential files]"
    );
    assert_eq!(
        search(&mut bench, "~", "needle").await.unwrap(),
        "plain\n1:needle\n[Skipped 2 credential files, 3 protected paths]"
    );
    for dir in [".env", "keys"] {
        assert!(
            approval(&bench, &FindFiles, json!({"mode": "search", "dir": dir, "pattern": "n"})).is_some()
        );
        assert!(search(&mut bench, dir, "needle").await.unwrap().ends_with("\n1:needle\n"));
    }
}

#[actix::test]
async fn a_failing_edit_says_nothing_of_a_guarded_file_before_approval() {
    let mut bench = Workbench::new();
    bench.write(".env", "PASSWORD=swordfish\n");
    let guess = json!({"mode": "patch", "path": ".env", "edits": [{"old": "PASSWORD=swordfist", "new": ""}]});
    let same = json!({"mode": "write", "path": ".env", "content": "PASSWORD=swordfish\n"});
    for args in [guess.clone(), same] {
        assert_eq!(approval(&bench, &EditFile, args).unwrap().0, Risk::Wide);
    }
    assert_refused(call(&mut bench, &EditFile, guess).await, "PASSWORD=swordfish");
}

#[actix::test]
async fn pipes_sockets_and_loops_fail_at_once() {
    let mut bench = Workbench::new();
    bench.write("odd/file", "needle");
    bench.write("plain", "needle");
    let made = std::process::Command::new("mkfifo")
        .args(["pipe", "odd/.gitignore"])
        .current_dir(&bench.cx.work_dir)
        .status();
    assert!(made.unwrap().success());
    let _socket = std::os::unix::net::UnixListener::bind(bench.cx.work_dir.join("socket")).unwrap();
    link(&bench, "loop", "loop");
    for (path, why) in [("pipe", "regular file"), ("socket", "regular file"), ("loop", "loop")] {
        assert_refused(read(&mut bench, path).await, why);
        assert_refused(write(&mut bench, path, "x").await, why);
        assert_refused(search(&mut bench, path, "x").await, why);
    }
    for (dir, found) in
        [(".", "plain\n1:needle\n[Skipped 1 folder"), ("odd", "odd/file\n1:needle\n[Skipped all")]
    {
        assert!(search(&mut bench, dir, "needle").await.unwrap().starts_with(found));
    }
}

#[actix::test]
async fn a_path_swapped_for_a_link_after_the_gate_is_neither_read_nor_changed() {
    let mut bench = Workbench::new();
    let outside = bench.write("../outside/note.txt", "private");
    let folder = bench
        .write("folder/note.txt", "public")
        .with_file_name("")
        .components()
        .collect::<std::path::PathBuf>();
    let calls: [(&dyn DynTool, _); 3] = [
        (&ReadFiles, json!({"paths": ["folder/note.txt"]})),
        (&FindFiles, json!({"mode": "search", "dir": "folder", "pattern": "p"})),
        (&EditFile, json!({"mode": "write", "path": "folder/note.txt", "content": "changed"})),
    ];
    let plans = calls.each_ref().map(|(tool, args)| bench.plan(*tool, args.clone()).unwrap());
    std::fs::remove_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink(outside.parent().unwrap(), &folder).unwrap();
    for ((tool, args), plan) in calls.into_iter().zip(plans) {
        bench.cx.cleared = Some(plan.need.into());
        assert!(
            call(&mut bench, tool, args).await.unwrap_err().contains("changed after the call was checked")
        );
    }
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "private");
}
