//! The web page. It is a client like any command: it keeps nothing, and the daemons judge every request.
//!
//! `auth` decides which requests are accepted. `feed` streams what `view` makes of the daemons' answers, and `api` serves
//! what is fetched on demand and takes orders. `assets/` is the page itself.

mod api;
mod auth;
mod feed;
mod run_cache;
mod view;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use tokio::net::TcpListener;

pub use self::auth::{Auth, host_name};
use self::run_cache::RunCache;
use crate::client::Client;

macro_rules! assets {
    ($($kind:literal: $($name:literal)*;)*) => {
        [$($((concat!("/assets/", $name), $kind, include_str!(concat!("web/assets/", $name))),)*)*]
    };
}

const PAGE: &str = include_str!("web/assets/index.html");
const REFUSED: &str = include_str!("web/assets/refused.html");
/// How the log says that an order or guidance was given.
const VIA: &str = "on the web page";

/// The path, type and text of each asset. Assets hold no data, and so need no token.
const ASSETS: &[(&str, &str, &str)] = &assets! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8":
        "base.css" "charts.css" "dialog.css" "frame.css" "inbox.css" "panels.css" "queue.css" "report.css"
        "texts.css";
    "text/javascript; charset=utf-8":
        "api.js" "changes.js" "committee.js" "controls.js" "cost.js" "dialog.js" "diff.js" "dom.js" "drafts.js"
        "forms.js" "inbox.js" "log.js" "main.js" "output.js" "overview.js" "plan.js" "queue.js" "report.js"
        "runs.js" "state.js" "stories.js" "taps.js" "thoughts.js" "time.js" "timeline.js" "votes.js" "widgets.js";
};

/// Should agents' text ever get into the page as markup, it could still run, load and send nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    // Under `no-referrer`, some browsers would give the page's own requests the origin `null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

struct Server {
    client: Client,
    auth: Auth,
    runs: RunCache,
}

type SharedServer = State<Arc<Server>>;

pub async fn serve(listener: TcpListener, auth: Auth, mut client: Client) -> Result<()> {
    client.sender.via = Some(VIA.to_owned());
    let server = Arc::new(Server {
        client,
        auth,
        runs: RunCache::default(),
    });
    let app = routes()
        .layer(middleware::from_fn_with_state(server.clone(), guard))
        .with_state(server);
    Ok(axum::serve(listener, app).await?)
}

fn routes() -> Router<Arc<Server>> {
    use api::{diffs, logs, orders, plan, records};

    let of_run = Router::new()
        .route("/feed", get(feed::of_run))
        .route("/control", post(orders::control))
        .route("/report", get(records::report))
        .route("/thoughts", get(records::thoughts))
        .route("/diff", get(diffs::of_run))
        .route("/changes/{seq}", get(diffs::of_change))
        .route("/stories/{story}", get(records::story))
        .route("/stories/{story}/diff", get(diffs::of_story))
        .route("/stories/{story}/set-aside", get(diffs::of_set_aside))
        .route("/logs/{step}", get(logs::plain))
        .route("/logs/{step}/end", get(logs::end))
        .route("/logs/{step}/after/{offset}", get(logs::after))
        .route("/logs/{step}/before/{offset}", get(logs::before))
        .route("/plan/{place}", get(plan::source))
        .route("/plan/{place}/outline", get(plan::outline))
        .route("/digest", get(plan::digest));
    let routes = Router::new()
        .route("/", get(Html(PAGE)))
        .route("/api/feed", get(feed::of_newest))
        .route("/api/inbox/feed", get(feed::of_inbox))
        .route("/api/inbox/{item}/dismiss", post(orders::dismiss))
        .route("/api/queue/resume", post(orders::resume_queue))
        .route("/api/queue/{item}/resume", post(orders::resume_item))
        .route("/api/queue/{item}/remove", post(orders::remove_item))
        .route("/api/votes/{vote}", get(records::vote))
        .nest("/api/runs/{run}", of_run);
    ASSETS.iter().fold(routes, |routes, &(path, kind, body)| {
        routes.route(path, get(([(header::CONTENT_TYPE, kind)], body)))
    })
}

async fn guard(server: SharedServer, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_asset = ASSETS.iter().any(|asset| asset.0 == path);
    let mut response = if let Err(why) = server.auth.check_names(request.headers()) {
        refusal(path, StatusCode::FORBIDDEN, why)
    } else if is_asset || server.auth.has_token(request.uri()) {
        next.run(request).await
    } else {
        let why =
            "The token is missing or out of date. Open the whole address that `ralph web` printed.";
        refusal(path, StatusCode::UNAUTHORIZED, why)
    };
    let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

/// Whoever asked for the page gets one that fits their screen. `why` becomes markup, so it is never a request's text.
fn refusal(path: &str, status: StatusCode, why: &'static str) -> Response {
    if path != "/" {
        return (status, why).into_response();
    }
    let why = why.replacen('`', "<code>", 1).replacen('`', "</code>", 1);
    (status, Html(REFUSED.replace("REASON", &why))).into_response()
}
