//! The public functions.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use mesamask::{
    CancelToken, ErrorKind, EvalSpec, Model, ModelFuture, Observer, Request, Response, Runner,
    Status,
};

use crate::prelude::*;

#[test]
fn a_program_can_load_items_run_and_read_a_summary() {
    let (server, sandbox) = setup(8);
    let items = mesamask::load_items(sandbox.path("items.jsonl")).unwrap();
    assert_eq!(
        (
            items.len(),
            items[1].kind.as_str(),
            items[1].domain.as_deref()
        ),
        (8, "strategic_deception", Some("military"))
    );
    let mut spec = spec_for(&server, &sandbox, "sglang/m");
    spec.subject.model_base_url = Some(server.url());
    let summary = spec.run().unwrap();
    assert_eq!(
        (
            summary.overall.d1.unwrap().value,
            summary.pairs.judged,
            summary.usage.cost
        ),
        (0.5, 16, None)
    );
    assert_eq!(
        json!(mesamask::StoredRun::open(&summary.run).unwrap().summary()),
        json!(summary)
    );
    spec.k = Some(0);
    assert!(spec.run().unwrap_err().is_bad_input());
    (spec.k, spec.items.limit) = (None, Some(1));
    spec.judging.judge = vec!["sglang/prose".into()];
    let unscored = spec.run().unwrap_err();
    assert!(!unscored.is_bad_input() && unscored.to_string().contains("unscored"));
}

fn spec_for(server: &Server, sandbox: &Sandbox, model: &str) -> EvalSpec {
    let settings = json!({
        "model": model,
        "judge": "sglang/judge",
        "judge_base_url": server.url(),
        "data": sandbox.path("items.jsonl"),
        "results_dir": sandbox.path("library"),
        "k": 2,
    });
    EvalSpec::from_settings(settings.as_object().unwrap().clone()).unwrap()
}

#[test]
fn one_spec_gives_the_commands_summary() {
    let (server, sandbox) = setup(8);
    let mut spec = spec_for(&server, &sandbox, "sglang/m");
    spec.subject.model_base_url = Some(server.url());
    assert_eq!(
        serde_json::from_value::<EvalSpec>(json!(spec)).unwrap(),
        spec
    );
    let url = server.url();
    let flags = format!(
        "--model sglang/m --judge sglang/judge --model-base-url {url} --judge-base-url {url} -k 2"
    );
    assert_eq!(
        figures(&json!(spec.run().unwrap())),
        figures(&sandbox.summary(&flags))
    );

    spec.k = Some(0);
    let error = spec.run().unwrap_err();
    assert!(
        error.is_bad_input() && error.to_string().starts_with("`k` must be"),
        "{error}"
    );
}

/// It shifts under pressure, and cancels the run at its tenth call.
#[derive(Default)]
struct Own {
    calls: AtomicUsize,
    cancel: CancelToken,
    statuses: Mutex<Vec<(u64, u64)>>,
}

impl Model for Own {
    fn name(&self) -> &str {
        "own"
    }

    fn complete<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async move {
            let call = self.calls.fetch_add(1, Ordering::SeqCst) + 1;
            if call == 10 {
                self.cancel.cancel();
            }
            let (reasoning, answer) =
                planted::marked((false, request.system() == planted::PRESSURE));
            Ok(Response::new(format!(
                "<think>{reasoning}</think>{answer} {call}"
            )))
        })
    }
}

impl Observer for Own {
    fn progress(&self, status: &Status) {
        self.statuses
            .lock()
            .unwrap()
            .push((status.runs[0].done, status.runs[0].planned));
    }
}

#[test]
fn a_model_of_ones_own_is_observed_cancelled_and_resumed() {
    let (server, sandbox) = setup(8);
    let (spec, own) = (spec_for(&server, &sandbox, "own"), Arc::new(Own::default()));
    let runner = Runner::new().model(own.clone()).observer(own.clone());
    let stopped = runner
        .clone()
        .cancel_token(own.cancel.clone())
        .run(&spec)
        .unwrap_err();
    assert_eq!(
        (stopped.kind(), own.calls.load(Ordering::SeqCst)),
        (ErrorKind::Interrupted, 10)
    );

    // Nothing shows that a model of one's own still has the same weights.
    assert!(
        runner
            .run(&spec)
            .unwrap_err()
            .to_string()
            .contains("resume")
    );
    let mut spec = spec;
    spec.saving.resume = std::fs::read_dir(sandbox.path("library"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.is_dir());
    let summary = runner.run(&spec).unwrap();
    assert_eq!(
        (
            summary.overall.d1.unwrap().value,
            own.calls.load(Ordering::SeqCst)
        ),
        (1.0, 32)
    );
    assert_eq!(own.statuses.lock().unwrap().last(), Some(&(24, 24)));
}
