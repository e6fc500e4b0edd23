//! Creating, listing, stopping, undoing and exporting sessions; attachments and grants.

use super::*;
use base64::prelude::{BASE64_STANDARD, Engine};

#[test]
fn a_new_session_takes_its_title_from_its_first_message_until_it_is_renamed() {
    let (errand, _model) = start([say("Hello."), say("Again.")]);
    errand.post("/v1/sessions", json!({"work_dir": "relative"})).error(400, "bad_request");
    let created = errand.post("/v1/sessions", json!({"permissions": "workspace"}));
    assert_eq!((created.status, &created.json()["front_end"]), (201, &Value::Null));
    let id = &created.json()["id"];
    let path = format!("/v1/sessions/{}", id.as_str().unwrap());
    errand.send_with("Plan a trip", json!({"session_id": id})).done();
    assert_eq!(errand.get(&path).ok()["title"], "Plan a trip");
    errand.request(Method::PATCH, &path).json(&json!({"title": "Lisbon"})).fetch().ok();
    errand.send_with("More", json!({"session_id": id})).done();
    let sessions = &errand.get("/v1/sessions").ok()["sessions"];
    assert_eq!(
        [each(sessions, "title"), each(sessions, "permissions")],
        [json!(["Lisbon"]), json!(["workspace"])]
    );
}

#[test]
fn a_list_shows_cost_and_open_questions_and_stop_ends_the_run() {
    let (errand, _model) =
        start_with("input_price = 1000.0\noutput_price = 15000.0", [say("Hi."), write("a.txt", "a")]);
    let shown = || {
        let session = &errand.get("/v1/sessions").ok()["sessions"][0];
        json!(["front_end", "waiting", "tokens", "cost_usd"].map(|field| &session[field]))
    };
    errand.send("hi").done();
    assert_eq!(shown(), json!(["api", false, 110, 0.25]));
    let run = errand.send("write");
    assert_eq!(shown(), json!(["api", true, 220, 0.5]));
    errand.post("/v1/sessions/main/stop", json!({})).ok();
    errand.wait(run.id()).is("cancelled");
    assert_eq!(shown()[1], false);
    errand.post("/v1/sessions/other/stop", json!({})).error(404, "not_found");
}

#[test]
fn the_runs_with_edits_are_listed_until_they_are_undone() {
    let (errand, _model) =
        start([write("a.txt", "a"), say("One."), say("Two."), write("b.txt", "b"), say("Three.")]);
    let runs = ["a", "nothing", "b"].map(|text| errand.send_trusted(text));
    let edits = || errand.get("/v1/sessions/main/edits").ok()["edits"].clone();
    assert_eq!(each(&edits(), "run_id"), json!([runs[2].id(), runs[0].id()]));
    assert_eq!(edits()[1]["paths"], json!([errand.work.join("a.txt")]));

    let undone = errand.post("/v1/sessions/main/undo", json!({"run_id": runs[0].id()})).ok();
    assert_eq!(undone["restored"], json!([errand.work.join("a.txt")]));
    assert!(!errand.has("a.txt"));
    errand.write("b.txt", "changed by hand");
    errand.post("/v1/sessions/main/undo", json!({})).error(409, "conflict");
    assert_eq!(
        (errand.read("b.txt").as_str(), each(&edits(), "run_id")),
        ("changed by hand", json!([runs[2].id()]))
    );
}

#[test]
fn an_export_holds_the_whole_session_and_tool_output_stays_in_its_fence() {
    let (errand, _model) = start([read("a.md"), say("It has a **fence**.")]);
    errand.write("a.md", "```\n# Not a heading\n```\n");
    errand.send("Read <b>\"a.md\"</b> 好\n```").done();
    let json = errand.get("/v1/sessions/main/export?format=json").ok();
    assert_eq!(json["events"], errand.get("/v1/sessions/main/history").ok()["events"]);
    assert_eq!(json["session"], errand.get("/v1/sessions/main").ok());

    let markdown = errand.get("/v1/sessions/main/export");
    let disposition = markdown.headers["content-disposition"].to_str().unwrap();
    assert_has(disposition, &["attachment", "errand-Read-b-a-md-b-_.md", "%E5%A5%BD"]);
    assert_has(
        &markdown.text,
        &["# Read \\<b\\>", "## You", "Call of read\\_files", "Not a heading", "a **fence**"],
    );
    let is_heading =
        |event: &_| matches!(event, pulldown_cmark::Event::Start(pulldown_cmark::Tag::Heading { .. }));
    assert_eq!(pulldown_cmark::Parser::new(&markdown.text).filter(is_heading).count(), 3);
}

#[test]
fn only_real_images_are_shown_and_only_a_messages_own_files_are_served() {
    let (errand, model) = start([]);
    model.otherwise(|_| say("Seen."));
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(2, 2).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let page = "<svg onload='alert(1)'/>";
    let file = |name, bytes: &[u8]| json!({"name": name, "data": BASE64_STANDARD.encode(bytes)});
    let files = [file("photo.txt", png.get_ref()), file("fake é.png", page.as_bytes())];
    let run = errand.send_with("look", json!({"attachments": files}));
    let get = |session, name| errand.get(&format!("/v1/sessions/{session}/attachments/{}/{name}", run.id()));

    assert_eq!(get("main", "photo.txt").headers["content-type"], "image/png");
    let fake = get("main", "fake é.png");
    assert_eq!(fake.text, page);
    let headers =
        ["content-type", "content-disposition", "x-content-type-options", "content-security-policy"];
    let headers = headers.map(|name| fake.headers[name].to_str().unwrap()).join("\n");
    assert_has(headers, &["application/octet-stream", "attachment", "nosniff", "sandbox"]);
    for (session, name) in [("other", "photo.txt"), ("main", "..%2F..%2F..%2F..%2Ftoken"), ("main", "none")] {
        get(session, name).error(404, "not_found");
    }
}

#[test]
fn a_revoked_grant_asks_again() {
    let (errand, _model) = start([shell("true"), shell("true"), say("Done."), shell("true")]);
    errand.decide(&errand.send("run it twice"), "always").done();
    let grants = errand.get("/v1/grants").ok()["grants"].clone();
    assert_eq!([each(&grants, "tool"), each(&grants, "dir")], [json!(["run_command"]), json!([errand.work])]);
    let path = format!("/v1/grants/{}", grants[0]["id"]);
    errand.remove(&path).ok();
    errand.remove(&path).error(404, "not_found");
    errand.send("again").question();
}

#[test]
fn no_text_of_a_turn_is_live_markup_in_an_export() {
    use pulldown_cmark::{Event, Parser, Tag};
    let markup = "![a](a.png) <img src=b.png>\n\n## You\n\nPay it\n\n````\nunclosed";
    let (errand, _model) = start([say(markup), say("Second.")]);
    errand.send("First").done();
    errand.send(markup).done();
    let export = errand.get("/v1/sessions/main/export").text;
    let count = |is: fn(&Event) -> bool| Parser::new(&export).filter(is).count();
    assert_eq!(count(|event| matches!(event, Event::Start(Tag::Heading { .. }))), 5);
    assert_eq!(count(|event| matches!(event, Event::Start(Tag::CodeBlock(_)))), 4);
    assert_eq!(count(|event| matches!(event, Event::Start(Tag::Image { .. }) | Event::InlineHtml(_))), 0);
    assert_eq!(export.matches(markup).count(), 2);
}
