//! Where a reply waits until it is whole. Hundreds may be arriving at once, so a long one waits on the disk.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::files::MIB;

pub const MAX_REPLY_BYTES: u64 = 32 * MIB;
/// When all unfinished replies together pass this, those above `SHARE_BYTES` are given up.
const MAX_WAITING_BYTES: u64 = 768 * MIB;
const SHARE_BYTES: u64 = 2 * MIB;
const BYTES_IN_MEMORY: usize = 1 << 18;

static WAITING_BYTES: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub struct Spool {
    /// The start of the reply, and how many of the file's bytes are good.
    file: Option<(File, u64)>,
    rest: Vec<u8>,
    length: u64,
    /// A reply is paid for, so it stays in memory if the temporary folder is full or missing.
    disk_has_failed: bool,
}

impl Spool {
    /// The error says which limit the reply has passed.
    pub fn add(&mut self, chunk: &[u8]) -> Result<(), String> {
        self.length += chunk.len() as u64;
        let waiting = WAITING_BYTES.fetch_add(chunk.len() as u64, Relaxed);
        if self.length > MAX_REPLY_BYTES {
            return Err(Self::too_long());
        }
        if self.length > SHARE_BYTES && waiting > MAX_WAITING_BYTES {
            return Err(format!(
                "the unfinished replies together are larger than the limit of {} MiB; lower `concurrency` or `max_tokens`",
                MAX_WAITING_BYTES / MIB
            ));
        }
        self.rest.extend_from_slice(chunk);
        if self.rest.len() > BYTES_IN_MEMORY && !self.disk_has_failed {
            self.disk_has_failed = self.move_to_disk().is_err();
        }
        Ok(())
    }

    pub fn too_long() -> String {
        format!(
            "the reply is larger than the limit of {} MiB",
            MAX_REPLY_BYTES / MIB
        )
    }

    fn move_to_disk(&mut self) -> std::io::Result<()> {
        let (file, written) = match &mut self.file {
            Some(file) => file,
            none => none.insert((tempfile::tempfile()?, 0)),
        };
        file.write_all(&self.rest)?;
        *written += std::mem::take(&mut self.rest).len() as u64;
        Ok(())
    }

    pub fn into_bytes(mut self) -> std::io::Result<Vec<u8>> {
        let Some((file, written)) = &mut self.file else {
            return Ok(std::mem::take(&mut self.rest));
        };
        let mut bytes = Vec::with_capacity(self.length as usize);
        file.rewind()?;
        file.take(*written).read_to_end(&mut bytes)?;
        bytes.append(&mut self.rest);
        Ok(bytes)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        WAITING_BYTES.fetch_sub(self.length, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_endless_replies_are_given_up_and_an_ordinary_one_is_not() {
        let megabyte = vec![b'a'; MIB as usize];
        // It stands for hundreds of others, without their bytes.
        let mut others = Spool::default();
        others.length = MAX_WAITING_BYTES;
        WAITING_BYTES.fetch_add(others.length, Relaxed);
        let mut reply = Spool::default();
        assert_eq!(
            [(); 3].map(|()| reply.add(&megabyte).is_ok()),
            [true, true, false]
        );

        drop((others, reply));
        let mut reply = Spool::default();
        assert!((0..3).all(|_| reply.add(&megabyte).is_ok()) && reply.add(b"end").is_ok());
        assert_eq!(
            reply.into_bytes().unwrap(),
            [&megabyte.repeat(3), &b"end"[..]].concat()
        );
    }
}
