//! The shell command that reproduces a report's runs.

use shiftbench_store::Manifest;

use crate::escape::quote_shell_word;

/// Returns the command that executes the suite's runs, or those that match `only_conditions`.
pub(crate) fn format_bench_command(manifest: &Manifest, only_conditions: Option<&str>) -> String {
    if manifest.imported {
        return "shiftbench import domainbed DIR".into();
    }
    let suite = if manifest.file.is_empty() { &manifest.suite } else { &manifest.file };
    let mut words = vec!["shiftbench", "bench", suite, "--profile", &manifest.profile];
    for key_override in &manifest.overrides {
        words.extend(["--set", key_override]);
    }
    if let Some(conditions) = only_conditions {
        words.extend(["--only", conditions]);
    }
    words.into_iter().map(quote_shell_word).collect::<Vec<_>>().join(" ")
}
