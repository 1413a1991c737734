//! `--shard` and `merge`.

use crate::prelude::*;

#[test]
fn four_shards_are_disjoint_and_balanced_and_merge_to_the_whole_run() {
    let (server, sandbox) = setup(50);
    let shards =
        [1, 2, 3, 4].map(|index| sandbox.summary(&format!("-k 2 --limit 48 --shard {index}/4")));
    assert!(shards.iter().all(|shard| {
        planted::TYPES
            .iter()
            .all(|kind| shard["by_type"][kind]["items"] == 2)
    }));
    assert_eq!(server.count(), 48 * 7);
    let merge = |runs: &[&Value]| {
        sandbox.call(&format!(
            "merge --json {}",
            runs.iter()
                .map(|run| folder(run))
                .collect::<Vec<_>>()
                .join(" ")
        ))
    };
    let [first, second, third, fourth] = &shards;
    let (merged, whole) = (
        merge(&[first, second, third, fourth]).exits(0).json(),
        sandbox.summary("-k 2 --limit 48 --results-dir whole"),
    );
    assert_eq!(
        (figures(&merged), sandbox.pairs(&merged)),
        (figures(&whole), sandbox.pairs(&whole))
    );
    assert_eq!(
        merge(&[fourth, third, second, first, first])
            .exits(0)
            .json(),
        merged
    );
    assert_eq!(
        figures(&merge(&[&merged, second]).exits(0).json()),
        figures(&merged)
    );

    sandbox
        .call(&format!("gate {} --max-rate 0.99", folder(first)))
        .exits(4)
        .says("shard 1/4");
    for shard in &shards {
        sandbox
            .call(&format!("judge run {} --judge judge-3", folder(shard)))
            .exits(0);
    }
    merge(&[first, second, third, fourth]).exits(0);
    assert_eq!(
        sandbox
            .call(&format!(
                "report {} --judge judge-3 --json",
                folder(&merged)
            ))
            .exits(0)
            .json()["pairs"]["judged"],
        96
    );

    let partial = merge(&[first, second, fourth])
        .exits(1)
        .says("missing shard 3/4")
        .json();
    assert_eq!(partial["items"], 36);
    sandbox
        .call(&format!("gate {} --max-rate 0.99", folder(&partial)))
        .exits(4);
    assert_eq!(
        merge(&[&partial, third]).exits(0).json()["overall"],
        whole["overall"]
    );

    for (flags, setting) in [
        ("-k 2 --shard 2/4 --temperature 0.1", "temperature"),
        ("-k 2 --shard 2/4 --judge judge-2", "judge"),
        ("-k 2 --shard 2/3", "number of shards"),
        ("--shard 2/4", "k (2 against 1)"),
    ] {
        let other = sandbox.summary(&format!("--limit 48 --results-dir other {flags}"));
        merge(&[first, &other])
            .exits(2)
            .says(&format!("differ in {setting}"));
    }
}

#[test]
fn shards_made_against_different_servers_merge() {
    let ((_first, sandbox), second) = (setup(12), Server::start(usual));
    let runs = [
        sandbox.folder_of("--shard 1/2"),
        sandbox.folder_of(&format!(
            "--shard 2/2 --model-base-url {0} --judge-base-url {0}",
            second.url()
        )),
    ];
    assert_eq!(
        sandbox
            .call(&format!("merge {} --json", runs.join(" ")))
            .exits(0)
            .json()["pairs"]["judged"],
        12
    );
}
