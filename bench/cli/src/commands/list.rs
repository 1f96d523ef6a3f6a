//! `list`.

use std::{fmt, fmt::Write, process::ExitCode};

use anyhow::Result;
use shiftbench_config::{BUILTIN_SUITES, MethodFamily, MethodSchema, SuiteFile};
use shiftbench_data::DatasetCatalogEntry;
use shiftbench_engine::Engine;

use crate::output::print_result;

pub(crate) fn run_list(engine: &Engine) -> Result<ExitCode> {
    let mut text = String::from("Suites\n");
    for (name, _) in BUILTIN_SUITES {
        let file = SuiteFile::open(name, &[])?;
        let profiles = file.list_profiles()?;
        let description = file.resolve_profile(&profiles[0], &engine.method_schemas)?.description;
        writeln!(text, "  {name:20} {description}\n  {:20} profiles: {}", "", profiles.join(", "))?;
    }
    writeln!(text, "\nData sets")?;
    for entry in DatasetCatalogEntry::list_all() {
        let sample_count: usize = entry.domains.values().sum();
        writeln!(
            text,
            "  {:16} {sample_count} samples in {} domains; {}",
            entry.name,
            entry.domains.len(),
            entry.credit
        )?;
    }
    for (family, title) in [(MethodFamily::Deep, "Deep"), (MethodFamily::Shallow, "Subspace")] {
        writeln!(text, "\n{title} methods, with their default hyperparameters")?;
        for method in engine.method_schemas.iter().filter(|method| method.family == family) {
            write_method(&mut text, method)?;
        }
    }
    print_result(text)
}

fn write_method(text: &mut String, method: &MethodSchema) -> fmt::Result {
    writeln!(text, "  {:16} {}", method.name, method.summary)?;
    for (key, default) in
        method.create_default_term().hyperparameters.as_object().into_iter().flatten()
    {
        write!(text, "  {:16}   {key} = {default}", "")?;
        if let Some((_, range)) = method.search.iter().find(|(name, _)| name == key) {
            write!(text, "  (search: {range})")?;
        }
        writeln!(text)?;
    }
    Ok(())
}
