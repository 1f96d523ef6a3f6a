//! `import domainbed DIR`.

use std::{collections::BTreeMap, path::Path, process::ExitCode};

use anyhow::{Result, ensure};
use shiftbench_data::list_files;
use shiftbench_engine::{DirectoryOptions, DomainBedLog, convert_sweep};
use tracing::{info, warn};

use crate::commands::report::show_report;

pub(crate) fn run_import(
    sweep_directory: &Path,
    directories: &DirectoryOptions,
) -> Result<ExitCode> {
    let mut logs_by_dataset = BTreeMap::<String, Vec<DomainBedLog>>::new();
    for file in list_files(sweep_directory)?.iter().filter(|file| file.ends_with("results.jsonl")) {
        let path = sweep_directory.join(file);
        match DomainBedLog::read(&path)? {
            Some(log) => {
                logs_by_dataset.entry(log.arguments.dataset.clone()).or_default().push(log)
            }
            None => warn!("{} is empty", path.display()),
        }
    }
    ensure!(
        !logs_by_dataset.is_empty(),
        "no directory in {} has a results.jsonl of DomainBed's",
        sweep_directory.display()
    );

    // Nothing is written until every data set has been converted.
    let conversions = logs_by_dataset.iter().map(|(dataset, logs)| convert_sweep(dataset, logs));
    let store = directories.open_store();
    for (manifest, records) in conversions.collect::<Result<Vec<_>>>()? {
        info!("{}", manifest.description);
        for record in &records {
            store.write_record(record)?;
        }
        store.write_manifest(&manifest)?;
        show_report(manifest, directories)?;
    }
    Ok(ExitCode::SUCCESS)
}
