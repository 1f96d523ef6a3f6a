//! SHA-256 digests, which identify data, weights, configs and results.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
    str::FromStr,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256 digest, written as 64 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn hash_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn hash_file(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let mut hasher = Sha256::new();
        while let part @ [_, ..] = file.fill_buf()? {
            hasher.update(part);
            let byte_count = part.len();
            file.consume(byte_count);
        }
        Ok(Self(hasher.finalize().into()))
    }

    pub fn hash_floats(numbers: &[f64]) -> Self {
        Self::hash_bytes(bytemuck::cast_slice(numbers))
    }

    /// Hashes the JSON of `value` with sorted keys, so that field order does not matter.
    pub fn hash_json(value: &impl Serialize) -> Self {
        let mut json = serde_json::to_value(value).expect("hashed values have string keys");
        json.sort_all_objects();
        Self::hash_bytes(json.to_string())
    }

    /// Returns the first 16 hexadecimal digits, for file names and tables.
    pub fn to_short_hex(&self) -> String {
        hex::encode(&self.0[..8])
    }
}

/// Hashes a sequence of byte strings. Each is preceded by its length, so that two sequences with
/// the same concatenation have different digests.
#[derive(Default)]
pub struct DigestBuilder(Sha256);

impl DigestBuilder {
    #[must_use]
    pub fn append(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update((part.len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Digest {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        parts.into_iter().fold(DigestBuilder::default(), DigestBuilder::append).finish()
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| format!("`{text}` is not a SHA-256 digest of 64 hexadecimal digits"))?;
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> String {
        digest.to_string()
    }
}
