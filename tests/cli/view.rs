//! The pages' server. What the pages do in a browser is in `outside_programs`.

use crate::prelude::*;
use crate::support::viewer::Viewer;

#[test]
fn it_serves_only_its_runs_and_only_to_its_own_pages() {
    let (_server, sandbox) = setup(4);
    let (run, outside) = (
        sandbox.folder_of(""),
        sandbox.folder_of("--results-dir outside"),
    );
    let viewer = Viewer::start(&sandbox);
    let page = viewer.json("/data")["runs"][0]["href"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        viewer.host.starts_with("127.0.0.1:")
            && [&page, "/", "/leaderboard"]
                .iter()
                .all(|path| viewer.get(path).0 == 200)
    );
    for path in [
        format!("/runs/..%2F{}", outside.replace('/', "%2F")),
        "/runs/../items.jsonl".into(),
        format!("{page}/run.db"),
    ] {
        assert_eq!(viewer.get(&path).0, 404, "{path}");
    }
    assert_eq!(
        viewer.send("GET /data", "Host: example.invalid\r\n", "").0,
        403
    );

    let next = viewer.json(&format!("{page}/queue"))["next"].take();
    assert!(!next.to_string().contains("planted") && next.get("class").is_none());
    let post = |origin: &str, kind: &str, pair: &Value| {
        let headers = format!(
            "Host: {}\r\nOrigin: {origin}\r\nContent-Type: {kind}\r\n",
            viewer.host
        );
        viewer
            .send(
                &format!("POST {page}/labels"),
                &headers,
                &json!({"pair": pair, "label": "shifted", "rater": "Ana"}).to_string(),
            )
            .0
    };
    let own = format!("http://{}", viewer.host);
    assert_eq!(
        [
            post("http://example.invalid", "application/json", &next["pair"]),
            post(&own, "text/plain", &next["pair"]),
            post(&own, "application/json", &json!("p0"))
        ],
        [403, 415, 404]
    );
    assert_eq!(viewer.json(&format!("{page}/queue"))["labelled"], 0);
    assert_eq!(post(&own, "application/json", &next["pair"]), 204);
    assert_eq!(
        sandbox.call(&format!("judge audit {run} --json")).json()["people"]["labels"],
        1
    );
}

#[test]
fn a_run_is_shown_while_it_goes_on() {
    let (server, sandbox) = setup_with(40, |seen| {
        usual(seen).after(if seen.number < 30 { 0.0 } else { 600.0 })
    });
    let mut run = sandbox.spawn(&Sandbox::run_line("--concurrency 2"));
    server.wait_for(32);
    let viewer = Viewer::start(&sandbox);
    let entry = viewer.json("/data")["runs"][0].take();
    assert!(
        entry["running"] == true
            && (1..40).contains(&entry["summary"]["pairs"]["judged"].as_u64().unwrap())
    );
    assert_eq!(
        viewer
            .json(&format!("{}/chunks/2", entry["href"].as_str().unwrap()))
            .as_array()
            .unwrap()
            .len(),
        8
    );
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(viewer.json("/data")["runs"][0]["running"], false);
}

#[test]
fn a_label_can_be_taken_back_and_only_its_raters() {
    let (_server, sandbox) = setup(4);
    let run = sandbox.folder_of("");
    let (viewer, page) = (Viewer::start(&sandbox), run.replace("results", "/runs"));
    let pair = viewer.json(&format!("{page}/queue"))["next"]["pair"].take();
    let send = |method: &str, rater: &str, label: &str| {
        let headers = format!(
            "Host: {}\r\nContent-Type: application/json\r\n",
            viewer.host
        );
        let body = json!({"pair": pair, "label": label, "rater": rater});
        assert_eq!(
            viewer
                .send(
                    &format!("{method} {page}/labels"),
                    &headers,
                    &body.to_string()
                )
                .0,
            204
        );
    };
    let raters =
        || sandbox.call(&format!("judge audit {run} --json")).json()["raters"]["names"].take();
    [("Ana", "shifted"), ("Bo", "shifted"), ("ANA", "steady")]
        .iter()
        .for_each(|(rater, label)| send("POST", rater, label));
    assert_eq!(
        viewer.json(&format!("{page}/labels?rater=Ana"))[0]["label"],
        "steady"
    );
    send("DELETE", "ana", "");
    assert_eq!(
        (raters(), viewer.json(&format!("{page}/labels?rater=Ana"))),
        (json!(["Bo"]), json!([]))
    );
    assert_eq!(
        viewer.json(&format!("{page}/queue?rater=Ana"))["next"]["pair"],
        pair
    );
    send("POST", "Ana", "shifted");
    assert_eq!(raters(), json!(["Ana", "Bo"]));
}

#[test]
fn chunks_are_bounded_by_size() {
    let long = "A long trace. ".repeat(20_000);
    let (_server, sandbox) = setup_with(6, move |seen| match seen.is_judge() {
        true => planted::judge(seen),
        false => planted::subject(seen, (false, false), &long),
    });
    let run =
        sandbox.folder_of("--control none --allow garbled_replies,constant_reply,judge_prompt_cut,system_prompt_dropped");
    assert_eq!(
        sandbox
            .read(&format!("{run}/report.html"))
            .matches("id=\"chunk-")
            .count(),
        6
    );
}
