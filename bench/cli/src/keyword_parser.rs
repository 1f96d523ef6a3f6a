//! Parses option values that are keywords of suite files.

use anyhow::Result;
use serde::de::{DeserializeOwned, IntoDeserializer};

pub(crate) fn parse_keyword<T: DeserializeOwned>(word: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(word.into_deserializer())
}
