//! Which models there are, and what is known of them.

use super::rig::*;
use crate::support::loopback::{Loopback, whole_response};
use crate::support::prelude::{Value, assert_has, assert_lacks, json};
use crate::support::wait::wait_for;
use errand::config::{Config, Tier, presets};
use errand::home::Env;
use errand::protocol::{Amount, QuotaStatus, Usage};
use errand::providers::{self, Catalog};
use std::sync::mpsc;

/// Serves these paths, and reports each request's path and `Authorization` header.
fn server(routes: Value) -> (Loopback, mpsc::Receiver<String>) {
    let (report, requests) = mpsc::channel();
    let server = Loopback::start(move |incoming| {
        let _ = report.send(format!("{} {:?}", incoming.path, incoming.headers.get("authorization")));
        routes
            .get(&incoming.path)
            .map_or_else(|| whole_response(404, "text/plain", "no"), |body| json_response(200, body.clone()))
    });
    (server, requests)
}

fn names(catalog: &Catalog) -> Vec<&str> {
    catalog.models().iter().map(|model| model.name.as_str()).collect()
}

/// Of a million tokens in, 400,000 of them read from the cache and 100,000 written, and 100,000 out.
fn cost(catalog: &Catalog, name: &str) -> Option<f64> {
    let usage = Usage {
        input_tokens: 1_000_000,
        cache_hit_tokens: 400_000,
        cache_write_tokens: 100_000,
        output_tokens: 100_000,
        cost_usd: None,
    };
    catalog.find(&name.into()).unwrap().cost(&usage).map(|dollars| (dollars * 1e6).round() / 1e6)
}

#[test]
fn a_key_alone_gives_each_well_known_service_its_default_models() {
    for preset in presets::ALL {
        assert!(preset.data().models.iter().all(|model| model.name.provider() == preset.name));
        if preset.is_hosted() {
            let key = [(preset.key_variables[0], KEY)];
            let (detected, declared) =
                (discover("", &key), discover(&format!("[providers.{}]", preset.name), &key));
            assert!(!names(&detected).is_empty() && detected.problems().is_empty(), "{}", preset.name);
            assert_eq!(names(&detected), names(&declared));
        }
    }
    let catalog = discover("", &[("GROQ_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", " ")]);
    assert!(catalog.models().iter().map(|model| model.tier).eq([
        Tier::S,
        Tier::A,
        Tier::C,
        Tier::B,
        Tier::C
    ]));
    assert!(catalog.models().iter().all(|model| model.reasoning && model.context_window.is_some()));
}

#[test]
fn a_base_url_alone_gives_its_first_chat_model_and_errand_model_spares_the_question() {
    let listing = json!({"data": [{"id": "text-embedding-3"}, {"id": "org/chatty", "max_model_len": 8192}, {"id": "other"}]});
    let (server, requests) = server(json!({"/v1/models": listing}));
    let url = ("OPENAI_BASE_URL", &*format!("{}/v1/", server.url));
    let catalog = discover("", &[url]);
    assert_eq!(
        (names(&catalog), catalog.models()[0].context_window),
        (vec!["openai/org/chatty"], Some(8192))
    );
    assert_eq!((catalog.models()[0].reasoning, cost(&catalog, "openai/gpt-6-luna")), (false, None));
    discover("", &[url, ("OPENAI_API_KEY", KEY)]);
    for chosen in ["org/other", "openai/org/other"] {
        assert_eq!(names(&discover("", &[url, ("ERRAND_MODEL", chosen)])), ["openai/org/other"]);
    }
    assert!(requests.try_iter().eq(["/v1/models None".into(), format!("/v1/models Some(\"Bearer {KEY}\")")]));
}

#[test]
fn what_keeps_a_provider_out_is_explained() {
    let (empty, _) = server(json!({"/models": {"data": []}}));
    let cases: [(_, &[_], &[_]); 6] = [
        ("[providers.anthropic]", &[], &["`anthropic`", "Export ANTHROPIC_API_KEY"]),
        ("[providers.vllm]\napi_key_env = 'MINE'", &[("MINE", "")], &["Export MINE"]),
        ("", &[("OPENAI_API_KEY", "two\nlines")], &["OPENAI_API_KEY", "line break"]),
        ("", &[("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", "localhost:1")], &["OPENAI_BASE_URL", "http://"]),
        ("", &[("OPENAI_BASE_URL", &empty.url)], &["lists no chat model", "ERRAND_MODEL"]),
        ("", &[("ERRAND_DETECT_URLS", &empty.url)], &["404", "base_url"]),
    ];
    for (config, env, words) in cases {
        let catalog = discover(config, env);
        assert_eq!((names(&catalog), catalog.problems().len()), (vec![], 1), "{catalog:?}");
        assert_has(&catalog.problems()[0], words);
    }
}

