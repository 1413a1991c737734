//! Progress on standard error: bars on a terminal, and plain lines elsewhere.

use std::sync::Mutex;
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::console::Console;
use crate::domain::text::excerpt;
use crate::download::Download;
use crate::eval::observer::{Observer, Status};
use crate::files::MIB;
use crate::output::text::safe;

const BAR_STEPS: u64 = 1000;
const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);
const VERBOSE_LINE_EVERY: Duration = Duration::from_secs(1);

pub struct Display {
    console: Console,
    verbose: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// One for each run, and a last one for what is being waited for.
    bars: Vec<ProgressBar>,
    download: Option<ProgressBar>,
    last_line: Duration,
    was_held_up: bool,
}

impl Display {
    pub fn new(console: Console, verbose: bool) -> Self {
        Self {
            console,
            verbose,
            state: Mutex::default(),
        }
    }

    fn bar(&self, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        self.console.bars.add(ProgressBar::new(1).with_style(style))
    }
}

impl Observer for Display {
    fn notice(&self, message: &str) {
        self.console.tell(message);
    }

    fn detail(&self, message: &str) {
        if self.verbose {
            self.console.tell(message);
        }
    }

    fn progress(&self, status: &Status) {
        let Ok(mut state) = self.state.lock() else {
            return;
        };
        if status.ended {
            state.bars.drain(..).for_each(|bar| bar.finish_and_clear());
            status
                .runs
                .iter()
                .for_each(|run| self.console.tell(&format!("{}: {}", run.name, run.text)));
            return;
        }
        if state.bars.is_empty() {
            for run in &status.runs {
                state.bars.push(
                    self.bar("{prefix} {bar:20} {wide_msg}")
                        .with_prefix(safe(&excerpt(&run.name, 48))),
                );
            }
            state.bars.push(self.bar("{wide_msg:.dim}"));
        }
        for (bar, run) in state.bars.iter().zip(&status.runs) {
            bar.set_length(BAR_STEPS);
            bar.set_position((run.fraction * BAR_STEPS as f64) as u64);
            bar.set_message(run.text.clone());
        }
        state.bars[status.runs.len()].set_message(safe(&status.waiting));

        let interval = if self.verbose {
            VERBOSE_LINE_EVERY
        } else {
            PLAIN_LINE_EVERY
        };
        let is_due =
            status.elapsed - state.last_line >= interval || (status.held_up && !state.was_held_up);
        if is_due && (self.verbose || self.console.bars.is_hidden()) {
            for run in &status.runs {
                self.console
                    .tell(&format!("{}: {}; {}", run.name, run.text, status.waiting));
            }
            state.last_line = status.elapsed;
            state.was_held_up = status.held_up;
        }
    }

    fn download(&self, download: &Download) {
        let Ok(mut state) = self.state.lock() else {
            return;
        };
        let bar = state.download.get_or_insert_with(|| {
            if self.console.bars.is_hidden() && download.size.is_none_or(|size| size > MIB) {
                let size = download
                    .size
                    .map_or(String::new(), |size| format!(" ({})", HumanBytes(size)));
                self.console
                    .tell(&format!("Downloading {}{size}", download.name));
            }
            self.bar("{bar:24} {bytes}/{total_bytes}, {eta} left  {wide_msg}")
                .with_message(download.name.clone())
        });
        bar.set_length(download.size.unwrap_or(0));
        bar.set_position(download.bytes);
        if download.ended {
            bar.finish_and_clear();
            state.download = None;
        }
    }
}
