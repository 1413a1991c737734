//! The Python package's core. It converts values and calls the library, and decides nothing itself.

mod across;
mod calls;
mod convert;
mod errors;
mod evaluate;
mod interrupt;
mod model;
mod progress;
mod results;
mod score;
mod texts;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

/// The `mesamask` command. Returns its exit code.
#[pyfunction]
fn main(py: Python) -> PyResult<u8> {
    let arguments: Vec<OsString> = py.import("sys")?.getattr("argv")?.extract()?;
    let arguments = [OsString::from("mesamask")]
        .into_iter()
        .chain(arguments.into_iter().skip(1));
    // The command handles Ctrl-C itself, and Python's handler would add a traceback.
    let signal = py.import("signal")?;
    signal.call_method1(
        "signal",
        (signal.getattr("SIGINT")?, signal.getattr("SIG_DFL")?),
    )?;
    let code = py.detach(|| mesamask::main_with(arguments));
    // The reader may have gone, as after `| head`, and that is no error.
    let _ = std::io::stdout().flush();
    Ok(code)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        across::{Trend, runs, trend},
        evaluate::{evaluate, judge, scan},
        main,
        model::Model,
        results::{Comparison, Gate, Run, compare, gate, import_pairs, open},
        score::Scorer,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
