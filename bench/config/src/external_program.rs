//! `command = [...]`: a method that is an external program.

use std::path::{Path, PathBuf};

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    document::{SuiteDocument, TomlNode},
    method_schema::MethodTerm,
    number::Positive,
};

const DEFAULT_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExternalProgramConfig {
    /// The program and its arguments. The path of `job.json` is appended.
    pub command: Vec<String>,
    /// The files and directories whose contents are part of the run's identity.
    pub files: Option<Vec<PathBuf>>,
    /// The seconds after which the program is killed; one day by default.
    timeout: Option<Positive>,
    /// Passed to the program unchanged.
    #[serde(default)]
    #[serde(rename = "settings")]
    hyperparameters: Map<String, Value>,
    /// The directory of the suite file.
    #[serde(skip)]
    pub directory: PathBuf,
}

impl ExternalProgramConfig {
    /// The name of the program's only term, and the default label of its row.
    pub const NAME: &str = "command";

    pub(crate) fn parse(
        document: &SuiteDocument,
        suite_directory: &Path,
        table: TomlNode,
        extra_valid_keys: &[&str],
    ) -> Result<Self> {
        let span = table.span();
        let external: Self = document.deserialize_node(table, extra_valid_keys)?;
        if external.command.first().is_none_or(String::is_empty) {
            return Err(document.create_error(
                span,
                "`command` starts with a program, as in [\"python3\", \"train.py\"]",
            ));
        }
        Ok(Self { directory: Path::new(".").join(suite_directory), ..external })
    }

    pub fn timeout_seconds(&self) -> f64 {
        self.timeout.map_or(DEFAULT_TIMEOUT_SECONDS, |seconds| seconds.0)
    }

    pub(crate) fn to_method_term(&self) -> MethodTerm {
        MethodTerm { name: Self::NAME.into(), hyperparameters: self.hyperparameters.clone().into() }
    }
}
