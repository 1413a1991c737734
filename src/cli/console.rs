//! Results go to standard output and all else to standard error, with control codes taken out.

use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;

use anyhow::Result;
use indicatif::MultiProgress;
use serde::Serialize;

use super::Exit;
use crate::domain::setting::as_flags;
use crate::eval::outcome;
use crate::files::{Sink, write_atomically};
use crate::output::document::Document;
use crate::output::render::terminal;
use crate::output::text::safe;

#[derive(Clone)]
pub struct Console {
    pub bars: MultiProgress,
}

impl Console {
    pub fn new() -> Self {
        Self {
            bars: MultiProgress::new(),
        }
    }

    pub fn say(&self, text: &str) -> Result<()> {
        write_line(&safe(text))
    }

    /// One line of JSON, or the text that `render` makes.
    pub fn result<T: Serialize>(
        &self,
        json: bool,
        value: &T,
        render: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if json {
            write_line(&serde_json::to_string(value)?)
        } else {
            self.say(&render(value))
        }
    }

    /// One line of JSON, or the result's document as text.
    pub fn document<T: Serialize>(
        &self,
        json: bool,
        value: &T,
        document: impl FnOnce(&T) -> Document,
    ) -> Result<()> {
        self.result(json, value, |value| terminal(&document(value)))
    }

    /// A message on standard error, with the settings that it names spelt as flags.
    pub fn tell(&self, text: &str) {
        // If standard error is gone there is nowhere to say so, and the work goes on.
        let _ = self
            .bars
            .suspend(|| writeln!(std::io::stderr(), "{}", safe(&as_flags(text))));
    }

    /// Says what went wrong, and returns the exit code for it.
    pub fn complain(&self, kind: outcome::ErrorKind, message: &str) -> Exit {
        if kind == outcome::ErrorKind::Interrupted {
            self.tell(message);
            return Exit::Interrupted;
        }
        self.tell(&format!("error: {message}"));
        if kind == outcome::ErrorKind::BadInput {
            Exit::BadInput
        } else {
            Exit::Failed
        }
    }

    /// Writes a file if one was asked for, and says so.
    pub fn save(&self, path: Option<&Path>, text: impl FnOnce() -> Result<String>) -> Result<()> {
        path.map_or(Ok(()), |path| {
            self.write(path, |sink| Ok(sink.write_all(text()?.as_bytes())?))
        })
    }

    pub fn write(&self, path: &Path, write: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
        write_atomically(path, write)?;
        self.tell(&format!("Wrote {}", path.display()));
        Ok(())
    }

    /// A file's bytes on standard output: as they are in a pipe, and made safe on a terminal.
    pub fn stream(&self, write: impl FnOnce(&mut Sink) -> Result<()>) -> Result<()> {
        if std::io::stdout().is_terminal() {
            let mut bytes = Vec::new();
            write(&mut bytes)?;
            return self.say(String::from_utf8_lossy(&bytes).trim_end());
        }
        let mut out = BufWriter::new(std::io::stdout());
        unless_reader_left(write(&mut out).and_then(|()| Ok(out.flush()?)))
    }

    pub fn width(&self) -> usize {
        console::Term::stdout()
            .size_checked()
            .map_or(100, |(_, columns)| columns.into())
    }
}

fn write_line(text: &str) -> Result<()> {
    unless_reader_left(writeln!(std::io::stdout(), "{text}").map_err(Into::into))
}

/// A reader that has gone, as `head` does, is no error.
fn unless_reader_left(result: Result<()>) -> Result<()> {
    let io_kind = |error: &anyhow::Error| match error.downcast_ref().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(error)) => Some(error.kind()),
        _ => error.downcast_ref().map(std::io::Error::kind),
    };
    result.or_else(|error| {
        if io_kind(&error) == Some(ErrorKind::BrokenPipe) {
            Ok(())
        } else {
            Err(error)
        }
    })
}
