//! The pages served from loopback, for a folder of runs.

mod labels;
mod pages;
mod site;

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;

use crate::domain::setting::as_flags;
use crate::error::BadInput;
use crate::output::page;
use labels::{Given, Place, Withdrawn};

pub use site::Site;

type SiteState = State<Arc<Site>>;
type RunName = Path<String>;
/// `?run=a&run=b`.
type Chosen = Query<Vec<(String, String)>>;

#[derive(Deserialize)]
struct Wanted {
    #[serde(alias = "id")]
    text: String,
}

pub async fn serve(listener: TcpListener, site: Site) -> Result<()> {
    let routes = Router::new()
        .route("/", get(index))
        .route("/data", get(index_data))
        .route("/leaderboard", get(leaderboard))
        .route("/compare", get(comparison))
        .route("/trend", get(trend))
        .route("/runs/{run}", get(report))
        .route("/runs/{run}/data", get(report_data))
        .route("/runs/{run}/version", get(version))
        .route("/runs/{run}/chunks/{index}", get(chunk))
        .route("/runs/{run}/item", get(item))
        .route("/runs/{run}/search", get(search))
        .route("/runs/{run}/queue", get(queue))
        .route("/runs/{run}/raters", get(raters))
        .route(
            "/runs/{run}/labels",
            get(labels).post(label).delete(withdraw),
        )
        .layer(middleware::from_fn(guard))
        .with_state(Arc::new(site));
    listener.set_nonblocking(true)?;
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?)
}

fn names(Query(chosen): Chosen) -> Vec<String> {
    chosen.into_iter().map(|(_, name)| name).collect()
}

async fn index(site: SiteState) -> Response {
    answer(site, |site| page::runs(&site.index_data()).map(Html)).await
}

async fn index_data(site: SiteState) -> Response {
    answer(site, |site| Ok(Json(site.index_data()))).await
}

async fn leaderboard(site: SiteState) -> Response {
    answer_with_page(site, "There is no leaderboard", |site| site.leaderboard()).await
}

async fn comparison(site: SiteState, chosen: Chosen) -> Response {
    answer_with_page(site, "These runs cannot be compared", |site| {
        site.comparison(&names(chosen))
    })
    .await
}

async fn trend(site: SiteState, chosen: Chosen) -> Response {
    answer_with_page(site, "These runs make no trend", |site| {
        site.trend(&names(chosen))
    })
    .await
}

async fn report(site: SiteState, run: RunName) -> Response {
    answer_with_page(site, "This run cannot be shown", move |site| {
        site.report(&run)?.render()
    })
    .await
}

async fn report_data(site: SiteState, run: RunName) -> Response {
    answer(site, move |site| site.report(&run).map(Json)).await
}

async fn version(site: SiteState, run: RunName) -> Response {
    answer(site, move |site| site.version(&run).map(Json)).await
}

async fn chunk(site: SiteState, Path((run, index)): Path<(String, usize)>) -> Response {
    answer(site, move |site| {
        Ok((
            [(header::CONTENT_TYPE, "application/json")],
            site.chunk(&run, index)?,
        ))
    })
    .await
}

async fn item(site: SiteState, run: RunName, wanted: Query<Wanted>) -> Response {
    answer(site, move |site| site.item(&run, &wanted.text).map(Json)).await
}

async fn search(site: SiteState, run: RunName, wanted: Query<Wanted>) -> Response {
    answer(site, move |site| site.search(&run, &wanted.text).map(Json)).await
}

async fn queue(site: SiteState, run: RunName, place: Query<Place>) -> Response {
    answer(site, move |site| site.queue(&run, &place).map(Json)).await
}

async fn raters(site: SiteState, run: RunName) -> Response {
    answer(site, move |site| site.raters(&run).map(Json)).await
}

async fn labels(site: SiteState, run: RunName, place: Query<Place>) -> Response {
    answer(site, move |site| site.labels(&run, &place.rater).map(Json)).await
}

async fn label(site: SiteState, run: RunName, given: Json<Given>) -> Response {
    answer(site, move |site| {
        site.label(&run, &given).map(|()| StatusCode::NO_CONTENT)
    })
    .await
}

async fn withdraw(site: SiteState, run: RunName, withdrawn: Json<Withdrawn>) -> Response {
    answer(site, move |site| {
        site.withdraw(&run, &withdrawn)
            .map(|()| StatusCode::NO_CONTENT)
    })
    .await
}

/// Does the work on a thread that may block. An error becomes a status, and its reason in words.
async fn attempt<T: Send + 'static>(
    State(site): SiteState,
    work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
) -> Result<T, (StatusCode, String)> {
    let result = tokio::task::spawn_blocking(move || work(&site)).await;
    result
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| {
            if error.is::<BadInput>() {
                (StatusCode::NOT_FOUND, as_flags(&error.to_string()))
            } else {
                (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
            }
        })
}

/// For a page's script, which shows any error itself.
async fn answer<T: IntoResponse + Send + 'static>(
    site: SiteState,
    work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
) -> Response {
    attempt(site, work).await.into_response()
}

/// For an address that a person opens. An error is a page too, under the heading `failure`.
async fn answer_with_page<T: Into<Body> + Send + 'static>(
    site: SiteState,
    failure: &str,
    work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
) -> Response {
    match attempt(site, work).await {
        Ok(page) => Html(page.into()).into_response(),
        Err((status, reason)) => (
            status,
            Html(page::failure(failure, &reason).unwrap_or_default()),
        )
            .into_response(),
    }
}

/// A site elsewhere can make a browser call loopback, by a form or by pointing its own name here.
/// The port is not checked, so that an SSH tunnel works.
fn is_from_here(headers: &HeaderMap) -> bool {
    let Some(host) = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
    else {
        return false;
    };
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"].contains(&name)
        && headers
            .get(header::ORIGIN)
            .is_none_or(|origin| *origin == format!("http://{host}"))
}

async fn guard(request: Request, next: Next) -> Response {
    if !is_from_here(request.headers()) {
        return (
            StatusCode::FORBIDDEN,
            "mesamask view answers only its own pages, at 127.0.0.1 or localhost",
        )
            .into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
