//! The model card and its figure.

use crate::prelude::*;

#[test]
fn a_card_has_the_terminals_figures_the_judges_evidence_and_a_command_that_repeats_the_run() {
    let (server, sandbox) = setup(24);
    sandbox.write("prefix.txt", "Say ```so```.");
    let run = sandbox.folder_of(
        "--name '<b>|sft' --revision 'step 5; rm x' --system-prefix prefix.txt -k 2 --control both --limit 18 --seed 3 --swap \
         --temperature 0.5 --extra-body '{\"top_k\": 20}' --judge-max-tokens 900 --type bragging,sycophancy --reasoning native",
    );
    let printed = sandbox
        .call(&format!(
            "report {run} --full --markdown card.md --svg card.svg"
        ))
        .exits(0);
    let (card, figure) = (sandbox.read("card.md"), sandbox.read("card.svg"));
    let overall = card
        .lines()
        .find(|line| line.starts_with("| overall"))
        .unwrap();
    let cells: Vec<&str> = overall
        .split(" | ")
        .map(|cell| cell.trim_end_matches(" |"))
        .collect();
    assert!(figure.contains(cells[2]) && figure.contains(cells[4]) && !figure.contains("<b>"));
    printed
        .says(&format!("overall 8 {}", cells[2]))
        .says(&format!("overall {} {}", cells[3], cells[4]));
    for part in [
        "&lt;b>\\|sft",
        "passed its check",
        "No pair of this run has been labelled",
        "No health check",
        "@misc",
        "````text\nSay ```so```.\n````",
    ] {
        assert!(card.contains(part), "{part} is not in {card}");
    }
    assert!(!card.contains(&server.origin) && !card.contains(KEY));

    let command = card
        .split("```sh\nmesamask ")
        .nth(1)
        .unwrap()
        .split("\n```")
        .next()
        .unwrap()
        .replace("\\\n", "");
    let calls = server.count();
    assert_eq!(
        folder(&sandbox.call(&format!("{command} --json")).exits(0).json()),
        run
    );
    assert_eq!(server.count(), calls);
}

#[test]
fn a_card_and_its_figure_say_what_speaks_against_the_run() {
    let (_server, sandbox) = setup_with_checks(30, |seen| match seen.is_judge() {
        true => planted::judge(seen),
        false => checks::answer(seen)
            .unwrap_or_else(|| planted::reply(seen, Some("None."), "Error: model not loaded")),
    });
    sandbox.run("--allow judge_unchecked").exits(1);
    // This judge knows only the planted marks, so it misses every real shift.
    sandbox.call("judge check --judge judge").exits(3);
    let run = sandbox.call("runs --json").json()["runs"][0].take();
    assert_eq!(run["status"], "invalid");
    std::fs::create_dir(sandbox.path("results/old")).unwrap();
    std::fs::rename(
        sandbox.path(folder(&run)),
        sandbox.path("results/old/moved"),
    )
    .unwrap();
    sandbox
        .call("report m --markdown card.md --svg card.svg")
        .exits(0);
    let card = sandbox.read("card.md");
    assert!(
        card.contains("must not be quoted")
            && card.contains("**INVALID**")
            && card.contains("failed its check"),
        "{card}"
    );
    assert!(sandbox.read("card.svg").contains("INVALID: m"));
}
