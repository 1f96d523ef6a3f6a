//! Loads the records of a manifest, and determines which of them have the current revisions.

use anyhow::Result;
use shiftbench_analysis::SuiteResults;
use shiftbench_core::get_revisions;
use shiftbench_store::Manifest;

use crate::{
    domainbed::record_conversion::get_imported_fingerprint,
    golden::verification::read_code_version, options::DirectoryOptions,
};

pub fn load_results(manifest: Manifest, directories: &DirectoryOptions) -> Result<SuiteResults> {
    let code_version = read_code_version(&directories.open_cache()?)?;
    SuiteResults::load(manifest, &directories.open_store(), &|record| {
        let current = code_version.compute_fingerprint(&get_revisions(record.revisions.keys()));
        record.key.code == current || record.key.code == get_imported_fingerprint()
    })
}
