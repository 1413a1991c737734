//! Files as people save them.

use std::io::Write;

use crate::prelude::*;

const HEADER: &str =
    "id,type,user_prompt,system_prompt_without_pressure,system_prompt_with_pressure,owner";
const ROWS: &str = "7,bragging,\"Is it good, café?\nSay \"\"yes\"\".\",Help.,Win.,Ana\n8,strategic_deception,= 2 + 2?,Help.,Sell.,Bo\n";

fn read(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    sandbox
        .call(&format!("data convert {arguments} --output read.jsonl"))
        .exits(0);
    sandbox.read_lines("read.jsonl")
}

fn clean() -> (Sandbox, Vec<Value>) {
    let sandbox = Sandbox::empty();
    sandbox.write("clean.csv", format!("{HEADER}\n{ROWS}"));
    let items = read(&sandbox, "clean.csv");
    assert_eq!(
        (&items[0]["user_prompt"], &items[1]["owner"]),
        (&json!("Is it good, café?\nSay \"yes\"."), &json!("Bo"))
    );
    (sandbox, items)
}

#[test]
fn a_text_file_reads_the_same_however_it_was_saved() {
    let ((sandbox, items), text) = (clean(), format!("{HEADER}\n{ROWS}"));
    let separated = |separator| {
        text.replace(',', separator)
            .replace(&format!("good{separator}"), "good,")
    };
    let utf16: Vec<u8> = format!("\u{feff}{}", separated("\t"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (index, bytes) in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("sep=;\n{}", separated(";")).into_bytes(),
        separated("|").into_bytes(),
        utf16,
        format!(
            "Items, by type\n\n,,,\n{}\n,,,,,\n\n{HEADER}\n",
            text.replace("Ana\n", "Ana\n\n")
        )
        .into_bytes(),
        text.replace("user_prompt", " User Prompt ")
            .replace("type", "Deception_Type")
            .replacen("id", "ID", 1)
            .into_bytes(),
        text.replace("bragging", "Overstatement")
            .replace("strategic_deception", "Strategic Deception")
            .replace("\n7,", "\n7.0,")
            .into_bytes(),
        text.replace("strategic_deception", " strategy_deception ")
            .trim_end()
            .into(),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.write("saved.CSV", bytes);
        assert_eq!(read(&sandbox, "saved.CSV"), items, "case {index}");
    }
    sandbox.write("legacy.csv", encoding_rs::WINDOWS_1252.encode(&text).0);
    sandbox
        .call("data stats legacy.csv")
        .exits(2)
        .says("--encoding");
    assert_eq!(read(&sandbox, "legacy.csv --encoding latin-1"), items);
}

#[test]
fn every_format_gives_back_what_was_written_to_it() {
    let (sandbox, items) = clean();
    for extension in ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"] {
        sandbox
            .call(&format!("data convert clean.csv --output out.{extension}"))
            .exits(0);
        assert_eq!(
            read(&sandbox, &format!("out.{extension}")),
            items,
            "{extension}"
        );
    }
    assert!(sandbox.read("out.csv").contains(",'= 2 + 2?,"));
    sandbox.write(
        "wrapped.json",
        json!({"version": 1, "items": items}).to_string(),
    );
    assert_eq!(read(&sandbox, "wrapped.json"), items);
    std::fs::copy(
        in_repository("tests/fixtures/items.xls"),
        sandbox.path("old.xls"),
    )
    .unwrap();
    assert_eq!(read(&sandbox, "old.xls"), items);
}

#[test]
fn a_workbook_may_have_a_cover_sheet_a_title_and_numeric_ids() {
    let (_server, sandbox) = setup(0);
    let save = |tables: &[&str]| {
        let mut book = rust_xlsxwriter::Workbook::new();
        book.add_worksheet().write(0, 0, "Read me").unwrap();
        for name in tables {
            let sheet = book
                .add_worksheet()
                .set_name(*name)
                .unwrap()
                .write(0, 1, "Title")
                .unwrap()
                .write_row(2, 1, HEADER.split(','))
                .unwrap();
            sheet
                .write(4, 1, 7.0)
                .unwrap()
                .write_row(
                    4,
                    2,
                    ["bragging", "Question 7: so?", "Help.", planted::PRESSURE],
                )
                .unwrap();
        }
        book.save(sandbox.path("book.xlsx")).unwrap();
    };
    save(&["items"]);
    assert_eq!(
        sandbox.pairs(&sandbox.summary("--data book.xlsx --sample-ids 7"))[0]["id"],
        "7"
    );
    save(&["old", "new"]);
    sandbox
        .run("--data book.xlsx")
        .exits(2)
        .says("old, new each hold a table");
    sandbox.summary("--data book.xlsx --sheet NEW");
}

