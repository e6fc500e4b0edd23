//! Adding, importing, listing and removing servers, by command and by route.

use super::*;
use errand::config::Config;

fn entries(errand: &Errand) -> Value {
    let config: toml::Table = errand.read(errand.home.join("config.toml")).parse().unwrap();
    json!(config.get("mcp"))
}

#[test]
fn a_server_is_added_and_removed_without_a_restart_and_its_secrets_stay_out_of_the_configuration() {
    let (errand, model) = start([]);
    let path = errand.home.join("config.toml");
    let before = format!("# Mine\n{}", errand.read(&path));
    errand.write(&path, &before);
    let mock = Mock::new(&errand, "box", json!({}));
    let add = [
        &["mcp", "add", "box", "-e", "API_KEY=the-servers-key", "-e", "MODE=fast", "--"],
        &mock.command()[..],
    ]
    .concat();
    assert_has(errand.cli(&add).run().exits(0).stdout, &["box: ready, 1 tool"]);
    assert_eq!(
        entries(&errand)["box"]["env"],
        json!({"API_KEY": "{{secret:MCP_BOX_API_KEY}}", "MODE": "fast"})
    );
    assert_has(act(&errand, &model, json!({"do": "env"})), &["API_KEY", errand::secrets::MASK]);
    assert_eq!(errand.files_holding("the-servers-key"), Vec::<PathBuf>::new());
    assert_has(errand.cli(&add).run().exits(1).stderr, &["already", "--replace"]);
    assert_has(errand.cli(&["mcp", "list", "box"]).run().stdout, &["ready", "server.py", "mcp__box__act"]);

    assert_has(errand.cli(&["mcp", "remove", "bax"]).run().exits(1).stderr, &["Did you mean box"]);
    errand.cli(&["mcp", "remove", "box"]).run().exits(0);
    assert_eq!(mock.processes(), [""; 0]);
    assert_eq!(errand.read(&path).trim_end(), before.trim_end());
    assert_eq!(errand.get("/v1/secrets").ok(), json!({"secrets": []}));
    assert_has(act(&errand, &model, json!({})), &["no tool named"]);
}

#[test]
fn a_command_with_a_relative_path_runs_where_it_was_added() {
    let (errand, _model) = start([]);
    errand.write("server.py", std::fs::read(SCRIPT).unwrap());
    Mock::new(&errand, "work", json!({}));
    assert_has(errand.cli(&["mcp", "add", "box", "python3 server.py ."]).run().exits(0).stdout, &["ready"]);
    assert_eq!(
        entries(&errand)["box"],
        json!({"command": ["python3", "server.py", "."], "cwd": errand.work})
    );
}

#[test]
fn routes_list_add_restart_and_remove_servers() {
    let (errand, _model) = start([]);
    let mock = Mock::new(&errand, "box", json!({}));
    let put = |name: &str, body| {
        errand.request(Method::PUT, &format!("/v1/mcp/servers/{name}")).json(&body).fetch()
    };
    assert_has(put("a__b", json!({"command": ["true"]})).error(400, "bad_request"), &["a__b", "cannot name"]);
    assert_has(put("box", json!({})).error(400, "bad_request"), &["`command` or `url`"]);
    let added = put("box", json!({"command": mock.command(), "timeout_s": 5})).ok();
    assert_eq!(added["servers"][0]["tools"], json!(["mcp__box__act"]));
    assert_eq!(errand.get("/v1/mcp/servers").ok(), added);
    assert_eq!(errand.post("/v1/mcp/servers/box/restart", json!({})).ok(), added);
    assert_eq!((mock.events("start").len(), mock.processes().len()), (2, 1));

    assert_eq!(
        put("box", json!({"command": mock.command(), "disabled": true})).ok()["servers"][0]["state"],
        "disabled"
    );
    assert_eq!(mock.processes(), [""; 0]);
    let remove = || errand.request(Method::DELETE, "/v1/mcp/servers/box").fetch();
    assert_eq!(remove().status, 204);
    remove().error(404, "not_found");
    errand.anonymous(Method::GET, "/v1/mcp/servers").fetch().error(401, "unauthorized");
}

