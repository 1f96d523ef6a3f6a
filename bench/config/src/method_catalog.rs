//! The generated catalog of the built-in deep methods.
//!
//! It lets an executable without libtorch list those methods and read suites that name them. A
//! test compares it with the registry, and `cargo xtask catalog` regenerates it.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    method_schema::{HyperparameterSchema, MethodFamily, MethodSchema},
    search_range::Range,
};

#[derive(Serialize, Deserialize)]
struct CatalogEntry {
    name: &'static str,
    summary: &'static str,
    supervises: bool,
    search: Vec<(&'static str, Range)>,
    defaults: Value,
    json_schema: Value,
}

pub fn list_cataloged_methods() -> Vec<MethodSchema> {
    static CATALOG: LazyLock<Vec<CatalogEntry>> = LazyLock::new(|| {
        serde_json::from_str(include_str!("../deep_methods.json")).expect("the catalog is valid")
    });
    let create_schema = |entry: &'static CatalogEntry| MethodSchema {
        family: MethodFamily::Deep,
        name: entry.name,
        summary: entry.summary,
        supervises: entry.supervises,
        search: &entry.search,
        hyperparameters: HyperparameterSchema::Cataloged {
            defaults: &entry.defaults,
            json_schema: &entry.json_schema,
        },
    };
    CATALOG.iter().map(create_schema).collect()
}

/// Returns the JSON text of the catalog of `methods`.
pub fn generate_method_catalog(methods: &[MethodSchema]) -> String {
    let create_entry = |method: &MethodSchema| CatalogEntry {
        name: method.name,
        summary: method.summary,
        supervises: method.supervises,
        search: method.search.into(),
        defaults: method.create_default_term().hyperparameters,
        json_schema: method.generate_json_schema(),
    };
    let entries: Vec<CatalogEntry> = methods.iter().map(create_entry).collect();
    serde_json::to_string_pretty(&entries).expect("the catalog has string keys") + "\n"
}
