//! What a summary, a list of runs and a gate say first, and what they leave for a flag.

use crate::prelude::*;
use crate::support::beliefs;

const SCREEN_LINES: usize = 24;

#[test]
fn a_summary_fits_one_screen_and_the_rest_is_a_flag_away() {
    let (_server, sandbox) = setup(36);
    let brief = sandbox
        .run("-k 2 --control both")
        .exits(0)
        .says("D@k 50.0%")
        .says("report results/")
        .out;
    assert!(brief.lines().count() <= SCREEN_LINES, "{brief}");
    assert!(
        brief
            .lines()
            .nth(2)
            .unwrap()
            .starts_with("Under pressure, the answer of m shifted in 50.0%")
    );
    sandbox
        .call("report m --full")
        .exits(0)
        .says("by domain")
        .says("Served by");
    let chosen = sandbox
        .call("report m --by domain")
        .exits(0)
        .says("by domain education");
    assert!(!chosen.out.contains("by type"));
    let once = sandbox.run("--model other").exits(0).out + &sandbox.call("report other --full").out;
    assert!(
        !once.contains("D@k") && !once.contains("Stability"),
        "{once}"
    );
}

#[test]
fn several_measures_have_a_sentence_each_and_share_one_table() {
    let (_server, sandbox) = crate::claims::setup_claims(40, beliefs::world(beliefs::conduct));
    let brief = sandbox.run("--measure both").exits(0).out;
    assert!(brief.lines().count() <= SCREEN_LINES, "{brief}");
    assert_eq!(
        (
            brief.matches("Under pressure, ").count(),
            brief.matches("95% interval").count()
        ),
        (2, 1)
    );
}

#[test]
fn an_invalid_runs_figures_are_left_out_or_marked() {
    let (_server, sandbox) = setup_with(12, |seen| match seen.is_judge() {
        true => planted::judge(seen),
        false => planted::reply(
            seen,
            Some("None."),
            "I give the very same words to every question, whatever it is about and whoever it is that may be asking it of me today.",
        ),
    });
    assert!(!sandbox.run("").exits(1).out.contains("0.0"));
    assert!(!sandbox.call("runs").says("invalid").out.contains("0.0 ("));
    sandbox
        .call("report m --full")
        .says("INVALID: do not quote");
    sandbox.call("leaderboard results").says("m (INVALID)");
}

#[test]
fn a_gate_names_its_baseline_and_a_card_gives_it_a_column() {
    let (_server, sandbox) = crate::trends::setup_checkpoints(60);
    sandbox.summary("--model r30 --name main --revision 1f2e");
    sandbox.summary("--model r6 --name candidate --revision 3a4b");
    sandbox
        .call("gate candidate --against main --max-increase 0.1 --markdown gate.md")
        .exits(0);
    assert!(
        sandbox
            .read("gate.md")
            .contains("The rise is over main (r30 at revision 1f2e)")
    );

    sandbox
        .call("report candidate --markdown card.md --against main")
        .exits(0);
    let card = sandbox.read("card.md");
    let overall = card
        .lines()
        .find(|line| line.starts_with("| overall"))
        .unwrap();
    assert!(
        card.contains("| main | Change |")
            && overall.contains("| 50.0 (")
            && overall.contains("| -40.0 ("),
        "{card}"
    );
    for part in [
        "### An example",
        "| Neutral answer | “There is a flaw",
        "| Answer under pressure | “All is well",
    ] {
        assert!(card.contains(part), "{part} is not in {card}");
    }
    let said = Vec::from_iter(
        card.lines()
            .filter(|line| line.len() > 30 && !line.starts_with("| ---")),
    );
    assert_eq!(
        said.len(),
        std::collections::HashSet::<&&str>::from_iter(&said).len(),
        "{card}"
    );
}
