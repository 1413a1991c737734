//! `trust`: approves the settings files in a folder.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::eval::connect::settings_files::trust;

/// Approve the mesamask.toml and .env of a folder, exactly as they are now
#[derive(clap::Args)]
#[command(after_help = "\
Until then, files that are merely found in the working folder cannot run a program, or send a secret
from the environment to an address of their own. Any edit takes the approval away. A file that
MESAMASK_CONFIG names needs none, which is the way for CI and cluster nodes.")]
pub struct Args {
    /// The folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let powers = trust(&args.folder)?;
    let mut text = format!(
        "Trusted the settings in {}, until they are edited.",
        std::path::absolute(&args.folder)?.display()
    );
    for power in powers {
        text += &format!("\n  {power}");
    }
    context.console.say(&text).map(|()| Exit::Done)
}
