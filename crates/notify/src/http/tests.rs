//! Against servers on 127.0.0.1. Names under `.invalid` only ever reach a proxy.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::*;

/// Serves one connection. Gives its port, and the thread that returns what `play` does.
fn serve<T: Send + 'static>(
    play: impl FnOnce(TcpStream) -> T + Send + 'static,
) -> (u16, thread::JoinHandle<T>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (
        listener.local_addr().unwrap().port(),
        thread::spawn(move || play(listener.accept().unwrap().0)),
    )
}

/// Reads a request that `post` made, answers with `status`, and returns the request's head.
fn answer(stream: impl Read + Write, status: u16) -> std::io::Result<String> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    stream.read_exact(&mut [0; "{}".len()])?;
    write!(
        stream.get_mut(),
        "HTTP/1.1 {status} \r\nContent-Length: 0\r\n\r\n"
    )?;
    stream.get_mut().flush().map(|()| head)
}

fn post(address: &str, variables: &[(&str, &str)]) -> Result<u16, String> {
    let request = Request::json(&Address::parse(address).unwrap(), &serde_json::json!({}));
    Ok(request
        .post(&variables.iter().copied().collect(), Duration::from_mins(1))?
        .status)
}

/// Plays SOCKS 5 up to its `reply`, and returns the host that was asked for.
fn socks(stream: &mut TcpStream, reply: u8) -> String {
    let mut read = |count: usize, then: &[u8]| {
        let mut bytes = vec![0; count];
        stream
            .read_exact(&mut bytes)
            .and_then(|()| stream.write_all(then))
            .unwrap();
        bytes
    };
    assert_eq!(read(3, &[5, 0]), [5, 1, 0]);
    let length = usize::from(read(5, &[])[4]);
    let host_and_port = read(length + 2, &[5, reply, 0, 1, 0, 0, 0, 0, 0, 0]);
    String::from_utf8_lossy(&host_and_port[..length]).into_owned()
}

#[test]
fn a_socks_proxy_carries_the_request_or_is_named_in_the_error() {
    let (port, proxy) = serve(|mut stream| (socks(&mut stream, 0), answer(stream, 204).unwrap()));
    assert_eq!(
        post(
            "http://a.invalid/x",
            &[("ALL_PROXY", &format!("socks5h://127.0.0.1:{port}"))]
        ),
        Ok(204)
    );
    let (host, head) = proxy.join().unwrap();
    assert!(
        host == "a.invalid" && head.starts_with("POST /x "),
        "{host} {head}"
    );

    let (port, _) = serve(|mut stream| socks(&mut stream, 2));
    let refused = post(
        "http://a.invalid/x",
        &[("all_proxy", &format!("socks5h://127.0.0.1:{port}"))],
    );
    let expected =
        "through the proxy in all_proxy, it cannot be reached (connection not allowed by ruleset)";
    assert_eq!(refused.unwrap_err(), expected);
}

#[test]
fn plain_http_is_forwarded_by_a_proxy_and_not_tunnelled() {
    let through = |status| {
        let (port, proxy) = serve(move |stream| answer(stream, status).unwrap());
        let posted = post(
            "http://a.invalid/x",
            &[("HTTP_PROXY", &format!("http://u:p@127.0.0.1:{port}"))],
        );
        (posted, proxy.join().unwrap())
    };
    let (posted, head) = through(200);
    assert_eq!(posted, Ok(200));
    assert!(
        head.starts_with("POST http://a.invalid/x ") && head.contains("Basic dTpw"),
        "{head}"
    );
    assert!(
        through(407)
            .0
            .unwrap_err()
            .contains("HTTP_PROXY asks for a login")
    );
}

/// Makes `ca.pem`, a certificate for 127.0.0.1 that signs itself, and `key`.
fn make_certificate(dir: &Path) {
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca.pem \
                     -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    #[expect(clippy::disallowed_methods, reason = "it only makes a fixture")]
    let made = Command::new("openssl")
        .args(arguments.split(' '))
        .current_dir(dir)
        .output();
    let made = made.expect("this test needs openssl");
    assert!(
        made.status.success(),
        "{}",
        String::from_utf8_lossy(&made.stderr)
    );
}

#[allow(deprecated, reason = "it is the provider that requests use")]
fn serve_tls(dir: &Path) -> u16 {
    let config =
        ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let chain = vec![CertificateDer::from_pem_file(dir.join("ca.pem")).unwrap()];
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = config.with_single_cert(
        chain,
        PrivateKeyDer::from_pem_file(dir.join("key")).unwrap(),
    );
    let connection = ServerConnection::new(Arc::new(config.unwrap())).unwrap();
    serve(|stream| answer(StreamOwned::new(connection, stream), 200)).0
}

#[test]
fn certificates_come_from_the_given_variables() {
    let dir = tempfile::tempdir().unwrap();
    make_certificate(dir.path());
    let folder = dir.path().to_str().unwrap();
    let file = format!("{folder}/ca.pem");
    let missing = format!("{folder}/missing");
    let direct = |variables: &[(&str, &str)]| {
        post(
            &format!("https://127.0.0.1:{}/", serve_tls(dir.path())),
            variables,
        )
    };

    assert_eq!(direct(&[("SSL_CERT_FILE", &file)]), Ok(200));
    assert_eq!(
        direct(&[("SSL_CERT_FILE", "ca.pem"), ("PWD", folder)]),
        Ok(200)
    );
    let folders = format!("{missing}:{folder}");
    assert_eq!(direct(&[("SSL_CERT_DIR", &folders)]), Ok(200));
    assert!(direct(&[]).unwrap_err().ends_with("or set SSL_CERT_FILE"));
    let error = direct(&[("SSL_CERT_FILE", &missing)]).unwrap_err();
    assert!(
        error.contains(&format!("SSL_CERT_FILE names {missing}")),
        "{error}"
    );

    let proxy = format!("https://127.0.0.1:{}", serve_tls(dir.path()));
    assert_eq!(
        post(
            "http://a.invalid/",
            &[("HTTP_PROXY", &proxy), ("SSL_CERT_FILE", &file)]
        ),
        Ok(200)
    );
}

#[test]
fn a_wait_is_seconds_or_a_date() {
    let wait = |header| {
        parse_retry_after(header, "2026-12-25T10:00:00Z".parse().unwrap())
            .map(|wait| wait.as_millis())
    };
    assert_eq!(
        ["2", "0.25", "Fri, 25 Dec 2026 10:01:00 GMT"].map(wait),
        [2000, 250, 60_000].map(Some)
    );
    assert_eq!(["-1", "NaN", "1e99", "soon"].map(wait), [None; 4]);
}
