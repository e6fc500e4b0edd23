//! `errand service`, with `manager.py` in place of the service manager.

use super::*;
use std::os::unix::fs::symlink;

const ODD: &str = "odd 100% $HOME <a&b> ü";

/// An installation whose home and program have awkward paths, and whose key is only in the shell.
fn installation(provider: &Loopback) -> Errand {
    let mut errand = Errand::new();
    let bin = errand.folder(ODD);
    symlink(env!("CARGO_BIN_EXE_errand"), bin.join("errand")).unwrap();
    for name in ["systemctl", "launchctl"] {
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/operations/manager.py"), bin.join(name))
            .unwrap();
    }
    errand.home = errand.user.join(format!("{ODD} \"it's\" \\n"));
    errand.set_env("ERRAND_HOME", &errand.home.display().to_string());
    errand.set_env("PATH", &format!("{}:{}", bin.display(), errand.env["PATH"]));
    errand.set_env("OFFICE_KEY", KEY);
    errand.configure(&format!(
        "providers.office = {{ base_url = '{}/v1', api_key_env = 'OFFICE_KEY' }}",
        provider.url
    ));
    errand
}

#[test]
fn a_service_takes_over_from_a_running_daemon_with_the_shells_key() {
    for manager in ["systemd", "launchd"] {
        let provider = keyed_provider();
        let mut errand = installation(&provider);
        let service = |errand: &Errand, args: &[&str]| {
            errand.cli(&[&["service", "--manager", manager], args].concat()).run()
        };
        errand.serve();
        let before = service(&errand, &["status", "--json"]).exits(1).json();
        assert_eq!(
            (&before["installed"], &before["other_daemon_pid"]),
            (&json!(false), &json!(errand.daemon().pid()))
        );

        assert_has(
            service(&errand, &["install"]).exits(0).stdout,
            &["Copied OFFICE_KEY", "runs as a service"],
        );
        assert_eq!(errand.wait_for_exit(), Some(0));
        assert_lacks(service(&errand, &["install"]).exits(0).stdout, "Copied");
        let (after, daemon) =
            (service(&errand, &["status", "--json"]).exits(0).json(), errand.status().unwrap());
        assert_eq!((&after["pid"], &daemon["models"]), (&daemon["pid"], &json!(["office/small"])));
        let unit = after["unit"].as_str().unwrap();
        assert_lacks(errand.read(unit), KEY);

        service(&errand, &["uninstall"]).exits(0);
        assert!(errand.status().is_none() && !errand.has(unit));
        assert_has(service(&errand, &["uninstall"]).exits(0).stdout, &["not installed"]);
    }
}

#[test]
fn systemd_itself_reads_the_unit_as_it_was_meant() {
    let provider = keyed_provider();
    let errand = installation(&provider);
    let unit = errand.write("errand.service", errand.cli(&["service", "print"]).run().exits(0).stdout);
    let verify = |level: &str| {
        let mut command = std::process::Command::new("systemd-analyze");
        let output = command
            .arg("verify")
            .arg(&unit)
            .env("SYSTEMD_LOG_LEVEL", level)
            .output()
            .expect("it needs systemd");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_lacks(verify("info"), "errand.service");
    // At this level it prints what it has read.
    assert_has(verify("debug"), &[&format!("Environment: ERRAND_HOME={}\n", errand.home.display())]);
}

#[test]
fn nothing_is_installed_without_a_manager_or_over_somebody_elses_unit() {
    let provider = keyed_provider();
    let errand = installation(&provider);
    let unit = errand.cli(&["service", "status", "--json"]).run().json()["unit"].as_str().unwrap().to_owned();
    let marker = errand.write("../no-manager", "");
    assert_has(
        errand.cli(&["service", "install"]).run().exits(1).stderr,
        &["connect to bus", "Nothing was installed"],
    );
    assert!(!errand.has(&unit) && stored(&errand, "OFFICE_KEY").is_none());

    std::fs::remove_file(marker).unwrap();
    errand.write(&unit, "[Service]\n");
    for action in ["install", "uninstall"] {
        assert_has(errand.cli(&["service", action]).run().exits(1).stderr, &["left alone"]);
    }
    assert_eq!(errand.read(&unit), "[Service]\n");
}

#[test]
fn a_stored_key_is_replaced_only_on_request_and_doctor_sees_the_difference() {
    let provider = keyed_provider();
    let mut errand = installation(&provider);
    errand.set_env("OFFICE_KEY", "sk-the-earlier-key-0123456789");
    errand.cli(&["service", "install"]).run().exits(0);
    errand.set_env("OFFICE_KEY", KEY);
    assert_has(errand.cli(&["doctor"]).run().stdout, &["service lacks", "OFFICE_KEY", "--replace-keys"]);
    assert_has(errand.cli(&["service", "install"]).run().exits(1).stderr, &["OFFICE_KEY", "--replace-keys"]);
    assert_ne!(stored(&errand, "OFFICE_KEY").unwrap(), KEY);
    errand.cli(&["service", "install", "--replace-keys"]).run().exits(0);
    assert_lacks(errand.cli(&["doctor"]).run().exits(0).stdout, "service lacks");
}

#[test]
fn another_servers_key_and_a_proxys_password_are_not_carried_over_as_they_are() {
    let provider = keyed_provider();
    let (mut errand, url) = (installation(&provider), format!("{}/v1", provider.url));
    errand.write(errand.home.join("config.toml"), "server.listen = '127.0.0.1:0'");
    errand.set_env("OPENAI_BASE_URL", &url);
    errand.set_env("OPENAI_API_KEY", KEY);
    errand.set_env("HTTPS_PROXY", &provider.url.replace("//", "//ada:hunter2@"));
    assert_has(
        errand.cli(&["service", "install"]).run().exits(1).stderr,
        &["errand setup --provider openai"],
    );
    assert!(stored(&errand, "OPENAI_API_KEY").is_none());

    errand
        .cli(&["setup", "--provider", "openai", "--base-url", &url, "--key-env", "OPENAI_API_KEY"])
        .run()
        .exits(0);
    assert_has(errand.cli(&["service", "install"]).run().exits(0).stdout, &["does not get HTTPS_PROXY"]);
    assert_eq!(errand.status().unwrap()["models"], json!(["openai/small"]));
    assert_lacks(errand.cli(&["service", "print"]).run().exits(0).stdout, "hunter2");
}

#[test]
fn a_key_stays_out_of_the_unit_whatever_its_variable_is_called() {
    let provider = keyed_provider();
    let mut errand = installation(&provider);
    let config = errand.home.join("config.toml");
    errand.write(&config, errand.read(&config).replace("OFFICE_KEY", "ERRAND_OFFICE_KEY"));
    errand.set_env("ERRAND_OFFICE_KEY", KEY);
    assert_lacks(errand.cli(&["service", "print"]).run().exits(0).stdout, KEY);
    errand.cli(&["service", "install"]).run().exits(0);
    assert_eq!(stored(&errand, "ERRAND_OFFICE_KEY").as_deref(), Some(KEY));
    assert_eq!(errand.status().unwrap()["models"], json!(["office/small"]));
}

#[test]
fn a_service_that_cannot_start_is_reported() {
    let provider = keyed_provider();
    let mut errand = installation(&provider);
    errand.configure(&format!("server.listen = '{}'", provider.url.trim_start_matches("http://")));
    assert_has(
        errand.cli(&["service", "install"]).run().exits(1).stderr,
        &["has not started", "journalctl", "errand doctor"],
    );
    assert_has(errand.cli(&["service", "status"]).run().exits(1).stdout, &["not running"]);
}
