//! Splitting names into words, and formatting them as TOML.

use std::path::Path;

use serde_json::Value;

/// Formats `text` as a single-line TOML string, which is also a valid key.
pub(crate) fn quote_toml(text: impl AsRef<Path>) -> String {
    Value::from(text.as_ref().to_string_lossy()).to_string()
}

pub(crate) fn format_toml_list(texts: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    format!("[{}]", texts.into_iter().map(quote_toml).collect::<Vec<_>>().join(", "))
}

/// Splits a name such as `PatientID` or `x_train` into lowercase words.
pub(crate) fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

pub(crate) fn derive_domain_name(file: &Path) -> String {
    file.with_extension("").to_string_lossy().replace(['/', ','], "-")
}
