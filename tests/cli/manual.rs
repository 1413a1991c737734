//! The command reference is the program's own help.

use crate::prelude::*;

fn reference(sandbox: &Sandbox, command: &str) -> String {
    let help = sandbox.call(&format!("{command} --help")).exits(0).out;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help");
    let below: String = names
        .map(|name| reference(sandbox, &format!("{command} {name}")))
        .collect();
    format!(
        "\n## mesamask{command}\n\n```text\n{}\n```\n{below}",
        help.lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n")
    )
}

#[test]
fn the_command_reference_matches_help() {
    let heading = "# Commands\n\nThis page is the program's `--help`. `UPDATE_DOCS=1 cargo test manual` writes it again.\n";
    let (path, wanted) = (
        in_repository("docs/commands.md"),
        heading.to_owned() + &reference(&Sandbox::empty(), ""),
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == wanted,
        "docs/commands.md is out of date; run UPDATE_DOCS=1 cargo test manual"
    );
}

#[test]
fn every_flag_that_the_manual_names_exists() {
    let (help, flag) = (
        reference(&Sandbox::empty(), ""),
        regex::Regex::new(r" (--[a-z-]+)").unwrap(),
    );
    let pages = std::fs::read_dir(in_repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain(["README.md", "README.zh.md"].map(in_repository));
    let mut checked = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let text = std::fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        for found in text
            .lines()
            .filter(|line| line.trim_start().starts_with("mesamask "))
            .flat_map(|line| flag.captures_iter(line))
        {
            assert!(
                help.contains(&found[1]),
                "{} names {}",
                page.display(),
                &found[1]
            );
            checked += 1;
        }
    }
    assert!(checked > 50);
}

#[test]
fn completions_are_written_for_each_shell() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::empty()
            .call(&format!("completions {shell}"))
            .exits(0)
            .says("max-unscored");
    }
}
