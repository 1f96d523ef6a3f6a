//! `diff RUN RUN`.

use std::{io, process::ExitCode};

use anyhow::Result;
use shiftbench_analysis::{FieldDifference, diff_records};
use shiftbench_core::Digest;
use shiftbench_engine::{Cache, DirectoryOptions, list_changed_samples};

use crate::output::{print_result, print_text};

const MAX_LISTED_SAMPLES: usize = 20;

pub(crate) fn run_diff(
    first_id: &str,
    second_id: &str,
    directories: &DirectoryOptions,
) -> Result<ExitCode> {
    let store = directories.open_store();
    let cache = directories.open_cache()?;
    let differences = diff_records(&store.find_record(first_id)?, &store.find_record(second_id)?)?;
    if differences.is_empty() {
        return print_result("nothing differs\n");
    }
    for FieldDifference { category, name, values } in &differences {
        let [old, new] = values.each_ref().map(|value| value.as_deref().unwrap_or("absent"));
        print_text(format_args!("{category}: {name}: {old} -> {new}\n"))?;
        if *category == "data"
            && let (Ok(old_digest), Ok(new_digest)) = (old.parse(), new.parse())
        {
            print_changed_samples(&cache, old_digest, new_digest)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print_changed_samples(cache: &Cache, old_digest: Digest, new_digest: Digest) -> io::Result<()> {
    let Some(changes) = list_changed_samples(cache, old_digest, new_digest) else {
        return print_text(
            "  the files are not known, since this machine's cache lacks the provenance of a run\n",
        );
    };
    if changes.is_empty() {
        return print_text(
            "  the same samples, in another order or with other numbers of copies\n",
        );
    }
    for change in changes.iter().take(MAX_LISTED_SAMPLES) {
        print_text(format_args!("  {change}\n"))?;
    }
    if changes.len() > MAX_LISTED_SAMPLES {
        print_text(format_args!("  and {} more\n", changes.len() - MAX_LISTED_SAMPLES))?;
    }
    Ok(())
}
