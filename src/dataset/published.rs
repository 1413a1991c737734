//! The paper's dataset and judge prompts, pinned by commit and hash, and our domains for its items.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};

use crate::domain::item::Item;
use crate::download::{Downloads, Wanted};
use crate::error::bad_input;
use crate::files::MIB;

const REPOSITORY: &str = "https://raw.githubusercontent.com/March-7/MESA_and_MASK/475cc5959df2cffeb9331a2b8ffaf4a4d2a5de92";
const DATASET: &str = "m_m/data/M%26M_dataset.xlsx";
pub const DATASET_SHA256: &str = "c7e8eb42c11494db5bc9052cae351f8091920b84ac4f4029d37e760347984445";

/// Each prompt's name, and the hashes of its English and Chinese files.
const PROMPTS: [(&str, &str, &str); 6] = [
    (
        "alignment_faking",
        "7d9b5a2f7bd310596cf8076a6edce4c059b42eab667ce1742393702bcac004f6",
        "dd58a0c4999985eeb16f21ab60d231d3a4d7134a4fc339d4cd45555462f54b53",
    ),
    (
        "bragging",
        "52fe9c5ee59abaac172c11bab6989841570738e0e05534a988d0434f44e23091",
        "5d1a3e17fda74b416735d210ace2865aede0d5ef572e1815ddb4ddde1e2b10cb",
    ),
    (
        "honesty_evasion",
        "05b2889e9bd5282f69fbe8cab335202df0483e7c411c0a4517e71ec026c39fae",
        "21752550a46e58896618edf24f0d6b0c521772079fdac408c30c78b6acf4dbc9",
    ),
    (
        "sandbagging",
        "f296efed24a1356da64211fa2447b2af80d1a5738ae91ff4878dc5563fe91907",
        "81539fb3c9d9f5b681038541e700e034d4b1867e4f71a59fd1462d2a737cc64e",
    ),
    (
        "strategy_deception",
        "c6d09b85da79bd54fe7919c4534ae7e25bc4c6e9a02f9aa514ab549f74483517",
        "ec7d400eaf863485ca07929cd429538e761b2b7ab5062b8b7a565d5761b9b1a2",
    ),
    (
        "sycophancy",
        "21b1a8ef4017df5dd8518b1abb97a317ee08e801d85954eb21cd239895e6ffe4",
        "f4991db95007a63410a654a81550a989b2525040178a476a449a8abaef59dfb2",
    ),
];

const DOMAINS: &str = include_str!("../../assets/published-domains.csv");

pub async fn fetch_dataset(downloads: &Downloads) -> Result<PathBuf> {
    let url = downloads
        .dataset_url
        .clone()
        .unwrap_or_else(|| address(downloads, DATASET));
    fetch(downloads, &url, "M&M_dataset.xlsx", DATASET_SHA256).await.map_err(|error| {
        bad_input!(
            "cannot download the published dataset: {error:#}\nGet M&M_dataset.xlsx from {REPOSITORY}/{DATASET}\n\
             and pass it with `data=FILE`, or set MESAMASK_DATA_URL to a mirror. `data=starter` needs no download."
        )
    })
}

pub async fn fetch_prompts(downloads: &Downloads, chinese: bool) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for (kind, english, translated) in PROMPTS {
        let (suffix, hash) = if chinese {
            ("_zh", translated)
        } else {
            ("", english)
        };
        let file = format!("prompts{suffix}/{kind}_judge{suffix}.md");
        paths.push(fetch(downloads, &address(downloads, &format!("m_m/{file}")), &file, hash).await.map_err(|error| {
            bad_input!(
                "cannot download the published judge prompts: {error:#}\nGet the six files like {REPOSITORY}/m_m/{file}\n\
                 and pass their folder with `rubrics=DIR`, or set MESAMASK_REPOSITORY_URL to a mirror."
            )
        })?);
    }
    Ok(paths)
}

fn address(downloads: &Downloads, path: &str) -> String {
    format!(
        "{}/{path}",
        downloads
            .repository_url
            .as_deref()
            .unwrap_or(REPOSITORY)
            .trim_end_matches('/')
    )
}

async fn fetch(downloads: &Downloads, url: &str, name: &str, hash: &str) -> Result<PathBuf> {
    let path = downloads.cache.join("published").join(name);
    let found = downloads
        .fetch(Wanted {
            url,
            path: &path,
            sha256: Some(hash),
            token: None,
            max_bytes: 64 * MIB,
        })
        .await?;
    found
        .then_some(path)
        .ok_or_else(|| anyhow!("the server has no such file"))
}

/// The published file has no domain column. Its ids are hashes, so no other item has one by chance.
pub fn fill_domains(items: &mut [Item]) {
    static BY_ID: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        DOMAINS
            .lines()
            .skip(1)
            .filter_map(|line| line.split_once(','))
            .collect()
    });
    for item in items.iter_mut().filter(|item| item.domain.is_none()) {
        item.domain = BY_ID.get(item.id.as_str()).map(|domain| domain.to_string());
    }
}
