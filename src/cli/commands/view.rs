//! `view`: serves the runs to a browser on this machine.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::error::{bad_input, refuse};
use crate::view::{Site, serve};

const USUAL_PORT: u16 = 8417;

/// Browse and compare runs, also while they go on, and label pairs
#[derive(clap::Args)]
#[command(
    after_help = "It listens on 127.0.0.1 only. From another machine: ssh -L 8417:127.0.0.1:8417 HOST"
)]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(default_value = "results")]
    dir: PathBuf,
    /// The port; 0 takes any free one [default: 8417, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub async fn main(args: Args, context: &Context) -> Result<Exit> {
    if !args.dir.is_dir() {
        refuse!(
            "there is no folder {}; `mesamask run` makes one",
            args.dir.display()
        );
    }
    let listen = |port| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| bad_input!("cannot listen on port {port}: {error}"))
    };
    let listener = args
        .port
        .map_or_else(|| listen(USUAL_PORT).or_else(|_| listen(0)), listen)?;
    context
        .console
        .say(&format!("http://{}/", listener.local_addr()?))?;
    context
        .console
        .tell(&format!("Serving {}. Ctrl-C stops.", args.dir.display()));
    serve(
        listener,
        Site::new(args.dir, context.environment.config.traits()),
    )
    .await
    .map(|()| Exit::Done)
}
