//! `data audit NAME`.

use std::{path::Path, process::ExitCode};

use anyhow::Result;
use shiftbench_config::{DatasetConfig, DatasetLocation, SuiteFile, find_builtin_suite};
use shiftbench_core::{ProgressReporter, find_min_max};
use shiftbench_data::{MultiDomainDataset, SuiteData, audit_dataset};
use shiftbench_engine::{DirectoryOptions, Engine, STAGE_PROGRESS};
use shiftbench_report::FormattedTable;

use crate::output::{print_text, to_exit_code};

pub(crate) fn run_audit(
    name: &str,
    directories: &DirectoryOptions,
    engine: &Engine,
) -> Result<ExitCode> {
    let dataset =
        SuiteData::load(&resolve_dataset(name, engine)?, &directories.open_storage()?)?.dataset;
    let findings = audit_dataset(&dataset);
    STAGE_PROGRESS.finish_stage();

    print_text(format_args!("{}\n", format_class_balance(&dataset, &findings.class_counts)))?;
    let is_readable = findings.unreadable_files.is_empty();
    for (title, mut items) in [
        ("Unreadable, truncated or empty files", findings.unreadable_files),
        ("Images of a single colour", findings.blank_images),
        ("Copies within a domain", findings.duplicates_within_domains),
        (
            "Copies across domains, which leak a target into its sources",
            findings.duplicates_across_domains,
        ),
        ("Classes that a domain lacks", findings.missing_classes),
    ] {
        items.sort();
        print_text(format_args!("{title}: {}\n", items.len()))?;
        for item in items {
            print_text(format_args!("  {item}\n"))?;
        }
    }
    Ok(to_exit_code(is_readable))
}

/// `name` is a directory of images, a suite, or a public data set.
fn resolve_dataset(name: &str, engine: &Engine) -> Result<DatasetConfig> {
    let path = Path::new(name);
    if path.is_dir() {
        Ok(DatasetConfig::from_image_directory(DatasetLocation::Directory(path.into())))
    } else if path.is_file() || find_builtin_suite(name).is_some() {
        Ok(SuiteFile::open(name, &[])?.resolve_profile("default", &engine.method_schemas)?.dataset)
    } else {
        Ok(DatasetConfig::from_image_directory(DatasetLocation::from_name(name)))
    }
}

/// `class_counts` is indexed by domain and then by class.
fn format_class_balance(
    dataset: &MultiDomainDataset,
    class_counts: &[Vec<usize>],
) -> FormattedTable {
    let mut table =
        FormattedTable::new("balance", "Samples by class and domain.".into(), &["class"]);
    table.header.extend(dataset.domains.iter().map(|domain| domain.name.clone()));
    for (class_index, class) in dataset.classes.iter().enumerate() {
        let counts = class_counts.iter().map(|counts| counts[class_index].to_string());
        table.push_row([class.clone()].into_iter().chain(counts));
    }
    let totals = dataset.domains.iter().map(|domain| domain.samples.len().to_string());
    table.push_row(["all".into()].into_iter().chain(totals));
    let ratios = class_counts.iter().map(|counts| {
        let nonzero_counts = counts.iter().filter(|&&count| count > 0).map(|&count| count as f64);
        format!("{:.1}", find_min_max(nonzero_counts).map_or(1.0, |[min, max]| max / min))
    });
    table.push_row(["largest over smallest".into()].into_iter().chain(ratios));
    table
}
