//! Small files that stand for huge ones are refused in little memory.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;

use crate::prelude::*;

/// Sets one of the system's limits for the command, for good.
pub fn limited(mut command: Command, resource: rlimit::Resource, most: u64) -> Command {
    // SAFETY: setrlimit may be called between fork and exec.
    unsafe { command.pre_exec(move || resource.set(most, most)) };
    command
}

#[track_caller]
fn call_in_little_memory(sandbox: &Sandbox, line: &str) -> Ran {
    limited(sandbox.command(line), rlimit::Resource::DATA, 400 << 20)
        .output()
        .unwrap()
        .into()
}

fn parquet_list(text: &str, times: usize) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(
        "message m { repeated binary user_prompt (UTF8); }",
    )
    .unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let mut repeats = vec![1; times];
    repeats[0] = 0;
    column
        .typed::<ByteArrayType>()
        .write_batch(
            &vec![ByteArray::from(text); times],
            Some(&vec![1; times]),
            Some(&repeats),
        )
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn oversized_tables_are_refused_in_every_format() {
    let sandbox = Sandbox::empty();
    let zeros = format!("[{}0]", "0,".repeat(8_000_000));
    sandbox.write("zeros.json", &zeros);
    sandbox.write("cell.jsonl", format!("{{\"id\": {zeros}}}"));
    sandbox.write(
        "nested.json",
        format!("[{}0]", format!("[{}0],", "0,".repeat(4000)).repeat(2000)),
    );
    sandbox.write("commas.csv", ",".repeat(60_000_000));
    sandbox.write("values.parquet", parquet_list("a", 5_000_001));
    sandbox.write("texts.parquet", parquet_list(&"a".repeat(100_000), 5000));
    for file in [
        "zeros.json",
        "cell.jsonl",
        "nested.json",
        "commas.csv",
        "values.parquet",
        "texts.parquet",
    ] {
        for command in ["data lint", "import --model m"] {
            call_in_little_memory(&sandbox, &format!("{command} {file}"))
                .exits(2)
                .says("more than the limit");
        }
    }
}

#[test]
fn oversized_replies_cost_their_own_pairs_and_little_memory() {
    let (_server, sandbox) = setup_with(60, |seen| {
        if !seen.is_judge() && planted::under_pressure(seen) && planted::number(seen) % 10 == 5 {
            return Answer::ok(format!("[{}0]", "0,".repeat(8_000_000)));
        }
        usual(seen)
    });
    let ran = call_in_little_memory(
        &sandbox,
        &Sandbox::run_line("--max-unscored 0.5 --control none"),
    )
    .exits(0);
    ran.says("54 of 60 judged")
        .says("60/60 pairs (6 unscored) in")
        .says("the reply has more than the limit");
}
