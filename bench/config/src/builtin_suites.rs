//! The suites that are embedded in the executable.

macro_rules! embed_suites {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../suites/", $name, ".toml")))),*]
    };
}

/// The name and the TOML text of each built-in suite.
pub const BUILTIN_SUITES: &[(&str, &str)] = embed_suites![
    "quickstart",
    "pacs",
    "pacs-uda",
    "pacs-ablation",
    "office31",
    "office31-partial",
    "office31-multisource",
    "office-caltech",
    "digits",
    "bdaitl-ablation"
];

/// Returns the TOML text of the built-in suite `name`.
pub fn find_builtin_suite(name: &str) -> Option<&'static str> {
    BUILTIN_SUITES.iter().find(|(builtin_name, _)| *builtin_name == name).map(|(_, text)| *text)
}
