//! Notices and a progress bar on `sys.stderr`, which a notebook shows under its cell.

use std::time::Duration;

use mesamask::Status;
use pyo3::prelude::*;

pub const STOPPING: &str = "Stopping once the calls in flight are stored.";
const BAR_WIDTH: u64 = 20;
const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Progress<'py> {
    /// `None` shows nothing.
    stream: Option<Bound<'py, PyAny>>,
    /// Whether a line can be drawn over, as in a terminal or a notebook.
    redraws: bool,
    drawn: String,
    last_line: Duration,
}

impl<'py> Progress<'py> {
    pub fn new(py: Python<'py>, shown: bool) -> PyResult<Self> {
        let sys = py.import("sys")?;
        let stream = sys.getattr("stderr")?;
        let is_terminal = stream
            .call_method0("isatty")
            .is_ok_and(|answer| answer.is_truthy().unwrap_or(false));
        let redraws = is_terminal || sys.getattr("modules")?.contains("ipykernel")?;
        let stream = Some(stream).filter(|stream| shown && !stream.is_none());
        Ok(Self {
            stream,
            redraws,
            drawn: String::new(),
            last_line: Duration::ZERO,
        })
    }

    pub fn stream(&self) -> Option<Py<PyAny>> {
        self.stream.clone().map(Bound::unbind)
    }

    pub fn notice(&mut self, message: &str) -> PyResult<()> {
        self.draw("")?;
        self.write(&format!("{}\n", mesamask::printable(message.trim_end())))
    }

    pub fn update(&mut self, status: &Status) -> PyResult<()> {
        let Some(run) = status.runs.first() else {
            return Ok(());
        };
        let filled = (BAR_WIDTH as f64 * run.fraction.min(1.0)) as usize;
        let line = format!(
            "{}{} {}",
            "█".repeat(filled),
            "░".repeat(BAR_WIDTH as usize - filled),
            run.text
        );
        if status.ended {
            self.notice(&line)
        } else if self.redraws && status.held_up {
            self.draw(&format!("{line}; {}", status.waiting))
        } else if self.redraws {
            self.draw(&line)
        } else if status.elapsed.saturating_sub(self.last_line) >= PLAIN_LINE_EVERY {
            self.last_line = status.elapsed;
            self.notice(&format!("{line}; {}", status.waiting))
        } else {
            Ok(())
        }
    }

    pub fn download(&mut self, line: &str) -> PyResult<()> {
        if self.redraws {
            self.draw(line)
        } else {
            Ok(())
        }
    }

    /// Replaces the last line that was drawn. A notebook knows no escape code for that, so spaces cover it.
    fn draw(&mut self, line: &str) -> PyResult<()> {
        let before = std::mem::replace(&mut self.drawn, line.into());
        let width = before.chars().count();
        match line {
            _ if line == before => Ok(()),
            "" => self.write(&format!("\r{line:width$}\r")),
            _ => self.write(&format!("\r{line:width$}")),
        }
    }

    fn write(&self, text: &str) -> PyResult<()> {
        if let Some(stream) = &self.stream {
            stream.call_method1("write", (text,))?;
            stream.call_method0("flush")?;
        }
        Ok(())
    }
}
