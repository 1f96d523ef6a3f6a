//! The batch script of a job array. Every name and path in it is quoted.

use std::{env, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use anyhow::Result;

use crate::{
    options::{DirectoryOptions, ExecutionOptions, SuiteOptions},
    planned_run::PlannedRun,
};

pub(crate) fn generate_batch_script(
    options: &SuiteOptions,
    execution: &ExecutionOptions,
    profile: &str,
    directories: &DirectoryOptions,
    status_directory: &Path,
    runs: &[&PlannedRun],
) -> Result<Vec<u8>> {
    let storage = directories.open_storage()?;
    let mut words = vec![env::current_exe()?.into_os_string(), "bench".into()];
    let mut add_option = |name: &str, value: &dyn AsRef<OsStr>| {
        words.push([name.as_ref(), "=".as_ref(), value.as_ref()].into_iter().collect());
    };
    add_option("--profile", &profile);
    for assignment in &options.set {
        add_option("--set", assignment);
    }
    add_option("--device", &options.compute.device.to_string());
    add_option("--threads", &options.compute.threads.to_string());
    if let Some(thread_count) = options.compute.loader_threads {
        add_option("--loader-threads", &thread_count.to_string());
    }
    add_option("--save-every", &execution.save_every.to_string());
    add_option("--data-dir", &storage.data_directory);
    add_option("--cache-dir", &storage.cache_directory);
    add_option("--results-dir", &directories.results_dir);
    add_option("--status-dir", &status_directory);
    if execution.fresh {
        words.push("--fresh".into());
    }

    let quote_word = |word: &OsStr| shlex::bytes::try_quote(word.as_bytes()).map(Vec::from);
    let command =
        words.iter().map(|word| quote_word(word)).collect::<Result<Vec<_>, _>>()?.join(&b' ');
    let status_directory = quote_word(status_directory.as_os_str())?;
    let portable_ids: Vec<String> = runs.iter().map(|run| run.compute_portable_id()).collect();
    let preamble = format!(
        "#!/bin/sh\nset -e\nset -- {}\nshift \"$SLURM_ARRAY_TASK_ID\"\n",
        portable_ids.join(" ")
    );
    Ok([
        preamble.as_bytes(),
        b"mkdir -p ",
        &status_directory,
        b"\nexec >> ",
        &status_directory,
        b"/\"$1\".log 2>&1\ncd ",
        &quote_word(env::current_dir()?.as_os_str())?,
        b"\nexec ",
        &command,
        b" --array-task \"$1\" -- ",
        &quote_word(options.suite.as_ref())?,
        b"\n",
    ]
    .concat())
}
