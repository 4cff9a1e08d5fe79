//! Random access to a file's bytes from several threads, and their text encoding.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use tempfile::SpooledData;

/// A longer stream is spooled to a temporary file, so that memory holds only the columns.
const MAX_IN_MEMORY_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(super) enum Source {
    File(Arc<File>, usize),
    Memory(Arc<Vec<u8>>),
}

impl Source {
    /// Opens the file or pipe at `path`, or standard input if `path` is `-`.
    pub(super) fn open_path(path: &Path) -> io::Result<Source> {
        if path == Path::new("-") {
            return Source::spool_stream(io::stdin().lock());
        }
        let file = File::open(path)?;
        match file.metadata()? {
            metadata if metadata.is_file() => Ok(Source::File(file.into(), metadata.len() as usize)),
            _ => Source::spool_stream(file),
        }
    }

    /// Copies `stream` to memory or to a temporary file.
    pub(super) fn spool_stream(mut stream: impl Read) -> io::Result<Source> {
        let spool = tempfile::spooled_tempfile(MAX_IN_MEMORY_BYTES);
        let mut spool = io::BufWriter::with_capacity(1 << 18, spool);
        let length = io::copy(&mut stream, &mut spool)? as usize;
        Ok(match spool.into_inner()?.into_inner() {
            SpooledData::InMemory(bytes) => Source::Memory(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => Source::File(file.into(), length),
        })
    }

    pub(super) fn get_length(&self) -> usize {
        match self {
            Source::File(_, length) => *length,
            Source::Memory(bytes) => bytes.len(),
        }
    }

    /// Fills `buffer` with the bytes that start at `offset`.
    pub(super) fn read_at(&self, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
        self.stream_from(offset).read_exact(buffer)
    }

    /// Returns the bytes in `range`, clipped to the length of the source.
    pub(super) fn read_range(&self, range: std::ops::Range<usize>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; range.end.min(self.get_length()).saturating_sub(range.start)];
        self.read_at(range.start, &mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn stream_from(&self, offset: usize) -> Stream {
        Stream { source: self.clone(), offset }
    }
}

pub(super) struct Stream {
    source: Source,
    offset: usize,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = match &self.source {
            #[cfg(unix)]
            Source::File(file, _) => {
                std::os::unix::fs::FileExt::read_at(&**file, buffer, self.offset as u64)?
            }
            #[cfg(windows)]
            Source::File(file, _) => {
                std::os::windows::fs::FileExt::seek_read(&**file, buffer, self.offset as u64)?
            }
            #[cfg(not(any(unix, windows)))]
            Source::File(..) => return Err(io::ErrorKind::Unsupported.into()),
            Source::Memory(bytes) => (&bytes[self.offset.min(bytes.len())..]).read(buffer)?,
        };
        self.offset += byte_count;
        Ok(byte_count)
    }
}

/// Detects the encoding of `bytes`. `is_complete` is false if they may end inside a character.
pub(super) fn detect_encoding(bytes: &[u8], is_complete: bool) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, is_complete);
    // The detector scores letters, and takes `£5` for `Ł5` unless it has a Western locale hint.
    detector.guess(has_currency_byte(bytes).then_some(b"uk"), Utf8Detection::Allow)
}

/// Returns whether `bytes` have the Windows-1252 code of `£` or `¥` with no letter on either side.
fn has_currency_byte(bytes: &[u8]) -> bool {
    let is_letter =
        |index: usize| bytes.get(index).is_some_and(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii());
    (0..bytes.len()).any(|index| {
        matches!(bytes[index], 0xa3 | 0xa5) && !is_letter(index.wrapping_sub(1)) && !is_letter(index + 1)
    })
}

/// Decodes `bytes` in their detected encoding, and removes any byte-order mark.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    detect_encoding(bytes, true).decode(bytes).0
}
