//! Method tables generated from the registries, so that a new method is tested without an edit.

use shiftbench_config::{MethodSchema, Protocol};
use shiftbench_deep::{InputRequirement, create_deep_registry};

/// Returns the deep methods that can run under `protocol` with two sources.
pub fn list_deep_methods(protocol: Protocol) -> Vec<MethodSchema> {
    let registry = create_deep_registry();
    let mut methods = registry.list_schemas();
    if protocol == Protocol::Generalization {
        methods.retain(|method| {
            registry.get_input_requirement(method.name) != Some(InputRequirement::Target)
        });
    }
    methods
}

pub fn has_hyperparameter(method: &MethodSchema, key: &str) -> bool {
    method.create_default_term().hyperparameters.get(key).is_some()
}

/// Formats `methods` as inline tables, with sizes that suit the small test data. Each of
/// `overrides` applies to the methods that have its key.
pub fn format_method_tables(methods: &[MethodSchema], overrides: &[(&str, &str)]) -> String {
    let format_table = |method: &MethodSchema| {
        let mut entries = vec![format!("name = \"{}\"", method.name)];
        for (key, value) in
            [("dim", "5"), ("hidden", "32"), ("width", "32")].iter().chain(overrides)
        {
            if has_hyperparameter(method, key) {
                entries.push(format!("{key} = {value}"));
            }
        }
        format!("{{ {} }}", entries.join(", "))
    };
    methods.iter().map(format_table).collect::<Vec<_>>().join(", ")
}
