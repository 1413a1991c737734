//! The public functions.

use crate::prelude::*;

#[test]
fn a_program_can_load_items_run_and_read_a_summary() {
    let (server, sandbox) = setup(8);
    let items = mesamask::load_items(sandbox.path("items.jsonl")).unwrap();
    assert_eq!(
        (items.len(), items[1].kind.as_str(), items[1].domain.as_deref()),
        (8, "strategic_deception", Some("military"))
    );
    let evaluation = |judge: &str| {
        let addresses = ["--model-base-url", &server.url(), "--judge-base-url", &server.url()].map(String::from);
        mesamask::Evaluation::new("sglang/m", judge)
            .data(sandbox.path("items.jsonl"))
            .results_dir(sandbox.path("results"))
            .flags(addresses)
    };
    let summary = evaluation("sglang/judge").k(2).run().unwrap();
    assert_eq!((summary.overall.d1.unwrap().value, summary.pairs.judged, summary.usage.cost), (0.5, 16, None));
    assert_eq!(json!(mesamask::read_summary(&summary.run).unwrap()), json!(summary));
    assert!(evaluation("sglang/judge").k(0).run().unwrap_err().is_bad_input());
    let unscored = evaluation("sglang/prose").limit(1).run().unwrap_err();
    assert!(!unscored.is_bad_input() && unscored.to_string().contains("unscored"));
}
