//! The `[published]` table: results from the literature, which reports keep apart from measured ones.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::number::NonNegative;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct PublishedResults {
    pub rows: Vec<PublishedRow>,
    /// How the suite's recipe differs from the published one.
    pub differences: Vec<String>,
    /// An additional difference, which a profile can set.
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct PublishedRow {
    pub method: String,
    pub source: String,
    /// The selection criterion that the source states, if any.
    #[serde(default)]
    pub selection: String,
    /// The accuracy in percent, by task name.
    #[serde(default)]
    pub accuracy: BTreeMap<String, NonNegative>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub average: Option<NonNegative>,
}

impl PublishedResults {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}
