//! The router alone: one reply to just what the client sent.

use super::*;
use crate::routing::vendor::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use errand::engine::model::Stop;

#[test]
fn the_provider_gets_the_clients_request_and_nothing_of_errands() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("reasoning = true")]);
    vendor.replies(Script::saying("[REFUSED] is a word.").thinking("Hm."));
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "a secret plan"}]},
        {"role": "assistant", "content": ""},
        {"role": "developer", "content": "In English."},
    ]);
    let fields = json!({"messages": messages, "temperature": 0.2, "top_k": 5, "seed": null, "n": 1, "user": "me",
        "reasoning_effort": "minimal"});
    let reply = chat(&errand, "p/m", fields).fetch().ok();
    let message = json!({"role": "assistant", "content": "[REFUSED] is a word.", "refusal": null, "reasoning_content": "Hm."});
    assert_eq!((&reply["model"], &reply["choices"][0]["message"]), (&json!("p/m"), &message));
    assert_eq!(reply["usage"]["prompt_tokens_details"]["cached_tokens"], 60);
    let sent = json!({"model": "m", "stream": true, "stream_options": {"include_usage": true},
        "messages": [{"role": "system", "content": "Be brief.\n\nIn English."}, {"role": "user", "content": "a secret plan"}],
        "reasoning_effort": "low", "temperature": 0.2, "top_k": 5});
    assert_eq!(vendor.last(), sent);

    assert_eq!(errand.get("/v1/sessions").ok()["sessions"], json!([]));
    assert_eq!(usage_rows(&errand), [("p/m".into(), 100)]);
    assert!(errand.files_holding("a secret plan").is_empty());
}

#[test]
fn a_clients_tools_make_the_round_trip_in_every_format_without_their_signatures() {
    for (wire, model) in WIRES.into_iter().flat_map(|wire| [(wire, "p/m"), (wire, "errand")]) {
        let vendor = Vendor::speaking("p", wire);
        let errand = serving(&[&vendor.config("reasoning = true\nreasoning_budget = true")]);
        let both = calling("weather", json!({"city": "Oslo"})).calling("weather", r#"{"city":"Rome"}"#);
        vendor.replies(both.thinking("Two cities.")).says("Cold, and unknown.");
        let mut fields = json!({"tools": weather_tool(), "reasoning_effort": "high"});
        let choice = chat(&errand, model, fields.clone()).fetch().ok()["choices"][0].take();
        assert_eq!(
            (&choice["finish_reason"], &choice["message"]["content"]),
            (&json!("tool_calls"), &Value::Null)
        );

        let result = |at: usize, text| json!({"role": "tool", "tool_call_id": choice["message"]["tool_calls"][at]["id"], "content": text});
        fields["messages"] =
            json!([{"role": "user", "content": "hi"}, choice["message"], result(1, ""), result(0, "cold")]);
        let reply = chat(&errand, model, fields).fetch().ok();
        assert_eq!(reply["choices"][0]["message"]["content"], "Cold, and unknown.");
        assert_has(format!("{:?}", vendor.heard()), &["Oslo", "Rome", "cold", "(no output)"]);
        assert_lacks(vendor.last(), "Two cities");
        if wire == Wire::Anthropic {
            // With a budget, Anthropic refuses to think amid calls that have no thinking before them.
            assert_eq!([0, 1].map(|call| vendor.calls()[call]["thinking"].is_object()), [true, false]);
        }
    }
}

#[test]
fn a_stream_has_the_role_first_and_the_usage_last_if_it_is_asked_for() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    let script = || Script::saying("你好😀 there").thinking("Hm, well.").calling("weather", "{}");
    vendor.replies(script()).replies(script());
    let mut fields = json!({"stream": true, "tools": weather_tool()});
    let plain = frames(&chat(&errand, "auto", fields.clone()).fetch());
    assert_eq!(
        [joined(&plain, "content"), joined(&plain, "reasoning_content")],
        ["你好😀 there", "Hm, well."]
    );
    assert_eq!(
        (&plain[0]["choices"][0]["delta"]["role"], joined(&plain, "role")),
        (&json!("assistant"), "assistant".into())
    );
    let [.., call, finish, done] = &plain[..] else { panic!("{plain:?}") };
    assert_eq!(call["choices"][0]["delta"]["tool_calls"][0]["function"]["name"], "weather");
    assert_eq!((&finish["choices"][0]["finish_reason"], done), (&json!("tool_calls"), &json!("[DONE]")));

    fields["stream_options"] = json!({"include_usage": true});
    let counted = frames(&chat(&errand, "auto", fields).fetch());
    let usage = &counted[counted.len() - 2];
    assert_eq!((&usage["choices"], &usage["usage"]["total_tokens"]), (&json!([]), &json!(120)));
}