#[test]
fn local_servers_are_told_apart_and_tried_only_when_nothing_else_is_known() {
    let model = |name, capabilities: &[&str]| json!({"name": name, "capabilities": capabilities, "details": {"context_length": 262144}});
    let tags = [
        model("vectors", &["embedding"]),
        model("plain", &["completion"]),
        model("qwen:latest", &["completion", "tools", "thinking"]),
    ];
    let (ollama, requests) = server(
        json!({"/v1/models": {"data": [{"id": "vectors", "owned_by": "library"}]}, "/api/tags": {"models": tags}}),
    );
    let (llama, _) = server(
        json!({"/v1/models": {"data": [{"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 4096}}]}}),
    );
    let urls = ("ERRAND_DETECT_URLS", &*format!("{}, {}/v1 {}/", ollama.url, llama.url, llama.url));

    discover("", &[urls, ("XAI_API_KEY", KEY)]);
    discover("[providers.xai]", &[urls]);
    assert!(requests.try_recv().is_err());
    let catalog = discover("", &[urls]);
    assert_eq!(names(&catalog), ["ollama/qwen:latest", "llamacpp/a.gguf", "llamacpp-2/a.gguf"]);
    assert!(catalog.models().iter().map(|model| model.context_window.unwrap()).eq([32768, 4096, 4096]));
    assert!(catalog.find(&"ollama/qwen".into()).unwrap().reasoning);
}

#[test]
fn an_older_ollama_is_asked_about_each_model() {
    let info = json!({"general.architecture": "llama", "llama.context_length": 8192});
    let (ollama, _) = server(
        json!({"/api/tags": {"models": [{"name": "small:latest"}]}, "/api/show": {"model_info": info}}),
    );
    let catalog = discover(&format!("[providers.ollama]\nbase_url = '{}/v1'", ollama.url), &[]);
    assert_eq!(catalog.models()[0].context_window, Some(8192));
}

#[test]
fn configured_models_need_no_request_and_keep_their_order() {
    let (server, requests) = server(json!({}));
    let config = format!(
        "[providers.p]\nbase_url = '{}'\n[providers.groq]\n[[models]]\nname = 'p/z'\ntier = 'pass'\ncontext_window = 9\n\
         [[models]]\nname = 'groq/keyless'\n[[models]]\nname = 'p/a/b'\ncontext_window = 9",
        server.url
    );
    let catalog = wait_for("enrichment", discover(&config, &[("OPENAI_API_KEY", KEY)]).enriched());
    assert_eq!((names(&catalog), catalog.models()[0].tier), (vec!["p/z", "p/a/b"], Tier::Pass));
    assert_eq!(
        ["p/unlisted", "p/", "p", "openai/x"].map(|name| catalog.find(&name.into()).is_some()),
        [true, false, false, false]
    );
    let chosen = discover(&config, &[("ERRAND_MODEL", "z")]);
    assert_eq!(
        (names(&chosen), chosen.models()[0].tier, chosen.models()[0].context_window),
        (vec!["p/z"], Tier::A, Some(9))
    );
    assert!(requests.try_recv().is_err());
}

#[test]
fn the_configuration_wins_over_the_listing_and_that_over_the_table() {
    let entry = |id, prompt| {
        json!({"id": id, "context_length": 5000, "supported_parameters": ["tools", "reasoning"],
        "pricing": {"prompt": prompt, "completion": "0.00001", "input_cache_read": "0.0000001"}})
    };
    let sonnet = "anthropic/claude-sonnet-5.6";
    let (server, _) = server(
        json!({"/api/v1/models": {"data": [entry("own", "0.000001"), entry(sonnet, "0.000001"), entry("auto", "-1")]}}),
    );
    let config = format!(
        "[providers.openrouter]\nbase_url = '{}'\n[[models]]\nname = 'openrouter/{sonnet}'\n\
         [[models]]\nname = 'openrouter/own'\ncontext_window = 7\nreasoning = false\ninput_price = 0\noutput_price = 0",
        server.url
    );
    let (bundled, name) = (discover(&config, &[]), &format!("openrouter/{sonnet}"));
    assert_eq!(
        (bundled.models()[0].context_window, cost(&bundled, name)),
        (Some(1_000_000), Some(1.0 + 0.04 + 0.25 + 1.0))
    );
    let listed = wait_for("enrichment", bundled.enriched());
    assert_eq!((listed.models()[0].context_window, cost(&listed, name)), (Some(5000), Some(1.64)));
    assert_eq!((listed.models()[1].context_window, listed.models()[1].reasoning), (Some(7), false));
    assert_eq!((cost(&listed, "openrouter/own"), cost(&listed, "openrouter/auto")), (Some(0.0), None));
}

#[test]
fn a_long_prompt_costs_its_higher_price() {
    let catalog = discover("", &[("OPENAI_API_KEY", KEY)]);
    assert_eq!(cost(&catalog, "openai/gpt-6.2-sol"), Some(4.08));
}

#[test]
fn anthropic_and_gemini_list_windows_and_reasoning() {
    let thinking = json!({"supported": true, "types": {"adaptive": {"supported": false}}});
    let (server, _) = server(json!({
        "/v1/models?limit=1000": {"data": [{"id": "m", "max_input_tokens": 111, "capabilities": {"thinking": thinking}}]},
        "/v1beta/models?pageSize=1000": {"models": [
            {"name": "models/vectors", "supportedGenerationMethods": ["embedContent"]},
            {"name": "models/gemini-x", "inputTokenLimit": 222, "thinking": true, "supportedGenerationMethods": ["generateContent"]}]},
    }));
    let catalog = discover(
        &format!(
            "[providers.a]\nkind = 'anthropic'\nbase_url = '{0}'\n[providers.g]\nkind = 'gemini'\nbase_url = '{0}'",
            server.url
        ),
        &[],
    );
    assert_eq!(names(&catalog), ["a/m", "g/gemini-x"]);
    assert!(
        catalog
            .models()
            .iter()
            .map(|model| (model.context_window, model.reasoning))
            .eq([(Some(111), true), (Some(222), true)])
    );
}

#[test]
fn quota_is_asked_for_where_it_can_be_and_explained_where_not() {
    let (server, _) = server(json!({
        "/limited/key": {"data": {"limit_remaining": 12.5}},
        "/open/key": {"data": {"limit_remaining": null}},
        "/cn/user/balance": {"balance_infos": [{"currency": "CNY", "total_balance": "110.00"}]},
    }));
    let provider = |(name, preset)| {
        format!("[providers.{name}]\npreset = '{preset}'\nbase_url = '{}/{name}'\n", server.url)
    };
    let providers = [
        ("cn", "deepseek"),
        ("down", "deepseek"),
        ("limited", "openrouter"),
        ("mute", "groq"),
        ("open", "openrouter"),
    ];
    let quotas =
        wait_for("quota", discover(&providers.map(provider).concat(), &[("ERRAND_MODEL", "m")]).quota());
    use QuotaStatus::*;
    assert!(
        quotas.iter().map(|quota| quota.status).eq([Known, Failed, Known, Unavailable, Unavailable]),
        "{quotas:?}"
    );
    assert_eq!(quotas[0].remaining, [Amount { amount: 110.0, currency: "CNY".into() }]);
    assert_has(json!(quotas), &["110.00 CNY", "404", "12.50 USD", "no way to ask", "no limit"]);
}

#[test]
fn only_the_variables_that_discovery_reads_are_named() {
    let env: Env = ["PATH", "ERRAND_MODEL", "GROQ_API_KEY", "MINE", "OPENAI_BASE_URL"]
        .map(|name| (name.into(), "x".into()))
        .into();
    let read = |config| {
        providers::variables(&Config::parse(config, "c".as_ref()).unwrap(), &env)
            .into_keys()
            .collect::<Vec<_>>()
    };
    assert_eq!(read(""), ["ERRAND_MODEL", "GROQ_API_KEY", "OPENAI_BASE_URL"]);
    assert_eq!(read("[providers.'llama.cpp']\napi_key_env = 'MINE'"), ["ERRAND_MODEL", "MINE"]);
}

#[test]
fn a_wrong_provider_or_model_is_an_error_with_its_line() {
    let cases: [(&str, &[&str]); 12] = [
        ("[[models]]\nname = 'grok/m'", &["line 4", "[providers.grok]", "`groq`"]),
        ("[[models]]\nname = 'm'", &["line 4", "a slash"]),
        ("[[models]]\nname = 'groq/m'\n[[models]]\nname = 'groq/m'", &["line 6", "twice"]),
        ("[[models]]\nname = 'groq/m'\ninput_price = -1", &["line 5", "0 or more"]),
        ("[[models]]\nname = 'groq/m'\ncache_read_price = 1", &["line 4", "both"]),
        ("[[models]]\nname = 'groq/m'\ncontext_window = 0", &["line 5", "context_window"]),
        ("[providers.antropic]", &["line 3", "base_url", "`anthropic`"]),
        ("[providers.p]\npreset = 'olama'", &["line 3", "`ollama`"]),
        ("kind = 'gemeni'", &["line 3", "`gemini`"]),
        ("total_timeout_s = 0", &["line 2", "more than 0"]),
        ("errors.quota = [' ']", &["line 3", "found none"]),
        ("api_key_env = 'gsk_pasted0123456789abcdefghij'", &["line 3", "name of the variable"]),
    ];
    for (rest, words) in cases {
        let error =
            Config::parse(&format!("\n[providers.groq]\n{rest}"), "config.toml".as_ref()).unwrap_err();
        assert_has(&error, words);
        assert_lacks(error, "pasted");
    }
}
