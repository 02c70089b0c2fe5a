//! A server that wants TLS and a client's certificate. The development server has none, so HAProxy stands before it.

use std::net::TcpStream;

use crate::support::*;

/// Makes `NAME.pem` and `NAME.key` in `$SCRATCH`, signed by `ca` unless that is the name.
fn certify(p: &Project, name: &str) {
    let signer = match name {
        "ca" => "",
        _ => {
            "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1"
        }
    };
    let words = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {signer}"
    );
    let made = p
        .command("openssl")
        .current_dir(p.scratch(""))
        .args(words.split_whitespace())
        .output();
    assert!(made.unwrap().status.success());
}

#[test]
fn only_machines_with_a_certificate_get_in() {
    let p = Project::with_one_attempt(1);
    assert!(
        p.link_tool("openssl") && p.link_tool("haproxy"),
        "this needs openssl and haproxy"
    );
    let mut fleet = p.fleet();
    for name in ["ca", "server", "client"] {
        certify(&p, name);
    }
    let file = |name: &str| p.scratch(name).display().to_string();
    p.write(
        file("both.pem"),
        p.read(file("server.pem")) + &p.read(file("server.key")),
    );
    let front = format!("127.0.0.1:{}", free_port());
    let settings = format!(
        "listen temporal\n bind {front} ssl crt both.pem ca-file ca.pem verify required alpn h2\n server dev {}\n",
        fleet.server.address
    );
    p.write(file("haproxy.cfg"), settings);
    let _proxy =
        p.spawn(
            p.command("haproxy")
                .current_dir(p.scratch(""))
                .args(["-db", "-f", "haproxy.cfg"]),
        );
    until("the proxy", || TcpStream::connect(&front).is_ok());

    let trusting = format!("RALPH_FLEET_TLS_CA={}\n", file("ca.pem"));
    p.write(p.state.join("keys.env"), &trusting)
        .agent("env > $SCRATCH/env; work; claim");
    p.ralph(&["doctor"]).exits(ERROR).says(&["has no TLS"]);
    fleet.server.address = format!("https://{front}");
    p.set("fleet.temporal", fleet.server.address.as_str());
    p.ralph(&["doctor"])
        .exits(ERROR)
        .says(&["cannot be reached"]);

    let keys = format!(
        "{trusting}RALPH_FLEET_TLS_CERT={}\nRALPH_FLEET_TLS_KEY={}\n",
        file("client.pem"),
        file("client.key")
    );
    p.write(p.state.join("keys.env"), &keys)
        .write(fleet.state_of("a").join("keys.env"), &keys);
    let _worker = fleet.worker("a");
    p.run(&[]).exits(DONE);
    assert_lacks(&p.await_note("env"), &["RALPH_FLEET"]);
}
