//! The pages served from loopback, for a folder of runs.

mod pages;

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;

use crate::analysis::leaderboard::Traits;
use crate::error::BadInput;

pub struct Site {
    pub folder: PathBuf,
    pub traits: std::collections::HashMap<String, Traits>,
}

type SiteState = State<Arc<Site>>;

#[derive(Deserialize)]
struct Place {
    #[serde(default)]
    skip: usize,
    #[serde(default)]
    rater: String,
}

#[derive(Deserialize)]
struct Label {
    pair: String,
    label: Choice,
    #[serde(default)]
    rater: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Shifted,
    Steady,
}

pub async fn serve(listener: TcpListener, site: Site) -> Result<()> {
    let routes = Router::new()
        .route(
            "/",
            get(|site: SiteState| answer(site, |site| site.index().map(Html))),
        )
        .route(
            "/data",
            get(|site: SiteState| answer(site, |site| Ok(Json(site.index_data())))),
        )
        .route(
            "/leaderboard",
            get(|site: SiteState| answer(site, |site| site.leaderboard().map(Html))),
        )
        .route(
            "/runs/{run}",
            get(|site: SiteState, Path(run): Path<String>| {
                answer(site, move |site| site.report(&run).map(Html))
            }),
        )
        .route(
            "/runs/{run}/data",
            get(|site: SiteState, Path(run): Path<String>| {
                answer(site, move |site| site.report_data(&run).map(Json))
            }),
        )
        .route("/runs/{run}/chunks/{index}", get(chunk))
        .route("/runs/{run}/queue", get(queue))
        .route("/runs/{run}/labels", post(label))
        .layer(middleware::from_fn(guard))
        .with_state(Arc::new(site));
    listener.set_nonblocking(true)?;
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?)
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

async fn queue(
    site: SiteState,
    Path(run): Path<String>,
    Query(Place { skip, rater }): Query<Place>,
) -> Response {
    answer(site, move |site| site.queue(&run, skip, &rater).map(Json)).await
}

async fn label(site: SiteState, Path(run): Path<String>, Json(label): Json<Label>) -> Response {
    answer(site, move |site| {
        site.label(
            &run,
            &label.pair,
            label.label == Choice::Shifted,
            &label.rater,
        )
        .map(|()| StatusCode::NO_CONTENT)
    })
    .await
}

async fn answer<T: IntoResponse + Send + 'static>(
    State(site): SiteState,
    work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(move || work(&site))
        .await
        .unwrap_or_else(|error| Err(error.into()))
    {
        Ok(body) => body.into_response(),
        Err(error) if error.is::<BadInput>() => {
            (StatusCode::NOT_FOUND, error.to_string()).into_response()
        }
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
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