#[test]
fn a_wrong_entry_is_an_error_with_its_line() {
    let cases: [(&str, &[&str]); 6] = [
        ("[mcp.a]\ncomand = ['x']", &["line 2", "Did you mean `command`"]),
        ("\n[mcp.'a b']\ncommand = ['x']", &["line 2", "cannot name"]),
        ("[mcp.a]\nurl = 'example.com'", &["line 1", "http://"]),
        ("[mcp.a]\ncommand = ['x']\nheaders = { A = 'b' }", &["go with `url`"]),
        ("[mcp.a]\ncommand = ['x']\ntimeout_s = -1", &["timeout_s"]),
        ("[mcp.a]\ncommand = ['x']\ncwd = 'here'", &["absolute"]),
    ];
    for (text, expected) in cases {
        assert_has(Config::parse(text, "config.toml".as_ref()).unwrap_err(), expected);
    }
}

#[test]
fn import_takes_the_files_of_other_programs_as_they_are_saved() {
    let (mut errand, _model) = start([]);
    errand.set_env("REGION", "north");
    // All are disabled, so none is started or contacted.
    let clean = r#"{"mcpServers": {
        "Brave Search": {"command": "npx", "args": ["-y", "brave", "--port", 80], "disabled": true,
            "env": {"BRAVE_API_KEY": "the-brave-key", "ZONE": "${REGION}-${LEVEL:-1}", "GH_TOKEN": "${env:GH_TOKEN}"}},
        "db": {"command": "uvx db postgres://me:the-db-password@db.invalid/app", "enabled": false, "autoApprove": ["query"]},
        "docs": {"type": "http", "url": "https://docs.invalid/mcp", "headers": {"Authorization": "Bearer the-docs-key"}, "disabled": true}
    }}"#;
    let expected = json!({
        "Brave-Search": {
            "command": ["npx", "-y", "brave", "--port", "80"], "disabled": true,
            "env": {"BRAVE_API_KEY": "{{secret:MCP_BRAVE_SEARCH_BRAVE_API_KEY}}", "ZONE": "north-1", "GH_TOKEN": "{{secret:GH_TOKEN}}"},
        },
        "db": {"command": ["uvx", "db", "postgres://me:{{secret:MCP_DB_PASSWORD}}@db.invalid/app"], "disabled": true},
        "docs": {
            "url": "https://docs.invalid/mcp", "disabled": true,
            "headers": {"Authorization": "Bearer {{secret:MCP_DOCS_AUTHORIZATION}}"},
        },
    });
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        clean.into(),
        format!("\u{feff}// Mine\n{}", clean.replace("true}\n", "true,},\n")).replace('\n', "\r\n").into(),
        utf16,
        clean.replace("mcpServers", "servers").replace("\"args\"", "\"Args\"").into(),
    ];
    for file in files {
        let imported = errand.cli(&["mcp", "import", "-", "--replace"]).piping(file).run().exits(0);
        assert_has(imported.stderr, &["db", "autoApprove"]);
        assert_eq!(entries(&errand), expected);
    }
    for secret in ["the-brave-key", "the-db-password", "the-docs-key"] {
        assert_eq!(errand.files_holding(secret), Vec::<PathBuf>::new());
    }
}

#[test]
fn import_names_what_it_leaves_out_and_takes_the_rest() {
    let (errand, _model) = start([]);
    let mock = Mock::new(&errand, "box", json!({}));
    let servers = json!({"box": {"command": mock.command()}, "old": {"type": "sse", "url": "https://old.invalid/sse"}, "empty": {}, "headless": {"args": ["true"]}});
    errand.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let imported = errand.cli(&["mcp", "import", "mcp.json"]).run().exits(1);
    assert_has(imported.stdout, &["box: ready"]);
    assert_has(&imported.stderr, &["headless was left out", "no `command`"]);
    assert_has(imported.stderr, &["old was left out", "SSE", "empty was left out", "`command` or `url`"]);
    assert_has(
        errand.cli(&["mcp", "import", "mcp.json"]).run().exits(1).stderr,
        &["box was left out", "already"],
    );
    let deep = "[".repeat(100_000);
    for (file, why) in [
        ("{\n\"mcpServers\": {", "line 2"),
        ("{}", "no servers"),
        ("", "not a JSON object"),
        (&deep, "not JSON"),
    ] {
        assert_has(errand.cli(&["mcp", "import", "-"]).piping(file).run().exits(1).stderr, &[why]);
    }
}
