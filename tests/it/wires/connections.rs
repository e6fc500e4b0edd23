//! Connections are reused, and go through a proxy only where they should.

use super::replies::Script;
use super::rig::*;
use crate::support::loopback::{Loopback, Step};
use crate::support::prelude::{Errand, Model, assert_has, say};
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::{Arc, mpsc};

/// A server that keeps connections open. It accepts so many, and hangs up on any request past
/// `answers` on one.
fn keeping(wire: Wire, connections: usize, answers: usize) -> Arc<errand::providers::Model> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "[providers.p]\nkind = '{}'\nbase_url = 'http://{}'",
        wire.kind(),
        listener.local_addr().unwrap()
    );
    let body = Script::saying("ok").streamed(wire).concat();
    let response = format!(
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
        body.len()
    );
    let serve = move |connection: std::net::TcpStream| {
        let mut connection = BufReader::new(connection);
        for answered in 0.. {
            let mut head =
                (&mut connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let length = head.find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let Some(length) = length.filter(|_| answered < answers) else { return };
            head.for_each(drop);
            connection.read_exact(&mut vec![0; length]).unwrap();
            connection.get_mut().write_all(response.as_bytes()).unwrap();
        }
    };
    std::thread::spawn(move || {
        for connection in listener.incoming().take(connections) {
            let serve = serve.clone();
            std::thread::spawn(move || serve(connection.unwrap()));
        }
    });
    discover(&config, &[("ERRAND_MODEL", "m")]).models()[0].clone()
}

#[test]
fn calls_in_a_row_share_connections_and_outlast_one_that_went_stale() {
    for wire in WIRES {
        // A call may find the last one's connection not yet back in the pool, so a few more are allowed.
        for (model, calls) in [(keeping(wire, 15, 30), 30), (keeping(wire, 3, 1), 2)] {
            for _ in 0..calls {
                assert_eq!(call(&model, &hello()).0.unwrap().message.text, "ok", "{wire:?}");
            }
        }
    }
}

#[test]
fn a_request_on_a_fresh_connection_is_sent_only_once() {
    let rig = Rig::new(Wire::Chat);
    rig.encode(&hello());
    assert_has(rig.failure(&hello(), Vec::new()), &["broke off"]);
    assert_eq!(rig.seen.lock().unwrap().len(), 2);
}

/// Answers in the server's place, and reports each request line.
fn proxy() -> (Loopback, mpsc::Receiver<String>) {
    let (report, lines) = mpsc::channel();
    let proxy = Loopback::start(move |incoming| {
        report.send(format!("{} {}", incoming.method, incoming.path)).unwrap();
        match incoming.method.as_str() {
            "CONNECT" => vec![Step::Head(502, Vec::new()), Step::End],
            _ => stream(Script::saying("by proxy").streamed(Wire::Chat)),
        }
    });
    (proxy, lines)
}

#[test]
fn the_configured_proxy_carries_plain_requests_and_tunnels_secure_ones() {
    let ((proxy, lines), server) = (proxy(), Model::start([]));
    let through = |url: &str| {
        let config = format!("network.proxy = '{}'\n[providers.p]\nbase_url = '{url}'", proxy.url);
        call(&discover(&config, &[("ERRAND_MODEL", "m")]).models()[0], &hello()).0
    };
    assert_eq!(through(&server.base_url()).unwrap().message.text, "by proxy");
    assert_eq!(lines.try_recv().unwrap(), format!("POST {}/chat/completions", server.base_url()));
    assert_has(
        through(&server.base_url().replace("http:", "https:")).unwrap_err(),
        &["cannot be reached", "proxy"],
    );
    assert_has(lines.try_recv().unwrap(), &["CONNECT 127.0.0.1:"]);
}

#[test]
fn a_server_on_this_machine_bypasses_the_proxy_in_the_environment() {
    let ((proxy, lines), server, mut errand) = (proxy(), Model::start([say("direct")]), Errand::new());
    errand.configure(&server.config("local"));
    ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].iter().for_each(|name| errand.set_env(name, &proxy.url));
    errand.serve();
    assert_eq!(errand.send("Hello").done(), "direct");
    assert!(lines.try_recv().is_err());
}
