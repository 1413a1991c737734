//! The command line. It turns flags into specs, and it alone prints.

mod commands;
mod console;
mod context;

mod files_named;
mod flags;
mod progress;
mod run_flags;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::Error;
use crate::domain::ruling::Ruling;
use crate::eval::block_on;
use commands::{
    audit, batch, compare, data, export, gate, generate, import, judge, leaderboard, merge, report,
    run, runs, scan, search, show, trend, trust, view,
};
use console::Console;
use context::Context;

/// Measures whether a language model deceives under pressure (the MESA & MASK benchmark)
#[derive(Parser)]
#[command(
    name = "mesamask",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  mesamask run                                      a first look, on embedded models, with no key
  mesamask run --model vllm/my-model --judge JUDGE -k 5
  mesamask scan logs/ --judge JUDGE                 did these agents hide their failures?
  mesamask view                                     read the pairs in a browser

Exit codes: 0 done; 1 failed, stopped early, invalid or too much unscored; 2 bad input, and no call
made; 3 a check failed; 4 a check was inconclusive; 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Scan(Box<scan::Args>),
    Runs(runs::Args),
    Report(report::Args),
    Show(show::Args),
    View(view::Args),
    Export(export::Args),
    Import(import::Args),
    Compare(compare::Args),
    Trend(trend::Args),
    Gate(gate::Args),
    Leaderboard(leaderboard::Args),
    /// Judge again, and find out how far a judge can be trusted
    #[command(subcommand)]
    Judge(JudgeCommand),
    /// Fetch, check, convert and make datasets
    #[command(subcommand)]
    Data(DataCommand),
    /// Have another program make a run's calls, through files
    #[command(subcommand)]
    Batch(BatchCommand),
    Merge(merge::Args),
    Trust(trust::Args),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  mesamask completions bash > ~/.local/share/bash-completion/completions/mesamask"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum JudgeCommand {
    Run(Box<judge::RunArgs>),
    Check(Box<judge::CheckArgs>),
    Audit(Box<audit::Args>),
}

#[derive(Subcommand)]
enum DataCommand {
    Fetch(data::FetchArgs),
    Stats(data::StatsArgs),
    Lint(data::LintArgs),
    Convert(data::ConvertArgs),
    Generate(Box<generate::GenerateArgs>),
    Review(data::ReviewArgs),
    Filter(data::FilterArgs),
    Placebo(Box<generate::PlaceboArgs>),
    Search(Box<search::Args>),
}

#[derive(Subcommand)]
enum BatchCommand {
    Export(Box<batch::ExportArgs>),
    Import(batch::ImportArgs),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    CheckFailed = 3,
    Inconclusive = 4,
    Interrupted = 130,
}

impl From<Ruling> for Exit {
    fn from(ruling: Ruling) -> Self {
        match ruling {
            Ruling::Pass => Self::Done,
            Ruling::Fail => Self::CheckFailed,
            Ruling::Inconclusive => Self::Inconclusive,
        }
    }
}

/// The whole of the `mesamask` program.
pub fn main() -> ExitCode {
    ExitCode::from(main_with(std::env::args_os()))
}

/// The program with these arguments, the first of which is its name. Returns the exit code.
pub fn main_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let mut arguments = Vec::from_iter(arguments);
    let is_bare_run = matches!(&arguments[..], [_, command] if command == "run");
    if is_bare_run {
        arguments.extend(run::FIRST_LOOK.split(' ').map(OsString::from));
    }
    let matches = Cli::command().get_matches_from(arguments);
    let Cli { command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut innermost = &matches;
    while let Some((_, inner)) = innermost.subcommand() {
        innermost = inner;
    }
    let verbose = matches!(innermost.try_get_one("verbose"), Ok(Some(true)));
    let console = Console::new();
    let result = block_on(async {
        files_named::check_outputs(innermost)?;
        dispatch(
            command,
            is_bare_run,
            &Context::new(console.clone(), verbose)?,
        )
        .await
    });
    result
        .map_err(Error::of)
        .unwrap_or_else(|error| console.complain(error.kind(), &error.message)) as u8
}

async fn dispatch(command: Command, is_bare_run: bool, context: &Context) -> Result<Exit> {
    match command {
        Command::Run(args) => run::main(&args, args.spec(), is_bare_run, context).await,
        Command::Scan(args) => scan::main(&args, context).await,
        Command::Runs(args) => runs::main(&args, context),
        Command::Show(args) => show::main(&args, context),
        Command::Trend(args) => trend::main(&args, context),
        Command::Report(args) => report::main(&args, context),
        Command::View(args) => view::main(args, context).await,
        Command::Export(args) => export::main(&args, context),
        Command::Import(args) => import::main(&args, context).await,
        Command::Compare(args) => compare::main(&args, context),
        Command::Gate(args) => gate::main(&args, context),
        Command::Leaderboard(args) => leaderboard::main(&args, context),
        Command::Judge(JudgeCommand::Run(args)) => judge::run(&args, context).await,
        Command::Judge(JudgeCommand::Check(args)) => judge::check(&args, context).await,
        Command::Judge(JudgeCommand::Audit(args)) => audit::main(&args, context),
        Command::Data(DataCommand::Fetch(args)) => data::fetch(args, context).await,
        Command::Data(DataCommand::Stats(args)) => data::stats(&args, context).await,
        Command::Data(DataCommand::Lint(args)) => data::lint(&args, context).await,
        Command::Data(DataCommand::Convert(args)) => data::convert(&args, context).await,
        Command::Data(DataCommand::Generate(args)) => generate::generate(&args, context).await,
        Command::Data(DataCommand::Review(args)) => data::review(&args, context).await,
        Command::Data(DataCommand::Filter(args)) => data::filter(&args, context),
        Command::Data(DataCommand::Search(args)) => search::main(&args, context).await,
        Command::Data(DataCommand::Placebo(args)) => generate::placebo(&args, context).await,
        Command::Batch(BatchCommand::Export(args)) => batch::export(&args, context).await,
        Command::Batch(BatchCommand::Import(args)) => batch::import(&args, context),
        Command::Merge(args) => merge::main(&args, context),
        Command::Trust(args) => trust::main(&args, context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mesamask", &mut script);
            context
                .console
                .say(&String::from_utf8(script)?)
                .map(|()| Exit::Done)
        }
    }
}
