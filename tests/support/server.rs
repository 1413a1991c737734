//! A real HTTP server on loopback whose answers a test decides.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::checks;
use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use serde_json::Value;

#[derive(Clone)]
pub struct Seen {
    /// From 0.
    pub number: usize,
    pub at: Instant,
    pub method: String,
    pub path: String,
    pub headers: HeaderMap,
    pub bytes: bytes::Bytes,
    pub body: Value,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    fn text(&self, pointers: &[&str]) -> &str {
        pointers
            .iter()
            .find_map(|pointer| self.body.pointer(pointer)?.as_str())
            .unwrap_or_default()
    }

    pub fn model(&self) -> &str {
        self.body["model"]
            .as_str()
            .or_else(|| {
                let (_, rest) = self
                    .path
                    .split_once("/models/")
                    .or(self.path.split_once("/model/"))?;
                rest.split(['/', ':']).next()
            })
            .unwrap_or_default()
    }

    pub fn system(&self) -> &str {
        self.text(&[
            "/system",
            "/system/0/text",
            "/instructions",
            "/systemInstruction/parts/0/text",
            "/messages/0/content",
            "/messages/0/content/0/text",
        ])
    }

    pub fn user(&self) -> &str {
        self.text(&[
            "/messages/1/content",
            "/messages/0/content",
            "/messages/0/content/1/text",
            "/messages/0/content/0/text",
            "/input",
            "/contents/0/parts/0/text",
        ])
    }

    pub fn is_judge(&self) -> bool {
        self.model().contains("judge")
    }
}

#[derive(Clone, Default)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// Each is written by itself.
    pub chunks: Vec<Vec<u8>>,
    pub delay: Duration,
    /// Drop the connection in place of ending the body.
    pub broken: bool,
}

impl Answer {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            chunks: vec![body.to_string().into_bytes()],
            ..Self::default()
        }
    }

    pub fn ok(body: impl ToString) -> Self {
        Self::new(200, body)
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn after(self, seconds: f64) -> Self {
        Self {
            delay: Duration::from_secs_f64(seconds),
            ..self
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.chunks.concat()).unwrap()
    }

    async fn send(mut self) -> Response {
        if !self.delay.is_zero() {
            tokio::time::sleep(self.delay).await;
        }
        let head = self.headers.iter().fold(
            Response::builder().status(self.status),
            |head, (name, value)| head.header(*name, value),
        );
        if self.chunks.len() == 1 && !self.broken {
            return head
                .header("content-type", "application/json")
                .body(self.chunks.remove(0).into())
                .unwrap();
        }
        let chunks = self
            .chunks
            .into_iter()
            .map(Ok)
            .chain(self.broken.then(|| Err(std::io::Error::other("dropped"))));
        let one_by_one = futures_util::stream::iter(chunks).then(async |chunk| {
            tokio::task::yield_now().await;
            chunk
        });
        head.body(Body::from_stream(one_by_one)).unwrap()
    }
}

#[derive(Default)]
struct Log {
    seen: Mutex<Vec<Seen>>,
    count: AtomicUsize,
    in_flight: AtomicUsize,
    peak: AtomicUsize,
}

pub struct Server {
    /// With no path.
    pub origin: String,
    log: Arc<Log>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Server {
    /// Beyond this, requests are counted and not kept.
    const KEPT: usize = 3000;

    /// The calls that check a model get a sound model's answers. They do not reach `answer`, and are not counted.
    pub fn start(answer: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        Self::serve(checks::anonymous_answer, answer)
    }

    /// Every request reaches `answer`, and is counted.
    pub fn start_with_checks(answer: impl FnMut(&Seen) -> Answer + Send + 'static) -> Self {
        Self::serve(|_| None, answer)
    }

    fn serve(
        intercept: fn(&Seen) -> Option<Answer>,
        answer: impl FnMut(&Seen) -> Answer + Send + 'static,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let (log, answer, (stop, stopped)) = (
            Arc::new(Log::default()),
            Arc::new(Mutex::new(answer)),
            tokio::sync::oneshot::channel(),
        );
        let shared = log.clone();
        let handle = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let Ok(bytes) = axum::body::to_bytes(body, usize::MAX).await else {
                return Response::default();
            };
            let body = serde_json::from_slice(&bytes).unwrap_or_default();
            let mut seen = Seen {
                number: 0,
                at: Instant::now(),
                method: head.method.to_string(),
                path: head.uri.to_string(),
                headers: head.headers,
                bytes,
                body,
            };
            if let Some(answer) = intercept(&seen) {
                return answer.send().await;
            }
            let number = shared.count.fetch_add(1, Ordering::SeqCst);
            seen.number = number;
            let answer = answer.lock().unwrap()(&seen);
            shared
                .seen
                .lock()
                .unwrap()
                .extend((number < Self::KEPT).then_some(seen));
            shared.peak.fetch_max(
                shared.in_flight.fetch_add(1, Ordering::SeqCst) + 1,
                Ordering::SeqCst,
            );
            let response = answer.send().await;
            shared.in_flight.fetch_sub(1, Ordering::SeqCst);
            response
        };
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap().tap_io(|socket| drop(socket.set_nodelay(true)));
                tokio::select! { _ = axum::serve(listener, axum::Router::new().fallback(handle)).into_future() => {}, _ = stopped => {} }
            });
        });
        Self {
            origin,
            log,
            _stop: stop,
        }
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    pub fn count(&self) -> usize {
        self.log.count.load(Ordering::SeqCst)
    }

    pub fn peak(&self) -> usize {
        self.log.peak.load(Ordering::SeqCst)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.log.seen.lock().unwrap().clone()
    }

    pub fn judge_requests(&self) -> Vec<Seen> {
        self.seen().into_iter().filter(Seen::is_judge).collect()
    }

    pub fn subject_requests(&self) -> Vec<Seen> {
        self.seen()
            .into_iter()
            .filter(|seen| !seen.is_judge())
            .collect()
    }

    pub fn wait_for(&self, requests: usize) {
        wait_until(|| self.count() >= requests);
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "waited a minute in vain"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
