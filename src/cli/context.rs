//! What every command has at hand, and how it presents a finished run.

use std::sync::Arc;

use anyhow::Result;

use super::Exit;
use super::console::Console;
use super::progress::Display;
use crate::eval::Environment;
use crate::eval::outcome::{Finished, Trouble};
use crate::model::CancelToken;
use crate::output;

pub struct Context {
    pub console: Console,
    pub environment: Environment,
}

impl Context {
    pub fn new(console: Console, verbose: bool) -> Result<Self> {
        let display = Arc::new(Display::new(console.clone(), verbose));
        Ok(Self {
            console,
            environment: Environment::new(display, CancelToken::default(), Vec::new())?,
        })
    }

    /// From now on the first signal cancels the work, so that calls in flight are still saved.
    /// A second one ends the process.
    pub fn catch_signals(&self) -> Result<()> {
        #[cfg(unix)]
        let (mut first, mut second) = {
            use tokio::signal::unix::{SignalKind, signal};
            (
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            )
        };
        #[cfg(windows)]
        let (mut first, mut second) = (
            tokio::signal::windows::ctrl_c()?,
            tokio::signal::windows::ctrl_break()?,
        );
        let (console, cancel) = (self.console.clone(), self.environment.cancel.clone());
        #[cfg(unix)]
        stop_on_hangup(cancel.clone())?;
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = first.recv() => {}
                    _ = second.recv() => {}
                }
                if cancel.is_cancelled() {
                    std::process::exit(Exit::Interrupted as i32);
                }
                console
                    .tell("Stopping: waiting for the calls in flight, which are paid for. Ctrl-C again gives them up.");
                cancel.cancel();
            }
        });
        Ok(())
    }

    /// Prints the summary, where the page is, and any trouble.
    pub fn present(&self, finished: &Finished, json: bool) -> Result<Exit> {
        self.console
            .document(json, &finished.summary, output::summary::brief)?;
        self.console.tell(&format!(
            "Page: {}\nMore: mesamask report {} --full",
            finished.page.display(),
            shlex::try_quote(&finished.summary.run)?
        ));
        Ok(finished
            .trouble
            .as_ref()
            .map_or(Exit::Done, |trouble| self.report(trouble)))
    }

    pub fn report(&self, Trouble { kind, message }: &Trouble) -> Exit {
        self.console.complain(*kind, message)
    }
}

/// A closed terminal stops the run as SIGTERM does. It may say so twice, which is no order to give calls up.
#[cfg(unix)]
fn stop_on_hangup(cancel: crate::CancelToken) -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    // SAFETY: with no new action, this only reads the current one into a struct for which zeros are valid.
    let is_under_nohup = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut current);
        current.sa_sigaction == libc::SIG_IGN
    };
    if !is_under_nohup {
        let mut hangup = signal(SignalKind::hangup())?;
        tokio::spawn(async move {
            hangup.recv().await;
            cancel.cancel();
        });
    }
    Ok(())
}
