//! The sections of a suite's report.

pub(crate) mod ablations;
pub(crate) mod accuracy;
pub(crate) mod agreement;
pub(crate) mod classes;
pub(crate) mod comparisons;
pub(crate) mod detail_focus;
pub(crate) mod features;
pub(crate) mod provenance;
pub(crate) mod published;
pub(crate) mod search;
pub(crate) mod setup;
pub(crate) mod training;
pub(crate) mod unscored;
