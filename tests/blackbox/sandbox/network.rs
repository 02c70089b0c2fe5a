//! Loopback, and the list of hosts.

use serde_json::json;

use super::with_agent;
use crate::support::*;

fn server() -> Server {
    Server::start(|_| Response::new(200, ""))
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_no_list_a_server_on_this_machine_is_reached() {
    let (p, server) = (with_agent(":"), server());
    assert!(p.link_tool("curl"));
    p.gate(&format!("curl -sSf -d x {}", server.url("")))
        .run(&[])
        .exits(DONE);
    assert_eq!(server.requests().len(), 2);
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_a_list_only_those_and_the_model_are_and_the_report_names_the_others() {
    let [listed, model, other] = [(); 3].map(|()| server());
    let mut p = with_agent(":");
    assert!(p.link_tool("curl"));
    p.env
        .insert("ANTHROPIC_BASE_URL".into(), model.url("").into());
    let urls = [&listed, &model, &other].map(|it| it.url("")).join(" ");
    p.streaming_agent(&format!(
        "curl -s -d x {urls} https://example.invalid/ >&2; work; tool ls ok; finish '<promise>COMPLETE</promise>'"
    ));
    p.set(
        "sandbox.hosts",
        json!([listed.url("").strip_prefix("http://")]),
    );
    p.run(&[]).exits(DONE);
    assert_eq!(
        [listed, model, other].map(|it| it.requests().len()),
        [1, 1, 0]
    );
    p.ok(&["report"])
        .says(&["refused the host example.invalid"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_listed_name_is_reached_through_the_operators_own_proxy() {
    let (mut p, proxy) = (with_agent(":"), server());
    assert!(p.link_tool("curl"));
    p.env.insert("http_proxy".into(), proxy.url("").into());
    p.set("sandbox.hosts", json!(["*.example.invalid"]));
    p.ok(&[
        "sandbox",
        "--",
        "curl",
        "-sSfdx",
        "http://shop.example.invalid/rows",
    ]);
    p.ralph(&["sandbox", "--", "curl", "-sSfdx", "http://other.invalid/"])
        .says(&["hosts: [other.invalid]"]);
    assert_eq!(proxy.requests().len(), 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_gate_that_needs_an_unlisted_port_names_it() {
    let (p, server) = (with_agent(":"), server());
    assert!(p.link_tool("curl"));
    p.set("sandbox.hosts", json!([]))
        .gate(&format!("curl -sSf -d x {}", server.url("")));
    p.run(&[])
        .exits(ERROR)
        .says(&["hosts: [", server.url("").trim_start_matches("http://")]);
}
