//! Connections are reused, and go through a proxy only where they should.

use super::replies::Script;
use super::rig::*;
use crate::support::loopback::{Loopback, Step};
use crate::support::prelude::{Errand, Model, assert_has, say};
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc;

#[test]
fn calls_in_a_row_share_one_connection() {
    for wire in WIRES {
        // It accepts a single connection.
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let config = format!(
            "[providers.p]\nkind = '{}'\nbase_url = 'http://{}'",
            wire.kind(),
            listener.local_addr().unwrap()
        );
        let body = Script::saying("ok").streamed(wire).concat();
        std::thread::spawn(move || {
            let mut connection = BufReader::new(listener.accept().unwrap().0);
            drop(listener);
            loop {
                let mut head =
                    (&mut connection).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let Some(length) = head.find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                else {
                    return;
                };
                head.for_each(drop);
                connection.read_exact(&mut vec![0; length]).unwrap();
                let response = format!(
                    "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
                    body.len()
                );
                connection.get_mut().write_all(response.as_bytes()).unwrap();
            }
        });
        let model = discover(&config, &[("ERRAND_MODEL", "m")]).models()[0].clone();
        for _ in 0..3 {
            assert_eq!(call(&model, &hello()).0.unwrap().message.text, "ok", "{wire:?}");
        }
    }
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
