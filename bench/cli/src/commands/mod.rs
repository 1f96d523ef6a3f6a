//! One file per command, with its options.

pub(crate) mod audit;
pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod clean;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod dry_run;
pub(crate) mod export;
pub(crate) mod fetch;
pub(crate) mod golden;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod list;
pub(crate) mod predict;
pub(crate) mod report;
pub(crate) mod shift;
pub(crate) mod verify;
pub(crate) mod winners;
