//! The criteria that select a run's checkpoint, or the hyperparameters of a sweep or search.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum SelectionCriterion {
    /// The mean accuracy on the validation splits of the sources.
    SourceValidation,
    /// For hyperparameters only: the mean accuracy on each source when training without it.
    DomainValidation,
    /// For checkpoints only: the last step.
    Last,
    /// The best target accuracy. It reads the target's labels, so it is an upper bound.
    Oracle,
    Entropy,
    #[serde(rename = "information-maximisation")]
    InformationMaximization,
    NuclearNorm,
    #[serde(rename = "neighbourhood-density")]
    NeighborhoodDensity,
}

impl SelectionCriterion {
    /// Every criterion, in the order of a report's tables.
    pub const ALL: [Self; 8] = [
        Self::SourceValidation,
        Self::DomainValidation,
        Self::Last,
        Self::Oracle,
        Self::Entropy,
        Self::InformationMaximization,
        Self::NuclearNorm,
        Self::NeighborhoodDensity,
    ];

    /// The criteria that read the predictions on the target but not its labels.
    pub const LABEL_FREE: [Self; 4] = [
        Self::Entropy,
        Self::InformationMaximization,
        Self::NuclearNorm,
        Self::NeighborhoodDensity,
    ];

    pub fn is_label_free(self) -> bool {
        Self::LABEL_FREE.contains(&self)
    }
}

impl fmt::Display for SelectionCriterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
