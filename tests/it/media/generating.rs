//! `generate_image` and `generate_audio`.

use super::*;

fn draw() -> Reply {
    deferred("generate_image", json!({"prompt": "A red kite", "shape": "landscape", "name": "../kite.jpg"}))
}

fn speak() -> Reply {
    deferred("generate_audio", json!({"text": "Good morning"}))
}

fn file(errand: &Errand, name: &str) -> Vec<u8> {
    std::fs::read(errand.work.join(name)).unwrap()
}

#[test]
fn only_the_tools_that_a_provider_can_serve_are_named() {
    let named = |model: &Model| {
        ["generate_image", "generate_audio", "transcribe_audio"].map(|tool| model.last().count(tool))
    };
    for (preset, config, expected) in [
        ("openai", "", [1, 1, 1]),
        ("openai", "media.speech.enabled = false", [1, 0, 1]),
        ("groq", "", [0, 1, 1]),
        ("deepseek", "", [0, 0, 0]),
    ] {
        let (errand, model, _vendor) = studio(preset, config, [say("Hello.")]);
        errand.send("hi").done();
        assert_eq!(named(&model), expected, "{preset}");
    }
}

#[test]
fn a_model_with_no_provider_is_a_problem_and_no_other_stands_in() {
    let (errand, model, vendor) = studio("openai", "media.image.model = 'flux'", [draw(), say("No.")]);
    assert_has(&errand.status().unwrap()["problems"], &["media.image.model", "flux", "provider/model"]);
    errand.send_trusted("draw").done();
    assert_has(model.last().result(), &["No image model", "[media.image]"]);
    assert_eq!(vendor.calls(), []);
}

#[test]
fn an_image_is_asked_about_billed_and_saved_beside_what_is_there() {
    let (errand, model, vendor) = studio("openai", "", [draw(), say("There.")]);
    errand.write("kite.png", "mine");
    let asking = errand.send_with("draw", json!({"permissions": "workspace"}));
    assert_has(asking.question(), &["vendor/gpt-image-2.6-flare", "A red kite", "Costs about $0.04"]);
    assert_eq!(vendor.calls(), []);
    let run = errand.decide(&asking, "approve");
    run.done();

    assert_eq!((file(&errand, "kite.png"), file(&errand, "kite-2.png")), (b"mine".into(), picture()));
    assert_has(model.last().result(), &["Saved", "/work/kite-2.png"]);
    assert_eq!(vendor.calls()[0].1["size"], "1536x1024");
    assert_eq!(billed(&errand), [("gpt-image-2.6-flare".into(), Some(30_500))]);
    assert_has(errand.get("/v1/sessions/main/messages").text, &[r#""display":{"file":"kite.png"}"#]);
    let fetched = |name| errand.get(&format!("/v1/sessions/main/attachments/{}/{name}", run.id()));
    assert_eq!(fetched("kite.png").headers["content-type"], "image/png");
    fetched("..%2F..%2F..%2F..%2F..%2Ftoken").error(404, "not_found");
}

#[test]
fn speech_comes_from_each_kind_of_server() {
    let own = "[media.speech]\nmodel = 'vendor/kokoro'\nvoice = 'af_bella'";
    for (preset, config, route, voice, cost) in [
        ("openai", "", "chat/completions", "alloy", Some(64_250)),
        ("groq", "", "audio/speech", "autumn", Some(264)),
        ("openai", own, "audio/speech", "af_bella", None),
    ] {
        let (errand, _model, vendor) = studio(preset, config, [speak(), say("There.")]);
        errand.send_trusted("speak").done();
        assert_eq!((file(&errand, "speech.mp3"), costs(&errand)), (MP3.into(), vec![cost]));
        let [(called, body)] = &vendor.calls()[..] else { panic!("not one call") };
        assert_eq!((called.as_str(), body.to_string().contains(voice)), (route, true));
    }
}

#[test]
fn geminis_drafts_are_dropped_and_its_samples_become_a_wav_file() {
    let (errand, _model, _vendor) = studio("gemini", "", [draw(), speak(), say("There.")]);
    errand.send_trusted("both").done();
    assert_eq!(file(&errand, "kite.png"), picture());
    // As sox writes it.
    let header = "524946462c00000057415645666d74201000000001000100803e0000007d0000020010006461746108000000";
    assert_eq!(file(&errand, "speech.wav"), [&hex::decode(header).unwrap(), SAMPLES].concat());
    assert_eq!(costs(&errand), [Some(30_025), Some(6_050)]);
}

#[test]
fn budgets_stop_a_call_before_it_is_made() {
    for (cap, named) in [("daily_usd", "Today's budget"), ("run_usd", "This run's budget")] {
        let (errand, model, vendor) =
            studio("openai", &format!("budget.{cap} = 0.07"), [draw(), draw(), say("One.")]);
        errand.send_trusted("draw two").done();
        assert_has(model.last().results().join("\n"), &[named, cap]);
        assert_eq!(vendor.calls().len(), 1);
    }
}

#[test]
fn a_call_that_a_crash_interrupts_is_billed_by_estimate_and_not_made_again() {
    let (mut errand, model, vendor) = studio("openai", "", [draw(), say("I cannot tell.")]);
    let _held = vendor.hold_next();
    let run = errand.begin_trusted("draw").run_id();
    vendor.await_call();
    errand.kill_and_restart();
    errand.wait(&run).done();
    assert_has(model.last().result(), &["unknown"]);
    assert_eq!((vendor.calls().len(), costs(&errand)), (1, vec![Some(45_015)]));
}

#[test]
fn a_call_that_is_cancelled_is_still_billed() {
    let (errand, _model, vendor) = studio("openai", "", [draw()]);
    let held = vendor.hold_next();
    let run = errand.begin_trusted("draw").run_id();
    vendor.await_call();
    errand.cancel(&run).is("cancelled");
    held.release();
    poll("the cost in place of its estimate", || (costs(&errand) == [Some(30_500)]).then_some(()));
    let sums = "SELECT calls, CAST(round(total(cost_usd) * 1e6) AS INT) FROM usage_totals WHERE model LIKE 'vendor/%'";
    assert_eq!(errand.database().query_row(sums, (), |row| row.try_into()), Ok((1, 30_500)));
}

#[test]
fn only_a_refusal_for_being_busy_is_tried_again_and_no_failure_leaves_a_file() {
    let error = |message| json!({"error": {"message": message}});
    let (errand, model, vendor) = studio("openai", "", []);
    for (status, body, told, cost) in [
        (400, error("Rejected by the safety system"), "safety system", None),
        (504, error("Gateway timeout"), "504", Some(45_015)),
        (200, json!({"data": [{"b64_json": "PGh0bWw+"}]}), "sent no image", Some(45_015)),
        (200, json!({"data": [{"url": "https://example.com/a.png"}]}), "a link", Some(45_015)),
    ] {
        vendor.next(429, error("Rate limit reached"));
        vendor.next(status, body);
        model.then([draw(), say("No.")]);
        errand.send_trusted("draw").done();
        assert_has(model.last().result(), &[told]);
        assert_eq!(costs(&errand).pop(), Some(cost));
    }
    assert_eq!((vendor.calls().len(), std::fs::read_dir(&errand.work).unwrap().count()), (8, 0));
}