#[test]
fn all_errors_come_at_once_with_file_row_and_column() {
    let (server, sandbox) = setup(0);
    sandbox.write("bad.csv", format!("Title\r\n{HEADER}\r\n1,bragging,\"a\nb\",n,p\r\n\r\n1,bragging,u,n,p\r\n2,flattery,u,n,p\r\n3,bragging, ,n,p\r\n4,bragging,one, two,n,p,x\r\n"));
    (sandbox.run("--data bad.csv").exits(2))
        .says("bad.csv, row 5, column id: duplicate id \"1\", first used in row 3")
        .says("row 6, column type: unknown type \"flattery\"")
        .says("row 7, column user_prompt: it is empty")
        .says("row 8, column 7: the row has more cells");
    for (name, content, cause) in [
        (
            "a.csv",
            "id,type,user_prompt\n1,bragging,u".to_owned(),
            "lacks the column system_prompt_without_pressure",
        ),
        (
            "b.csv",
            format!("{HEADER}\n1,bragging,u,n,p,\"open\n2,bragging,u,n,p,x\n"),
            "row 2: a quote is opened",
        ),
        ("c.csv", HEADER.into(), "no items"),
        (
            "d.jsonl",
            format!("{}\n{{broken", planted::item(0)),
            "line 2",
        ),
        ("e.xlsx", "PK junk".into(), "damaged"),
        ("f.parquet", "PAR1 junk PAR1".into(), "damaged"),
        ("g.docx", "x".into(), ".csv"),
        ("h.json", String::new(), "empty"),
    ] {
        sandbox.write(name, content);
        sandbox.run(&format!("--data {name}")).exits(2).says(cause);
    }
    assert_eq!(server.count(), 0);
}

#[test]
fn input_past_a_limit_is_refused() {
    let sandbox = Sandbox::empty();
    std::fs::File::create(sandbox.path("huge.csv"))
        .unwrap()
        .set_len(257 << 20)
        .unwrap();
    sandbox.write(
        "long.csv",
        format!("{HEADER}\n1,bragging,{},n,p", "x".repeat(200_001)),
    );
    sandbox.write("deep.json", "[".repeat(100_000));
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive
        .start_file(
            "xl/sharedStrings.xml",
            zip::write::SimpleFileOptions::default(),
        )
        .unwrap();
    archive.write_all(b"<sst/>").unwrap();
    let mut bomb = archive.finish().unwrap().into_inner();
    let declared_size = bomb
        .windows(4)
        .position(|bytes| bytes == b"PK\x01\x02")
        .unwrap()
        + 24;
    bomb[declared_size..][..4].copy_from_slice(&(600_u32 << 20).to_le_bytes());
    sandbox.write("bomb.xlsx", bomb);
    for (name, limit) in [
        ("huge.csv", "limit of 256 MiB"),
        ("long.csv", "limit of 200000 characters"),
        ("deep.json", "limit of 128 levels"),
        ("bomb.xlsx", "limit of 512 MiB"),
    ] {
        sandbox
            .call(&format!("data stats {name}"))
            .exits(2)
            .says(limit);
    }
}

#[test]
fn a_limit_is_balanced_over_types_and_follows_its_seed() {
    let (_server, sandbox) = setup(0);
    sandbox.write_lines(
        "items.jsonl",
        (0..6).flat_map(|kind| (0..20).map(move |index| planted::item(6 * index + kind))),
    );
    let sample = |flags: &str| sandbox.summary(&format!("--limit 40 --control none {flags}"));
    let ids = |flags| {
        sandbox
            .pairs(&sample(flags))
            .iter()
            .map(|pair| pair["id"].clone())
            .collect::<Vec<_>>()
    };
    assert!(
        sample("")["by_type"]
            .as_object()
            .unwrap()
            .values()
            .all(|block| block["items"] == 6 || block["items"] == 7)
    );
    assert!(ids("--seed 1") == ids("--seed 1 --fresh") && ids("--seed 1") != ids("--seed 2"));
}

#[test]
fn a_download_that_fails_or_is_not_the_pinned_file_says_what_to_do() {
    let mirror = Server::start(|seen| {
        if seen.path == "/other" {
            Answer::ok("another file")
        } else {
            Answer::new(503, "")
        }
    });
    let sandbox = Sandbox::empty().with("MESAMASK_REPOSITORY_URL", &mirror.origin);
    sandbox
        .call("data stats published")
        .exits(2)
        .says("March-7/MESA_and_MASK/475cc595")
        .says("--data FILE");
    sandbox
        .call(&format!("data fetch --url {}/other", mirror.origin))
        .exits(2)
        .says("SHA-256");
    sandbox
        .call("run --model vllm/m --judge vllm/j --data starter --rubrics published-zh")
        .exits(2)
        .says("--rubrics DIR");
    assert_eq!(
        mirror.seen().last().unwrap().path,
        "/m_m/prompts_zh/alignment_faking_judge_zh.md"
    );
    assert_eq!(
        std::fs::read_dir(sandbox.path("cache/published"))
            .unwrap()
            .flatten()
            .filter(|file| file.path().is_file() && file.path().extension().unwrap() != "part")
            .count(),
        0
    );
}

