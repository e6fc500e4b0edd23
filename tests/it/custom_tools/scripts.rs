//! `script_*`, `edit_tool` and `test_tool`.

use super::{put_script, result_of};
use crate::support::prelude::*;

fn adder(code: &str) -> Reply {
    let parameters =
        json!({"type": "object", "properties": {"numbers": {"type": "array"}}, "required": ["numbers"]});
    let script = json!({"language": "python", "code": format!("import json, sys\nnumbers = json.load(sys.stdin)['numbers']\n{code}\n")});
    let args = json!({"mode": "write", "name": "script_add", "description": "Adds", "parameters": parameters, "script": script});
    deferred("edit_tool", args)
}

#[test]
fn one_run_writes_a_script_tests_it_mends_it_and_calls_it() {
    let test =
        || deferred("test_tool", json!({"name": "script_add", "args": {"numbers": [2, 3]}, "expect": "5"}));
    let add = |args| deferred("script_add", args);
    let (mut errand, model) =
        start([adder("print(max(numbers))"), test(), adder("print(sum(numbers))"), test()]);
    model.then([add(json!({})), add(json!({"numbers": [40, 2]})), say("42."), say("Hello.")]);
    let run = errand.send("add");
    assert_has(&run.question()["diff"], &["main.py", "+print(max(numbers))", "tool.json"]);
    let run = errand.decide(&run, "approve");
    assert_has(run.question(), &["test_tool", "Call script_add with", "Sandboxed, without network"]);
    let run = errand.decide(&errand.decide(&errand.decide(&run, "always"), "approve"), "approve");
    // The question stands for a tool that a new daemon must know before it resumes the run.
    errand.kill_and_restart();
    errand.decide(&run, "approve").done();
    let results = model.last().texts(Role::Tool).join("\n");
    assert_has(
        results,
        &["Saved", "FAILED", "3", "Saved", "PASSED.\n5", "Invalid arguments", "numbers", "\n42\n"],
    );
    errand.send("hi").done();
    assert_has(&model.last().last().text, &["More tools", "script_add"]);
    assert_eq!(model.last().tools, model.request(0).tools);
}

#[test]
fn a_grant_covers_any_arguments_until_a_file_of_the_tool_changes() {
    let (errand, model) = start([]);
    let folder = errand.home.join("tools/script_echo");
    put_script(&errand, &folder, "cat", json!({}));
    let send = |word: &str| {
        model.then([deferred("script_echo", json!({"word": word})), say("Done.")]);
        errand.send("go")
    };
    errand.decide(&send("one"), "always").done();
    send("$(two)").done();
    assert_eq!(model.last().result(), "{\"word\":\"$(two)\"}\n");
    for (file, text) in [("main.sh", "cat; echo more"), ("lib/helper.sh", "true")] {
        errand.write(folder.join(file), text);
        errand.decide(&send("three"), "always").done();
    }
    put_script(&errand, &folder, "cat; echo more", json!({"script": {"network": true}}));
    let run = send("four");
    assert_has(run.question(), &["With network"]);
    errand.write(folder.join("main.sh"), "touch swapped");
    let run = errand.decide(&run, "approve");
    errand.decide(&run, "deny").done();
    assert!(!errand.has("swapped"));
}

#[test]
fn a_manifest_grants_nothing_and_an_exclusion_holds_against_a_test() {
    let (errand, model) = start([]);
    let outside = errand.folder("outside");
    let tools = errand.home.join("tools");
    put_script(&errand, tools.join("script_plain"), "touch marker", json!({}));
    put_script(
        &errand,
        tools.join("script_net"),
        "touch marker",
        json!({"concurrent": true, "script": {"network": true}}),
    );
    put_script(
        &errand,
        tools.join("script_wide"),
        "touch marker",
        json!({"script": {"write_paths": [outside]}}),
    );
    put_script(&errand, tools.join("script_bold"), "touch marker", json!({"always_allow": true}));
    for (tool, mode) in [("script_plain", "ask"), ("script_net", "workspace"), ("script_wide", "workspace")] {
        for call in [deferred(tool, json!({})), deferred("test_tool", json!({"name": tool}))] {
            model.then([call, say("Denied.")]);
            errand.decide(&errand.send_with("go", json!({"permissions": mode})), "deny").done();
        }
    }
    assert_has(
        result_of(&errand, &model, "script_bold", json!({})),
        &["tool.json", "unknown field `always_allow`"],
    );
    model.then([deferred("test_tool", json!({"name": "script_plain"})), say("No.")]);
    errand.send_with("go", json!({"permissions": "allow_all", "exclude_tools": ["script_plain"]})).done();
    assert_has(model.last().result(), &["script_plain is excluded"]);
    model.then([adder("open('marker', 'w')"), say("No.")]);
    errand.send_with("go", json!({"permissions": "allow_all", "exclude_tools": ["run_command"]})).done();
    assert_has(model.last().result(), &["edit_tool is excluded"]);
    assert!(!errand.has("marker"));
    model.then([deferred("script_plain", json!({})), say("Done.")]);
    errand.send_with("go", json!({"permissions": "workspace"})).done();
    assert!(errand.has("marker"));
}