#[test]
fn the_finish_reason_is_the_models() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    for (stop, reason) in
        [(Stop::End, "stop"), (Stop::OutputLimit, "length"), (Stop::Refusal, "content_filter")]
    {
        vendor.replies(Script { stop, ..Script::saying("") });
        let choice = chat(&errand, "auto", json!({})).fetch().ok()["choices"][0].take();
        assert_eq!((&choice["finish_reason"], &choice["message"]["content"]), (&json!(reason), &json!("")));
    }
}

#[test]
fn an_image_goes_on_under_its_real_type() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let data = BASE64_STANDARD.encode(png.get_ref());
    let image =
        json!({"type": "image_url", "image_url": {"url": format!("data:image/jpg;base64,{data}\r\n")}});
    vendor.says("Black.");
    chat(&errand, "auto", json!({"messages": [{"role": "user", "content": [image]}]})).fetch().ok();
    assert_eq!(vendor.heard(), [Said::Image(data)]);
}

#[test]
fn auto_falls_back_unseen_until_text_has_gone_out_and_then_the_stream_ends_in_an_error() {
    let [one, two] = ["one", "two"].map(Vendor::new);
    let errand = serving(&[&one.config(""), &two.config("")]);
    two.otherwise(|_| answer(Script::saying("Whole.")));
    let broken = |script: Script| stream(script.streamed(Wire::Chat).into_iter().take(2));

    one.then(broken(Script::saying("Half")));
    let reply = chat(&errand, "auto", json!({})).fetch().ok();
    assert_eq!(
        (&reply["model"], &reply["choices"][0]["message"]["content"]),
        (&json!("two/m"), &json!("Whole."))
    );

    one.refuses(503, "Busy")
        .then(broken(Script::saying("").thinking("Hm")))
        .then(broken(Script::saying("Half")));
    let streamed = || frames(&chat(&errand, "auto", json!({"stream": true})).fetch());
    assert_eq!([joined(&streamed(), "content"), joined(&streamed(), "content")], ["Whole.", "Whole."]);
    let cut = streamed();
    assert_eq!(joined(&cut, "content"), "Hal");
    assert_has(&cut.last().unwrap()["error"], &["broke off", "server_error"]);
}

#[test]
fn a_disconnect_cancels_the_call_before_its_first_output_and_after() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config("")]);
    for (count, (streams, at)) in (1..).zip([(false, 3), (true, 0), (true, 3)]) {
        vendor.then(held(answer(Script::saying("Half a reply")), at, &Hold::new()));
        let request = chat(&errand, "auto", json!({"stream": streams}));
        let client = crate::support::wait::RUNTIME.spawn(async { request.send().await?.text().await });
        vendor.wait_for_calls(count);
        client.abort();
        vendor.wait_for_hang_ups(count);
        poll("its usage row", || (usage_rows(&errand).len() == count).then_some(()));
    }
}

#[test]
fn the_models_are_the_agent_the_router_and_each_that_is_configured() {
    let vendor = Vendor::new("p");
    let errand = serving(&[&vendor.config(""), &vendor.model("org/x:7b", "tier = 'pass'")]);
    let listing = errand.get("/v1/models").ok();
    let ids: Vec<_> = listing["data"].as_array().unwrap().iter().map(|model| &model["id"]).collect();
    assert_eq!(ids, ["errand", "auto", "p/m", "p/org/x:7b"]);
    for id in ["p/org/x:7b", "p%2Forg%2Fx%3A7b"] {
        assert_eq!(errand.get(&format!("/v1/models/{id}")).ok(), listing["data"][3]);
    }
    errand.get("/v1/models/gpt-9").error(404, "model_not_found");
}
