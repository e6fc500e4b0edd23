//! Behind a real nginx with TLS, configured as the manual says. Needs `nginx` and `openssl`.

use super::*;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

const HOST: &str = "errand.example.com";

struct Nginx(Child);

impl Drop for Nginx {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Starts nginx, and gives a client that trusts only it and finds [`HOST`] at its address.
fn proxy(errand: &Errand, address: SocketAddr) -> (Nginx, reqwest::Client) {
    let folder = errand.folder("nginx");
    let certificate = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout errand.key -out errand.crt -subj /CN={HOST} \
         -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE"
    );
    let made = Command::new("openssl").args(certificate.split(' ')).current_dir(&folder).output().unwrap();
    assert!(made.status.success(), "{made:?}");

    let manual = include_str!("../../../docs/api.md");
    let server = manual.split_once("```nginx").unwrap().1.split_once("```").unwrap().0;
    let server = server.replace("443", &address.to_string()).replace("http://127.0.0.1:17890", &errand.url);
    let scratch =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {} {} }}",
        scratch.concat(),
        server.replace("/etc/ssl/", "")
    );
    let config = errand.write(folder.join("nginx.conf"), config);
    let mut command = Command::new("nginx");
    command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap())).stdout(Stdio::null());
    let nginx = Nginx(
        command.args(["-e", "stderr", "-p"]).arg(&folder).arg("-c").arg(config).spawn().expect("nginx"),
    );
    poll("nginx to listen", || TcpStream::connect(address).ok());

    let trusted = reqwest::Certificate::from_pem(errand.read(folder.join("errand.crt")).as_bytes()).unwrap();
    let client =
        reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).add_root_certificate(trusted);
    (nginx, client.resolve(HOST, address).build().unwrap())
}

#[test]
fn sign_in_streams_and_uploads_work_behind_nginx_with_tls() {
    let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = reserved.local_addr().unwrap();
    let (public, hold) = (format!("https://{HOST}:{}", address.port()), Hold::new());
    let script = [say("One two three.").held_midway(&hold)];
    let (errand, _model) = start_with(&format!("[server]\npublic_url = '{public}'"), script);
    drop(reserved);
    let (_nginx, client) = proxy(&errand, address);
    let from = |origin: &str, method, path: &str| {
        client.request(method, format!("{public}{path}")).header("origin", origin)
    };

    let link = errand.cli(&["web"]).run().exits(0).stdout;
    assert!(link.starts_with(&format!("{public}/#code=")), "{link}");
    let signed_in = from(&public, Method::POST, "/v1/auth/session").json(&code_of(&link)).fetch();
    assert_has(signed_in.headers["set-cookie"].to_str().unwrap(), &["HttpOnly", "Secure"]);
    let browser = Browser::from(&signed_in);
    let request = |method, path: &str| browser.sign(from(&public, method, path));
    from(&public, Method::GET, "/v1/sessions").fetch().error(401, "unauthorized");
    browser
        .sign(from(&format!("https://{HOST}"), Method::POST, "/v1/sessions"))
        .fetch()
        .error(403, "forbidden");

    let session = request(Method::POST, "/v1/sessions").json(&json!({})).fetch().ok()["id"].clone();
    let mut events =
        request(Method::GET, &format!("/v1/sessions/{}/events", session.as_str().unwrap())).stream();
    let file = json!({"name": "zeros.bin", "data": "A".repeat(2 << 20)});
    let message = json!({"content": "hi", "session_id": session, "attachments": [file]});
    request(Method::POST, "/v1/send?wait=0").json(&message).fetch().run().is("running");
    // The rest of the reply is held back, so a proxy that buffered would never pass this on.
    events.until("text_delta");
    hold.release();
    assert_eq!(events.until("run_ended")["text"], "One two three.");
}
