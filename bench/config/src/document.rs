//! Layered TOML (a file, a profile and `--set` overrides) in which every value keeps its source span.

use std::{fmt::Display, ops::Range};

use anyhow::{Context, Error, Result, anyhow};
use serde::de::{DeserializeOwned, IntoDeserializer};
use shiftbench_core::format_unknown_name_error;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

pub(crate) type TomlNode<'a> = Spanned<DeValue<'a>>;

/// The texts of a suite. Their spans are consecutive, so an offset identifies both the text that a
/// value came from and its position in that text.
pub(crate) struct SuiteDocument {
    file: String,
    text: String,
    overrides: Vec<KeyOverride>,
}

/// The `KEY=VALUE` of a `--set`.
struct KeyOverride {
    argument: String,
    /// The override as TOML, indented so that its span starts where the previous text ends.
    toml: String,
}

impl SuiteDocument {
    pub fn new(file: &str, text: &str, overrides: &[String]) -> Result<Self> {
        let mut document = Self { file: file.into(), text: text.into(), overrides: Vec::new() };
        let mut span_end = text.len();
        for argument in overrides {
            let (key, value) = argument.split_once('=').with_context(|| {
                format!("--set {argument}: expected KEY=VALUE, such as train.steps=100")
            })?;
            let key: Vec<String> =
                key.split('.').map(|part| quote_toml_string(part.trim())).collect();
            // Shells remove quotes, so a value that is not valid TOML is taken as a string.
            let value =
                if DeValue::parse(value).is_ok() { value.into() } else { quote_toml_string(value) };
            let toml = format!("{} {} = {value}", " ".repeat(span_end), key.join("."));
            span_end = toml.len();
            document.overrides.push(KeyOverride { argument: argument.clone(), toml });
        }
        Ok(document)
    }

