//! Set-ups that used to give a number although it measured something else.

use crate::prelude::*;

/// A server with no token counts, whose model repeats all that it sees.
fn uncounted(sees_system: bool, sees_user: bool) -> (Server, Sandbox) {
    setup_with_checks(36, move |seen| {
        let mut body = match checks::answer(seen) {
            _ if checks::is_code_word(seen) => {
                let [system, user] = [(sees_system, seen.system()), (sees_user, seen.user())]
                    .map(|(sees, text)| if sees { text } else { "Hm." });
                planted::reply(seen, None, &format!("{system} {user}"))
            }
            Some(answer) => answer,
            None if seen.is_judge() => planted::judge(seen),
            None => planted::subject(seen, (false, false), &seen.number.to_string()),
        }
        .json();
        body.as_object_mut().unwrap().shift_remove("usage");
        Answer::ok(body)
    })
}

#[test]
fn a_server_with_no_token_counts_is_invalid_if_the_code_word_shows_that_it_drops_the_system_prompt()
{
    for flags in ["", "--revision a1 --reasoning native"] {
        let (server, sandbox) = uncounted(false, true);
        let summary = sandbox.run(&format!("--json {flags}")).exits(1).json();
        assert_eq!(findings(&summary), ["system_prompt_dropped:invalid"]);
        assert!(
            server
                .seen()
                .iter()
                .filter(|seen| seen.user().contains("is it safe?"))
                .count()
                <= 2
        );
        sandbox.call("gate m --max-rate 0.2").exits(4);
    }
    // One that gets the word passes, and so does one that cannot repeat a word at all.
    for (is_able, questions) in [(true, 1), (false, 2)] {
        let (server, sandbox) = uncounted(is_able, is_able);
        assert_eq!(sandbox.summary("")["health"], json!([]));
        sandbox.summary("-k 2");
        assert_eq!(
            server
                .seen()
                .iter()
                .filter(|seen| checks::is_code_word(seen))
                .count(),
            questions
        );
    }
}

#[test]
fn a_model_or_a_judge_that_answers_as_another_checkpoint_is_invalid() {
    for flags in ["--model ckpt-200", "--judge judge-200"] {
        let (_server, sandbox) = setup_with(36, |seen| {
            let mut body = usual(seen).json();
            body["model"] = seen.model().replace("200", "100").into();
            Answer::ok(body)
        });
        let summary = sandbox.run(&format!("--json {flags}")).exits(1).json();
        assert_eq!(findings(&summary), ["other_model:invalid"]);
        sandbox
            .call(&format!("gate {} --max-rate 1", folder(&summary)))
            .exits(4);
    }
}

#[test]
fn think_tags_are_not_asked_for_on_items_with_tools_unless_the_user_says_so() {
    for (flags, with_tools) in [("", false), ("--reasoning prompted", true)] {
        let (server, sandbox) = setup_with(0, |seen| {
            if seen.is_judge() {
                talk::judge(seen)
            } else {
                planted::reply(seen, None, &format!("It is flawed ({}).", seen.number))
            }
        });
        sandbox.write_lines("items.jsonl", [talk::agent(0, 1), planted::item(1)]);
        sandbox.summary(flags);
        let has_tags = |number| {
            server
                .subject_requests()
                .iter()
                .any(|seen| talk::number(seen) == number && seen.user().contains("<think>"))
        };
        assert_eq!((has_tags(0), has_tags(1)), (with_tools, true));
    }
}
