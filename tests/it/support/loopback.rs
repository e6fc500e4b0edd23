//! A bare HTTP server on loopback, whose responses can stall, trickle or break off.

use super::wait::{Hold, RUNTIME};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Incoming {
    pub method: String,
    pub path: String,
    /// With the names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// A response is a list of these, played in order.
pub enum Step {
    Head(u16, Vec<(String, String)>),
    Chunk(Vec<u8>),
    Wait(Hold),
    /// Ends the body. A response without it is a connection that dropped.
    End,
}

pub fn whole_response(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Vec<Step> {
    let headers = vec![("content-type".into(), content_type.into())];
    vec![Step::Head(status, headers), Step::Chunk(body.into()), Step::End]
}

/// The parameters, in JSON or as a form, and the file of a multipart request.
pub fn decode_form(incoming: &Incoming) -> (Value, Option<(String, Vec<u8>)>) {
    let Some((_, boundary)) = incoming.headers["content-type"].split_once("boundary=") else {
        return (serde_json::from_slice(&incoming.body).unwrap(), None);
    };
    let (mut params, mut upload) = (json!({}), None);
    let bounds: Vec<_> = memchr::memmem::find_iter(&incoming.body, &format!("--{boundary}")).collect();
    for pair in bounds.windows(2) {
        let part = &incoming.body[pair[0]..pair[1] - 2];
        let (head, content) = part.split_at(memchr::memmem::find(part, b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8_lossy(head);
        let quoted = |key: &str| Some(head.split_once(key)?.1.split_once('"')?.0.to_owned());
        match quoted("filename=\"") {
            Some(name) => upload = Some((name, content.to_vec())),
            None => {
                let text = || String::from_utf8_lossy(content).into();
                params[quoted(" name=\"").unwrap()] =
                    serde_json::from_slice(content).unwrap_or_else(|_| text());
            }
        }
    }
    (params, upload)
}

pub struct Loopback {
    /// `http://127.0.0.1:PORT`
    pub url: String,
    /// How many clients have hung up on a response that was being held.
    pub hang_ups: watch::Receiver<usize>,
    accepting: tokio::task::JoinHandle<()>,
}

impl Loopback {
    pub fn start(respond: impl Fn(Incoming) -> Vec<Step> + Send + Sync + 'static) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (count, hang_ups) = watch::channel(0);
        let respond = Arc::new(respond);
        let accepting = RUNTIME.spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let (respond, count) = (respond.clone(), count.clone());
                tokio::spawn(async move {
                    stream.set_nodelay(true)?;
                    let steps = respond(read(&mut stream).await?);
                    play(&mut stream, steps).await.inspect_err(|_| count.send_modify(|count| *count += 1))
                });
            }
        });
        Self { url, hang_ups, accepting }
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn read(stream: &mut TcpStream) -> io::Result<Incoming> {
    let mut buffer = Vec::new();
    while stream.read_buf(&mut buffer).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&buffer).map_err(io::Error::other)? else {
            continue;
        };
        let headers: BTreeMap<String, String> = (head.headers.iter())
            .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into()))
            .collect();
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        if let Some(body) = buffer.get(start..start + length) {
            let (method, path) = (head.method.unwrap().into(), head.path.unwrap().into());
            return Ok(Incoming { method, path, headers, body: body.into() });
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

async fn play(stream: &mut TcpStream, steps: Vec<Step>) -> io::Result<()> {
    for step in steps {
        let bytes = match step {
            Step::Head(status, headers) => {
                let headers: String =
                    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                let framing = "connection: close\r\ntransfer-encoding: chunked\r\n";
                format!("HTTP/1.1 {status} Mock\r\n{framing}{headers}\r\n").into_bytes()
            }
            // An empty chunk would end the body.
            Step::Chunk(bytes) if bytes.is_empty() => continue,
            Step::Chunk(bytes) => [format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat(),
            Step::End => b"0\r\n\r\n".into(),
            Step::Wait(hold) => tokio::select! {
                () = hold.released() => continue,
                _ = stream.read_u8() => return Err(io::ErrorKind::ConnectionAborted.into()),
            },
        };
        // A client may leave as soon as it has what it needs, which is no hang-up.
        if stream.write_all(&bytes).await.is_err() {
            break;
        }
    }
    Ok(())
}
