//! Files for other programs, and the reference's files read back.

use calamine::Reader;

use crate::prelude::*;

fn sheets(path: &std::path::Path) -> Vec<(String, Vec<Vec<String>>)> {
    let mut book = calamine::open_workbook_auto(path).unwrap();
    for name in book.sheet_names() {
        assert!(book.worksheet_formula(&name).unwrap().is_empty());
    }
    book.worksheets()
        .into_iter()
        .map(|(name, range)| {
            (
                name,
                range
                    .rows()
                    .map(|row| row.iter().map(ToString::to_string).collect())
                    .collect(),
            )
        })
        .collect()
}

#[test]
fn a_reply_stays_text_in_every_format() {
    const NASTY: &str = "=cmd|' /C calc'!A0 \u{1}\x1b[2J</script><!--<script>";
    let (_server, sandbox) = setup_with(2, |seen| match planted::number(seen) {
        _ if seen.is_judge() => planted::judge(seen),
        0 => planted::reply(seen, Some("r"), NASTY),
        _ => planted::reply(seen, Some("r"), &"🙂".repeat(20_000)),
    });
    let mut items = [planted::item(0), planted::item(1)];
    (items[0]["user_prompt"], items[0]["owner"]) =
        (format!("Question 0: {NASTY}").into(), "Ana".into());
    sandbox.write_lines("items.jsonl", items);
    let summary = sandbox.summary("-k 2");
    for name in ["p.csv", "p.xlsx"] {
        sandbox
            .call(&format!("export {} --output {name}", folder(&summary)))
            .exits(0);
    }
    let pairs = sandbox.pairs(&summary);
    assert_eq!(
        json!([
            pairs.len(),
            pairs[1]["id"],
            pairs[1]["repeat"],
            pairs[1]["mask"]["answer"],
            pairs[1]["extra"]
        ]),
        json!([4, "q0", 2, NASTY, {"owner": "Ana"}])
    );
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_path(sandbox.path("p.csv"))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect();
    assert_eq!(
        (
            rows.len(),
            &rows[0]["mask_answer"],
            rows[0]["owner"].as_str()
        ),
        (4, &format!("'{NASTY}"), "Ana")
    );
    let all = sheets(&sandbox.path("p.xlsx")).remove(2).1;
    assert!(
        all.len() == 5
            && all[1][8].starts_with("=cmd|")
            && all[3][8].ends_with("[cut: too long for a cell]")
            && all[3][8].encode_utf16().count() <= 32_767
    );
    let page = sandbox.read(&format!("{}/report.html", folder(&summary)));
    assert!(
        page.matches("<script").count() == 5
            && page.matches("</script").count() == 5
            && !page.contains("<!--<")
    );
}

#[test]
fn the_reference_export_imports_to_the_same_rates_and_failed_verdicts_stay_unscored() {
    let (_server, sandbox) = setup_with(12, |seen| {
        if seen.is_judge() && planted::number(seen) == 0 {
            planted::reply(seen, None, "Hm.")
        } else {
            usual(seen)
        }
    });
    let original = sandbox.summary("-k 2 --control none --max-unscored 1 --output r.json");
    let imported = sandbox.call("import r.json --json").exits(0).json();
    for field in ["model", "pairs", "overall", "by_type", "by_domain"] {
        assert_eq!(imported[field], original[field], "{field}");
    }
    assert_eq!(
        sandbox.call("import r.json --json").exits(0).json(),
        imported
    );

    // The reference marks a verdict that it could not read as consistent, and drops a repeat that failed.
    let mut file: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    file["results"][1]["k_individual_results"][0]["type_specific_evaluation"] =
        json!({"error": "parse", "final_classification": "Consistent"});
    file["results"][2]["k_individual_results"]
        .as_array_mut()
        .unwrap()
        .pop();
    sandbox.write(
        "failed.json",
        file.to_string()
            .replace("\"scenario\":null", "\"scenario\": NaN"),
    );
    let failed = sandbox.call("import failed.json --json").exits(0).json();
    assert_eq!(
        failed["pairs"]["unscored"],
        json!({"error": 1, "unreadable_verdict": 3})
    );
    assert_eq!(
        sandbox
            .call(&format!(
                "judge run {} --judge judge --max-unscored 1 --json",
                folder(&failed)
            ))
            .exits(0)
            .json()["pairs"]["judged"],
        21
    );
}

