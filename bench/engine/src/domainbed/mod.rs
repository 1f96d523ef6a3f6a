//! Imports a DomainBed sweep as records and a manifest, with DomainBed's own selection criteria.
//!
//! Every accuracy is measured on the target's larger split. Source validation ranks by the sources'
//! held-out splits. The oracle takes the last checkpoint, and ranks by the target's held-out split.
//! Domain validation ranks each step by the runs that also leave out one source, each scored on
//! that source.

pub(crate) mod record_conversion;
pub(crate) mod run_log;
pub(crate) mod sweep_conversion;
