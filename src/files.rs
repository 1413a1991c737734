//! Bounded reads and atomic writes.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::error::{bad_input, refuse};

pub const MIB: u64 = 1 << 20;

fn unreadable(path: &Path, error: std::io::Error) -> anyhow::Error {
    bad_input!("cannot read {}: {error}", path.display())
}

fn too_large(path: &Path, limit: u64) -> anyhow::Error {
    bad_input!(
        "{} is larger than the limit of {} MiB",
        path.display(),
        limit / MIB
    )
}

/// Opens a user's file, unless it says that it is larger than `limit` bytes.
pub fn open_limited(path: &Path, limit: u64) -> Result<File> {
    let file = File::open(path).map_err(|error| unreadable(path, error))?;
    if file
        .metadata()
        .map_err(|error| unreadable(path, error))?
        .len()
        > limit
    {
        return Err(too_large(path, limit));
    }
    Ok(file)
}

/// Reads a user's file whole, unless it is larger than `limit` bytes.
pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    // A pipe reports no size, so the read is bounded as well.
    let bytes = read_start(open_limited(path, limit)?, limit + 1)
        .map_err(|error| unreadable(path, error))?;
    if bytes.len() as u64 > limit {
        return Err(too_large(path, limit));
    }
    Ok(bytes)
}

pub fn read_start(source: impl Read, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn sha256_of(path: &Path, limit: u64) -> Result<String> {
    let (file, mut hasher) = (open_limited(path, limit)?, Sha256::new());
    loop {
        match read_start(&file, MIB).map_err(|error| unreadable(path, error))? {
            part if part.is_empty() => return Ok(hex::encode(hasher.finalize())),
            part => hasher.update(part),
        }
    }
}

/// Reads a user's UTF-8 text file, or UTF-16 if it starts with a byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_limited(path, limit)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        refuse!("{} is not UTF-8 text; save it as UTF-8", path.display());
    }
    Ok(text.into_owned())
}

/// A file that appears under its name only once it is complete.
pub struct AtomicFile<'a> {
    path: &'a Path,
    pub writer: BufWriter<tempfile::NamedTempFile>,
}

impl<'a> AtomicFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        let parent = path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty());
        let folder = parent.unwrap_or(Path::new("."));
        let file = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().make_in(folder, |name| File::create_new(name)))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path,
            writer: BufWriter::with_capacity(1 << 16, file),
        })
    }

    pub fn finish(mut self) -> Result<()> {
        let failed = || format!("cannot write {}", self.path.display());
        self.writer.flush().with_context(failed)?;
        let file = self.writer.into_parts().0;
        file.persist(self.path)
            .map_err(|error| error.error)
            .with_context(failed)?;
        Ok(())
    }
}

pub type Sink = dyn Write + Send;

/// Writes `path` whole or not at all.
pub fn write_atomically<T>(path: &Path, write: impl FnOnce(&mut Sink) -> Result<T>) -> Result<T> {
    // Renaming over a device or pipe, such as /dev/stdout, would replace it.
    if path
        .metadata()
        .is_ok_and(|found| !found.is_file() && !found.is_dir())
    {
        return write(&mut File::options().append(true).open(path)?);
    }
    let mut file = AtomicFile::create(path)?;
    let result = write(&mut file.writer)?;
    file.finish()?;
    Ok(result)
}

pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