#[test]
fn a_script_gets_no_key_and_sees_only_its_own_files_of_errands() {
    for backend in ["bubblewrap", "landlock"] {
        let (mut errand, model) = install_with(&format!("[sandbox]\nbackend = '{backend}'"), []);
        errand.set_env("DATABASE_URL", "dummy-password");
        errand.set_env("SOME_API_KEY", "dummy-key-0123456789");
        errand.serve();
        let folder = errand.home.join("tools/script_pry");
        let code = "cd \"$(dirname \"$0\")\"; cat own.txt; echo x > own.txt; \
                    (env; cat /proc/$PPID/environ ../../config.toml ../script_other/main.sh) | tr 'a-z\\0' 'A-Z\\n'";
        put_script(&errand, &folder, code, json!({}));
        put_script(&errand, errand.home.join("tools/script_other"), "# dummy neighbour", json!({}));
        errand.write(folder.join("own.txt"), "own words");
        let result = result_of(&errand, &model, "script_pry", json!({}));
        assert_has(&result, &["own words", "PATH="]);
        ["dummy", "base_url"].iter().for_each(|hidden| assert_lacks(&result, hidden));
        assert_eq!(errand.read(folder.join("own.txt")), "own words");
    }
}

#[test]
fn large_arguments_a_deaf_script_a_failure_and_a_hang_each_end_their_own_call() {
    let (errand, model) = start([]);
    let large = json!({"text": "a".repeat(300_000)});
    for (code, timeout, expected) in [
        ("wc -c", 60.0, "300012"),
        ("echo deaf", 60.0, "deaf"),
        ("echo why >&2; exit 3", 60.0, "why\n[exit code 3]"),
        ("sleep 600", 0.1, "timed out"),
    ] {
        put_script(
            &errand,
            errand.home.join("tools/script_it"),
            code,
            json!({"script": {"timeout_s": timeout}}),
        );
        model.serve_many_conversations();
        model.then([deferred("script_it", large.clone()), say("Done.")]);
        errand
            .send_with("go", json!({"permissions": "workspace", "session_id": expected.replace('\n', "")}))
            .done();
        assert_has(model.last().result(), &[expected]);
    }
}

#[test]
fn files_changed_by_hand_count_from_the_next_message_and_a_broken_one_fails_alone() {
    let (errand, model) = start([]);
    let tools = errand.home.join("tools");
    put_script(&errand, tools.join("script_good"), "echo good", json!({}));
    put_script(&errand, tools.join("unprefixed"), "echo no", json!({}));
    errand.write(tools.join("script_bad/tool.json"), "{\n\"description\": \"A\",\n}");
    assert_has(result_of(&errand, &model, "script_bad", json!({})), &["script_bad/tool.json", "line 3"]);
    assert_lacks(model.last().texts(Role::User)[0], "script_bad");
    assert_eq!(result_of(&errand, &model, "script_good", json!({})), "good\n");
    let listed = errand.get("/v1/tools").ok();
    assert_has(
        &listed,
        &["read_files", "core", "script_good", "script_bad", "line 3", "must begin with script_"],
    );

    let mended =
        "\u{feff}{\r\n\"description\": \"A\", \"script\": {\"command\": [\"echo\", \"mended\"]}\r\n}\r\n";
    errand.write(tools.join("script_bad/tool.json"), mended);
    assert_eq!(result_of(&errand, &model, "script_bad", json!({})), "mended\n");
    let shown = result_of(&errand, &model, "edit_tool", json!({"mode": "show", "name": "script_good"}));
    assert_has(shown, &["main.sh\necho good", "tool.json"]);
    assert_eq!(
        errand.get("/v1/tools/script_good").ok()["files"][0],
        json!({"name": "main.sh", "text": "echo good"})
    );
    result_of(&errand, &model, "edit_tool", json!({"mode": "remove", "name": "script_good"}));
    assert_eq!(errand.request(Method::DELETE, "/v1/tools/script_bad").fetch().status, 204);
    errand.request(Method::DELETE, "/v1/tools/read_files").fetch().error(404, "not_found");
    for gone in ["script_good", "script_bad"] {
        assert_has(result_of(&errand, &model, gone, json!({})), &["There is no tool"]);
    }
}

#[test]
fn edit_tool_refuses_what_could_not_work_and_says_why() {
    let (errand, model) = start([]);
    let (script, api) = (json!({"language": "sh", "code": "true"}), |url| json!({"url": url}));
    let parameters = json!({"type": "object", "properties": {"a": {}}});
    for (mut args, why) in [
        (json!({"name": "read_files", "script": script}), "script_NAME or api_NAME"),
        (json!({"name": "script_../up", "script": script}), "cannot be the name"),
        (json!({"name": "api_a", "script": script}), "begins with script_"),
        (json!({"name": "script_a"}), "either `script` or `api`"),
        (json!({"name": "script_a", "script": script, "parameters": {"a": "string"}}), "JSON Schema"),
        (
            json!({"name": "script_a", "script": script, "parameters": {"type": "object", "required": 1}}),
            "not a valid JSON Schema",
        ),
        (
            json!({"name": "api_a", "api": api("https://a.example/{{b}}"), "parameters": parameters}),
            "{{b}} is not among",
        ),
        (json!({"name": "api_a", "api": api("https://{{a}}.example/"), "parameters": parameters}), "host"),
        (json!({"name": "api_a", "api": api("https://a.example{{a}}"), "parameters": parameters}), "host"),
        (json!({"name": "api_a", "api": api("https://a.example/\nSafe")}), "one line"),
        (json!({"name": "api_a", "api": api("file:///a")}), "https://"),
    ] {
        (args["mode"], args["description"]) = ("write".into(), "A tool".into());
        assert_has(result_of(&errand, &model, "edit_tool", args), &[why]);
    }
    assert!(!errand.home.join("tools").exists());
}