    pub fn parse_root(&self) -> Result<TomlNode<'_>> {
        self.parse_text(&self.text)
    }

    pub fn parse_overrides(&self) -> Result<Vec<TomlNode<'_>>> {
        self.overrides.iter().map(|key_override| self.parse_text(&key_override.toml)).collect()
    }

    pub fn parse_text<'a>(&self, text: &'a str) -> Result<TomlNode<'a>> {
        let table = DeTable::parse(text).map_err(|error| self.convert_error(&error, &[]))?;
        Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    /// Returns whether the value at `span` came from a `--set` and not from the file.
    pub fn is_override(&self, span: Range<usize>) -> bool {
        span.start > self.text.len()
    }

    /// Validates the name of a suite, profile or data set, which becomes a directory name.
    pub fn validate_directory_name(&self, name: &Spanned<impl AsRef<str>>) -> Result<String> {
        let span = name.span();
        let name = name.get_ref().as_ref();
        let has_valid_characters = name.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c));
        if !has_valid_characters || !name.starts_with(char::is_alphanumeric) || name.len() > 100 {
            let requirement =
                "up to 100 letters, digits and `-_.+`, starting with a letter or digit";
            return Err(self.create_error(
                span,
                format!("`{name}` becomes a directory name: use {requirement}"),
            ));
        }
        Ok(name.into())
    }

    pub fn create_error(&self, span: Range<usize>, message: impl Display) -> Error {
        let contains_span = |key_override: &&KeyOverride| {
            self.is_override(span.clone()) && span.start < key_override.toml.len()
        };
        match self.overrides.iter().find(contains_span) {
            Some(key_override) => anyhow!("--set {}: {message}", key_override.argument),
            None => {
                let preceding_text = &self.text.as_bytes()[..span.start.min(self.text.len())];
                let line = preceding_text.iter().filter(|&&byte| byte == b'\n').count();
                let text = self.text.lines().nth(line).unwrap_or_default().trim();
                anyhow!("{}:{}: {message}\n    {text}", self.file, line + 1)
            }
        }
    }

    /// Deserializes `node`. `extra_valid_keys` were removed from it earlier, and are suggested in errors.
    pub fn deserialize_node<T: DeserializeOwned>(
        &self,
        node: TomlNode,
        extra_valid_keys: &[&str],
    ) -> Result<T> {
        T::deserialize(node.into_deserializer())
            .map_err(|error| self.convert_error(&error, extra_valid_keys))
    }

    /// Adds the source line to `error` and, for an unknown key or keyword, the most similar valid one.
    pub fn convert_error(&self, error: &toml::de::Error, extra_valid_keys: &[&str]) -> Error {
        let span = error.span().unwrap_or_default();
        let message = error.message();
        // serde formats these as "unknown field `a`, expected one of `b`, `c`".
        let mut quoted_names = message.split('`').skip(1).step_by(2);
        match quoted_names.next() {
            Some(key) if message.starts_with("unknown field") => self.create_error(
                span,
                format_unknown_name_error(
                    "key",
                    key,
                    quoted_names.chain(extra_valid_keys.iter().copied()),
                ),
            ),
            Some(word) if message.starts_with("unknown variant") => {
                self.create_error(span, format_unknown_name_error("value", word, quoted_names))
            }
            _ => self.create_error(span, message.replace("missing field", "missing key")),
        }
    }

    pub fn get_table_mut<'n, 'a>(&self, node: &'n mut TomlNode<'a>) -> Result<&'n mut DeTable<'a>> {
        let span = node.span();
        match node.get_mut() {
            DeValue::Table(table) => Ok(table),
            other => {
                Err(self
                    .create_error(span, format!("expected a table, found {}", other.type_str())))
            }
        }
    }

    /// Removes `key` from the table `node`, and returns its value.
    pub fn take_key<'a>(&self, node: &mut TomlNode<'a>, key: &str) -> Result<Option<TomlNode<'a>>> {
        Ok(self.get_table_mut(node)?.remove(key))
    }

    /// Moves those of `keys` that the table `node` has into a new table.
    pub fn take_keys<'a>(&self, node: &mut TomlNode<'a>, keys: &[&str]) -> Result<TomlNode<'a>> {
        let table = self.get_table_mut(node)?;
        let entries = keys.iter().filter_map(|&key| table.remove_entry(key)).collect();
        Ok(Spanned::new(node.span(), DeValue::Table(entries)))
    }

    /// Removes `key` from the table `node`, and deserializes its value.
    pub fn take_and_deserialize<T: DeserializeOwned>(
        &self,
        node: &mut TomlNode,
        key: &str,
    ) -> Result<Option<T>> {
        self.take_key(node, key)?.map(|value| self.deserialize_node(value, &[])).transpose()
    }

    /// Returns the elements of an array of tables.
    pub fn get_array<'a>(&self, node: &TomlNode<'a>) -> Result<Vec<TomlNode<'a>>> {
        let actual_type = node.get_ref().type_str();
        let create_type_error = || {
            self.create_error(
                node.span(),
                format!("expected a list of tables, found {actual_type}"),
            )
        };
        Ok(node.get_ref().as_array().ok_or_else(create_type_error)?.iter().cloned().collect())
    }

    /// Merges `layer` into `base`. Tables merge key by key. A table merged into the list of methods
    /// addresses them by label. Any other value replaces the value in `base`.
    pub fn merge_into<'a>(&self, base: &mut TomlNode<'a>, layer: TomlNode<'a>) -> Result<()> {
        let span = layer.span();
        match (base.get_mut(), layer.into_inner()) {
            (DeValue::Table(base), DeValue::Table(layer)) => {
                for (key, value) in layer {
                    match base.get_mut(key.get_ref().as_ref()) {
                        Some(old) => self.merge_into(old, value)?,
                        None => drop(base.insert(key, value)),
                    }
                }
            }
            (DeValue::Array(rows), DeValue::Table(layer))
                if rows.iter().any(|row| get_method_label(row).is_some()) =>
            {
                for (key, value) in layer {
                    let expected = key.get_ref().as_ref();
                    let Some(index) =
                        rows.iter().position(|row| get_method_label(row) == Some(expected))
                    else {
                        let labels = rows.iter().filter_map(get_method_label);
                        return Err(self.create_error(
                            key.span(),
                            format_unknown_name_error("method", expected, labels),
                        ));
                    };
                    self.merge_into(&mut rows.as_mut()[index], value)?;
                }
            }
            (_, layer) => *base = Spanned::new(span, layer),
        }
        Ok(())
    }
}

pub(crate) fn create_empty_table<'a>() -> TomlNode<'a> {
    Spanned::new(0..0, DeValue::Table(DeTable::new()))
}

fn get_method_label<'n>(row: &'n TomlNode) -> Option<&'n str> {
    let row = row.get_ref();
    row.get("label").or_else(|| row.get("name"))?.get_ref().as_str()
}

fn quote_toml_string(text: &str) -> String {
    toml::Value::from(text).to_string()
}
