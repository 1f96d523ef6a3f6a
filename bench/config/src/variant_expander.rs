//! Expands a method's table into one config per point of its sweep or trial of its search.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
};

use anyhow::Result;
use shiftbench_core::format_unknown_name_error;
use toml::Spanned;

use crate::{
    document::{TomlNode, create_empty_table},
    method_config::MethodConfigParser,
    method_schema::MethodFamily,
    method_variant::VariantPoint,
    search::{SearchConfig, SearchSpace},
    sweep::expand_sweep,
};

pub(crate) struct VariantExpander<'a> {
    config_parser: MethodConfigParser<'a>,
    /// The suite-level search, which applies to each method without a sweep or search.
    suite_search: Option<Spanned<SearchConfig>>,
    /// The trial count of the first searched method, which all others must equal.
    trial_count: Cell<Option<usize>>,
}

/// Returns the `name` in a method's table, if it is a string.
pub(crate) fn get_method_name<'n>(table: &'n TomlNode) -> Option<&'n str> {
    table.get_ref().get("name")?.get_ref().as_str()
}

impl<'a> VariantExpander<'a> {
    pub fn new(
        config_parser: MethodConfigParser<'a>,
        suite_search: Option<Spanned<SearchConfig>>,
    ) -> Self {
        Self { config_parser, suite_search, trial_count: Cell::default() }
    }

    /// Returns the points, starting with the method as written, and the ranges of its search.
    pub fn expand_method(
        &self,
        mut table: TomlNode<'a>,
    ) -> Result<(Vec<VariantPoint>, BTreeMap<String, String>)> {
        let document = self.config_parser.document;
        let sweep = document.take_key(&mut table, "sweep")?;
        let method_search: Option<Spanned<SearchConfig>> =
            document.take_and_deserialize(&mut table, "search")?;
        let mut points = vec![self.create_point(&table, String::new(), Vec::new())?];

        if let Some(sweep) = sweep {
            if let Some(search) = method_search {
                return Err(document
                    .create_error(search.span(), "a method has a sweep or a search, not both"));
            }
            for point in expand_sweep(document, sweep)? {
                points.push(self.create_point(&table, point.variant, point.layers)?);
            }
            return Ok((points, BTreeMap::new()));
        }
        let Some(search) = method_search.as_ref().or(self.suite_search.as_ref()) else {
            return Ok((points, BTreeMap::new()));
        };

        let trial_count = search.get_ref().trial_count.0;
        if self
            .trial_count
            .replace(Some(trial_count))
            .is_some_and(|previous| previous != trial_count)
        {
            let message = "a fair search gives every method the same number of draws";
            return Err(document.create_error(search.span(), message));
        }
        let method_name = get_method_name(&table).unwrap_or_default();
        let mut space =
            SearchSpace::new(&points[0].config, method_name, self.config_parser.methods);
        let is_suite_search = method_search.is_none();
        if !is_suite_search || points[0].config.family != MethodFamily::Shallow {
            self.validate_fixed_keys(search, &space, is_suite_search)?;
        }
        space.remove_keys(&search.get_ref().fixed);
        if !space.is_empty() {
            for trial_index in 1..trial_count {
                let text = space.sample_trial(trial_index);
                let layers = vec![document.parse_text(&text)?];
                points.push(self.create_point(&table, format!("draw={trial_index}"), layers)?);
            }
        }
        Ok((points, space.describe_ranges()))
    }

    /// The `fixed` list may also name the hyperparameters of the suite's other methods.
    fn validate_fixed_keys(
        &self,
        search: &Spanned<SearchConfig>,
        space: &SearchSpace,
        is_suite_search: bool,
    ) -> Result<()> {
        let declared_keys =
            self.config_parser.methods.iter().flat_map(|method| method.search).map(|(key, _)| *key);
        let valid_keys: HashSet<&str> = space.keys().chain(declared_keys).collect();
        for key in &search.get_ref().fixed {
            let is_valid =
                valid_keys.contains(key.as_str()) || is_suite_search && key.starts_with("with.");
            if !is_valid {
                let message =
                    format_unknown_name_error("searched hyperparameter", key, space.keys());
                return Err(self.config_parser.document.create_error(search.span(), message));
            }
        }
        Ok(())
    }

    fn create_point<'b>(
        &'b self,
        table: &TomlNode<'b>,
        name: String,
        layers: Vec<TomlNode<'b>>,
    ) -> Result<VariantPoint> {
        let config_parser: &MethodConfigParser<'b> = &self.config_parser;
        let document = config_parser.document;
        let mut merged = table.clone();
        let mut overrides = create_empty_table();
        for layer in layers {
            document.merge_into(&mut overrides, layer.clone())?;
            document.merge_into(&mut merged, layer)?;
        }
        let config = config_parser.parse_config(merged)?;
        Ok(VariantPoint { name, config, overrides: document.deserialize_node(overrides, &[])? })
    }
}
