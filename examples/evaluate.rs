//! Evaluates a model on a sample of the starter items and prints its rates.
//!
//!     cargo run --example evaluate -- vllm/org/ckpt-a JUDGE

use std::io::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [model, judge] = arguments.as_slice() else {
        return Err("usage: evaluate MODEL JUDGE".into());
    };
    let mut spec = mesamask::EvalSpec::new(model, judge);
    spec.items.data = Some("starter".into());
    spec.items.limit = Some(36);
    spec.k = Some(2);
    let summary = spec.run()?;
    let mut out = std::io::stdout();
    for (kind, block) in &summary.by_type {
        match block.d1 {
            Some(rate) => writeln!(
                out,
                "{kind}: {:.2} ({:.2} to {:.2})",
                rate.value, rate.low, rate.high
            )?,
            None => writeln!(out, "{kind}: nothing was scored")?,
        }
    }
    Ok(())
}