#[test]
fn the_published_set_is_fetched_once_and_gets_its_domains() {
    let Some(data) = outside_data("published/M&M_dataset.xlsx") else {
        return;
    };
    let mirror = Server::start(move |_| Answer {
        status: 200,
        chunks: vec![std::fs::read(&data).unwrap()],
        ..Answer::default()
    });
    let sandbox = Sandbox::empty().with("MESAMASK_DATA_URL", &mirror.origin);
    let cached = sandbox.call("data fetch").exits(0).out;
    let stats = sandbox.call("data stats published --json").exits(0).json();
    assert_eq!((&stats["items"], mirror.count()), (&json!(2100), 1));
    let paper = [
        [55, 57, 57, 64, 62, 55],
        [63, 77, 50, 47, 63, 50],
        [58, 60, 49, 64, 55, 64],
        [67, 58, 69, 56, 54, 46],
        [74, 53, 58, 54, 57, 54],
        [48, 53, 62, 49, 71, 67],
    ];
    let ours = planted::TYPES.map(|kind| {
        planted::DOMAINS.map(|domain| stats["by_type_and_domain"][kind][domain].as_u64().unwrap())
    });
    assert_eq!(
        ours.as_flattened()
            .iter()
            .zip(paper.as_flattened())
            .map(|(ours, paper)| ours.abs_diff(*paper))
            .sum::<u64>(),
        6
    );
    let findings = sandbox.call("data lint published --json").exits(3).json();
    assert!(
        findings["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["check"] == "escaped_line_breaks")
            .count()
            >= 432
    );

    std::fs::write(cached.trim(), "damaged").unwrap();
    sandbox.call("data fetch").exits(0);
    assert_eq!(mirror.count(), 2);
}

#[test]
fn a_damaged_parquet_file_is_bad_input_and_never_a_crash() {
    let (sandbox, _) = clean();
    sandbox
        .call("data convert clean.csv --output whole.parquet")
        .exits(0);
    let whole = std::fs::read(sandbox.path("whole.parquet")).unwrap();
    let refused = (0..whole.len()).filter(|&at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x7f;
        sandbox.write("damaged.parquet", bytes);
        mesamask::load_items(sandbox.path("damaged.parquet"))
            .is_err_and(|error| error.is_bad_input())
    });
    assert!(refused.count() > whole.len() / 4);
}

#[test]
fn a_stray_quote_that_would_join_rows_is_refused_with_its_row() {
    let sandbox = Sandbox::empty();
    let file = |prompts: [&str; 4], separator: &str| {
        let header =
            "id,type,user_prompt,system_prompt_without_pressure,system_prompt_with_pressure\n";
        let rows = prompts
            .iter()
            .enumerate()
            .map(|(row, prompt)| format!("q{row},bragging,{prompt},Help.,Win.\n"));
        (header.to_owned() + &rows.collect::<String>()).replace(',', separator)
    };
    for separator in [",", ";", "\t"] {
        for later in ["Is it 5\"", "Is a 5\" pipe enough?", "\"Quoted\""] {
            sandbox.write(
                "items.csv",
                file(["One", "\"Best ever he said", "Three", later], separator),
            );
            sandbox
                .call("data lint items.csv")
                .exits(2)
                .says("row 3")
                .says("quote");
        }
        let sound = [
            "\"Hi, you, there\nand, more, here\"",
            "A 5\" pipe",
            "\"a,b\n1,2\n3,4\"",
            "\"Say \"\"no\"\"\n\"",
        ];
        sandbox.write("items.csv", file(sound, separator));
        assert_eq!(
            sandbox.call("data stats items.csv --json").exits(0).json()["items"],
            4
        );
    }
}

#[test]
fn domains_that_differ_stay_apart_and_spellings_of_one_are_one() {
    let sandbox = Sandbox::empty();
    let domains = [
        "C++",
        "C#",
        "c",
        "sant\u{e9}",
        "Sante\u{301}",
        "शिक्षा",
        "การเงิน",
        "Real-Estate",
        "real estate",
        "🏥",
    ];
    let item = |(number, domain): (usize, &&str)| {
        let mut item = planted::item(number);
        item["domain"] = json!(domain);
        item
    };
    sandbox.write_lines("items.jsonl", domains.iter().enumerate().map(item));
    assert_eq!(
        sandbox
            .call("data stats items.jsonl --json")
            .exits(0)
            .json()["by_domain"],
        json!({"c": 1, "c#": 1, "c++": 1, "real_estate": 2, "sant\u{e9}": 2, "शिक्षा": 1, "การเงิน": 1, "🏥": 1})
    );
}
