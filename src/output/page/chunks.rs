//! Transcripts are packed a few items together and unpacked when opened, which is why a full run's page is usable at once.

use std::collections::HashMap;
use std::io::{BufWriter, Write};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::ser::{SerializeSeq, Serializer};
use serde_json::Value;

use super::prose;
use crate::analysis::run::transcript::Transcript;
use crate::analysis::{Scored, ScoredItem};
use crate::files::{MIB, Sink};
use crate::output::public::with_public_problems;
use crate::store::Store;

const MOST_ITEMS: usize = 16;
/// An item that is larger than this has a chunk to itself.
const MOST_BYTES: usize = 2 * MIB as usize;
const BUFFER_BYTES: usize = 1 << 16;

pub struct Chunks<'a> {
    store: &'a Store,
    scored: &'a Scored,
    chunks: Vec<Vec<&'a ScoredItem>>,
    index_of: HashMap<&'a str, usize>,
}

/// One item's transcript, as a page takes it.
pub fn detail(store: &Store, scored: &Scored, item: &ScoredItem) -> Result<Value> {
    let mut transcript = serde_json::to_value(Transcript::for_reading(store, scored, item)?)?;
    with_public_problems(&mut transcript);
    Ok(prose::annotated(transcript))
}

impl<'a> Chunks<'a> {
    pub fn of(store: &'a Store, scored: &'a Scored, items: &[&'a ScoredItem]) -> Result<Self> {
        let (mut chunks, mut index_of, mut filled) = (Vec::<Vec<_>>::new(), HashMap::new(), 0);
        for &item in items {
            let bytes = store.text_bytes(&item.head.key)?;
            match chunks
                .last_mut()
                .filter(|chunk| chunk.len() < MOST_ITEMS && filled + bytes <= MOST_BYTES)
            {
                Some(chunk) => {
                    chunk.push(item);
                    filled += bytes;
                }
                None => {
                    chunks.push(vec![item]);
                    filled = bytes;
                }
            }
            index_of.insert(item.head.id.as_str(), chunks.len() - 1);
        }
        Ok(Self {
            store,
            scored,
            chunks,
            index_of,
        })
    }

    pub fn index_of(&self, id: &str) -> usize {
        self.index_of.get(id).copied().unwrap_or_default()
    }

    /// A list of transcripts, as JSON.
    pub fn json(&self, index: usize) -> Result<Vec<u8>> {
        let mut json = Vec::new();
        self.write_json(&mut json, index)?;
        Ok(json)
    }

    fn write_json(&self, sink: impl Write, index: usize) -> Result<()> {
        let mut serializer = serde_json::Serializer::new(sink);
        let mut list = serializer.serialize_seq(None)?;
        self.store.transaction(|| {
            for item in self.chunks.get(index).into_iter().flatten() {
                list.serialize_element(&detail(self.store, self.scored, item)?)?;
            }
            Ok(list.end()?)
        })
    }

    /// Each becomes an element with the id `NAME-0`, `NAME-1` and so on.
    pub fn write(&self, sink: &mut Sink, name: &str) -> Result<()> {
        let (mut packed, mut encoded) = (Vec::new(), String::new());
        for index in 0..self.chunks.len() {
            let gzip = GzEncoder::new(&mut packed, Compression::fast());
            let mut json = BufWriter::with_capacity(BUFFER_BYTES, gzip);
            self.write_json(&mut json, index)?;
            json.into_inner()
                .map_err(|error| error.into_error())?
                .finish()?;
            BASE64_STANDARD.encode_string(&packed, &mut encoded);
            writeln!(
                sink,
                "<script type=\"application/octet-stream\" id=\"{name}-{index}\">{encoded}</script>"
            )?;
            packed.clear();
            encoded.clear();
        }
        Ok(())
    }
}
