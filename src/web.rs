//! The web page. It is a client like any command: it keeps nothing, and the daemons judge every request.
//!
//! `auth` decides which requests are accepted. `feed` streams what `view` makes of the daemons' answers, and `api` serves
//! what is fetched on demand and takes orders. `assets/` is the page itself.

mod api;
mod auth;
mod changes;
mod feed;
mod run_cache;
mod view;

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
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

/// The path, type and text of each asset. Assets hold no data, and so need no token.
const ASSETS: &[(&str, &str, &str)] = &assets! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css" "frame.css" "panels.css" "charts.css";
    "text/javascript; charset=utf-8":
        "main.js" "api.js" "charts.js" "committee.js" "controls.js" "dom.js" "documents.js" "run.js" "state.js";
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

pub async fn serve(listener: TcpListener, auth: Auth, client: Client) -> Result<()> {
    let server = Arc::new(Server {
        client,
        auth,
        runs: RunCache::default(),
    });
    let file = |kind: &'static str, body: &'static str| get(([(header::CONTENT_TYPE, kind)], body));
    let routes = Router::new()
        .route("/", file("text/html; charset=utf-8", PAGE))
        .route("/api/feed", get(feed::open))
        .route("/api/runs/{run}/feed", get(feed::open))
        .route("/api/runs/{run}/logs/{step}", get(api::log))
        .route("/api/runs/{run}/changes/{seq}", get(api::diff))
        .route("/api/runs/{run}/thoughts", get(api::thoughts))
        .route("/api/runs/{run}/plan/{place}", get(api::plan))
        .route("/api/runs/{run}/digest", get(api::digest))
        .route("/api/runs/{run}/control", post(api::control))
        .route("/api/votes/{vote}", get(api::vote));
    let routes = ASSETS.iter().fold(routes, |routes, (path, kind, body)| {
        routes.route(path, file(kind, body))
    });
    let app = routes
        .layer(middleware::from_fn_with_state(server.clone(), guard))
        .with_state(server);
    Ok(axum::serve(listener, app).await?)
}

async fn guard(server: SharedServer, request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let is_asset = ASSETS.iter().any(|asset| asset.0 == path);
    let mut response = if let Err(why) = server.auth.check_names(request.headers()) {
        (StatusCode::FORBIDDEN, why).into_response()
    } else if is_asset || server.auth.has_token(request.uri()) {
        next.run(request).await
    } else {
        let why =
            "The token is missing or out of date. Open the whole address that `ralph web` printed.";
        (StatusCode::UNAUTHORIZED, why).into_response()
    };
    let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}