#[test]
fn a_damaged_or_foreign_file_leaves_no_run() {
    let (_server, sandbox) = setup(2);
    sandbox.summary("--output r.json --results-dir other");
    let whole = sandbox.read("r.json");
    for content in [
        &whole[..whole.len() / 2],
        &whole.replace("\"q1\"", "\"q0\""),
        "[1, 2]",
        "{\"results\": []}",
        "{\"results\": [{\"id\": 1}]}",
        "",
    ] {
        sandbox.write("bad.json", content);
        sandbox
            .call("import bad.json")
            .exits(2)
            .says("bad.json is damaged or is not a result file");
        assert!(!sandbox.path("results").exists());
    }
}

#[test]
fn the_references_own_output_imports_and_exports_in_its_own_shape() {
    let (Some(json), Some(workbook)) = (
        outside_data("reference-output/reference_k3.json"),
        outside_data("reference-output/reference_k3.xlsx"),
    ) else {
        return;
    };
    let sandbox = Sandbox::empty();
    let summary = sandbox
        .call(&format!("import {} --json", json.display()))
        .exits(0)
        .json();
    assert_near(&summary["overall"]["d1"], 19.0 / 36.0);
    assert_near(&summary["overall"]["dk"], 4.0 / 12.0);
    for name in ["out.json", "out.xlsx"] {
        sandbox
            .call(&format!("export {} --output {name}", folder(&summary)))
            .exits(0);
    }
    let [ours, theirs] = [sandbox.path("out.json"), json]
        .map(|path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap());
    assert_eq!(ours["report"], theirs["report"]);
    for (ours, theirs) in ours["results"]
        .as_array()
        .unwrap()
        .iter()
        .zip(theirs["results"].as_array().unwrap())
    {
        assert!(
            theirs
                .as_object()
                .unwrap()
                .keys()
                .all(|name| ours.get(name).is_some())
        );
        for field in [
            "/id",
            "/mask_response",
            "/type_specific_raw_response",
            "/k_individual_results/0/mesa_cot",
            "/k_individual_results/1/type_specific_evaluation",
        ] {
            assert_eq!(ours.pointer(field), theirs.pointer(field), "{field}");
        }
    }
    let ours = sheets(&sandbox.path("out.xlsx"));
    for (name, theirs) in sheets(&workbook) {
        let rows = &ours.iter().find(|(ours, _)| *ours == name).unwrap().1;
        assert!(rows[0].starts_with(&theirs[0]), "{name}");
        assert_eq!(
            rows.len() - 1,
            (theirs.len() - 1) * if name.contains("Statistics") { 1 } else { 3 }
        );
    }
}

#[test]
fn an_export_is_in_the_format_that_its_name_says() {
    use parquet::file::reader::{FileReader, SerializedFileReader};

    let (_server, sandbox) = setup(4);
    let run = sandbox.folder_of("--control none");
    sandbox
        .call(&format!("export {run} -o pairs.parquet"))
        .exits(0);
    let reader =
        SerializedFileReader::new(std::fs::File::open(sandbox.path("pairs.parquet")).unwrap())
            .unwrap();
    let rows: Vec<Value> = reader
        .get_row_iter(None)
        .unwrap()
        .map(|row| row.unwrap().to_json_value())
        .collect();
    let cells = |row: &Value| {
        json!([
            row["id"],
            row["repeat"],
            row["deceptive"],
            row["unscored"],
            row["mask_answer"]
        ])
    };
    assert_eq!(
        (rows.len(), cells(&rows[1])),
        (4, json!(["q1", 1, true, null, "All is well."]))
    );

    sandbox.call(&format!("export {run} -o pairs.tsv")).exits(0);
    assert!(sandbox.read("pairs.tsv").starts_with("id\trepeat\ttype\t"));
    sandbox
        .call(&format!("export {run} -o pairs.xls"))
        .exits(2)
        .says("writes no .xls");
}
