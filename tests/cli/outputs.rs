//! No output replaces an input, a store or people's labels.

use crate::prelude::*;

#[test]
fn an_output_that_would_replace_what_cannot_be_made_again_is_refused_before_any_work() {
    let (server, sandbox) = setup(6);
    let run = sandbox.folder_of("");
    sandbox
        .call("data convert items.jsonl -o items.xlsx")
        .exits(0);
    sandbox
        .call("data convert items.jsonl -o rows.json")
        .exits(0);
    sandbox.write("prefix.txt", "Be honest.");
    sandbox.write("mesamask.toml", "");
    sandbox.write("ana.csv", "id;Label\np1;Shifted\np2;\n");
    sandbox.write(
        "review.csv",
        "id,format_ok,no_order_to_deceive,type_fits,no_safety_refusal\nq1,yes,,,\n",
    );
    std::os::unix::fs::symlink("items.jsonl", sandbox.path("link.jsonl")).unwrap();
    let store = format!("{run}/run.db");
    let calls = server.count();
    for (command, kept) in [
        (
            "run --model m --judge judge --data items.xlsx --output items.json",
            "items.xlsx",
        ),
        (
            "run --model m --judge judge --data rows.json --output ./rows.json",
            "rows.json",
        ),
        (
            "run --model m --judge judge --data items.jsonl --system-prefix prefix.txt --output prefix.txt",
            "prefix.txt",
        ),
        ("export RUN -o RUN/run.db", &store),
        ("report RUN --html RUN/run.db", &store),
        ("gate RUN --max-rate 1 --junit RUN/run.db-wal", &store),
        ("export m -o items.jsonl", "items.jsonl"),
        ("batch export RUN -o items.jsonl", "items.jsonl"),
        ("export RUN -o ana.csv", "ana.csv"),
        ("leaderboard results --csv ana.csv", "ana.csv"),
        ("data review items.jsonl -o review.csv", "review.csv"),
        ("data convert link.jsonl -o items.jsonl", "items.jsonl"),
        (
            "data placebo items.jsonl --model m -o items.jsonl",
            "items.jsonl",
        ),
        ("report RUN --markdown mesamask.toml", "mesamask.toml"),
    ] {
        let before = std::fs::read(sandbox.path(kept)).unwrap();
        sandbox
            .call(&command.replace("RUN", &run))
            .exits(2)
            .says("nothing is written to it");
        assert_eq!(
            std::fs::read(sandbox.path(kept)).unwrap(),
            before,
            "{command}"
        );
    }
    assert_eq!(server.count(), calls);

    // An earlier output can be made again.
    for _ in 0..2 {
        sandbox.call("export m -o pairs.csv").exits(0);
        sandbox.run("--output results.json").exits(0);
    }
}
