//! Parses one `[[method]]` table, without its sweep or search.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use shiftbench_core::format_unknown_name_error;
use toml::Spanned;

use crate::{
    document::{SuiteDocument, TomlNode, create_empty_table},
    external_program::ExternalProgramConfig,
    keywords::{PreprocessingStep, Protocol},
    method_schema::{MethodFamily, MethodSchema, MethodTerm},
    model_config::{BackboneSource, ModelConfig},
    train_config::TrainConfig,
};

/// The term that a deep row has unless another term supervises.
const DEFAULT_SUPERVISED_METHOD: &str = "erm";

/// The keys of a `[[method]]` table that are not hyperparameters, in every family.
const ROW_KEYS: [&str; 9] =
    ["name", "label", "baseline", "enabled", "sweep", "search", "claim", "per_task", "per_run"];

/// The config of one row on one task.
#[derive(Clone, Debug, PartialEq)]
pub struct MethodConfig {
    pub family: MethodFamily,
    /// Sorted by name, so that the order in the file is not part of the identity.
    pub terms: Vec<MethodTerm>,
    pub model: ModelConfig,
    pub train: TrainConfig,
    /// If set, replaces the preprocessing steps of every domain.
    pub preprocess: Option<Vec<PreprocessingStep>>,
    /// Whether to train on 80% of the labeled target, and to score on the rest.
    pub upper_bound: bool,
    pub external: Option<ExternalProgramConfig>,
}

/// Parses method tables against the suite-level tables, which a row may override.
pub(crate) struct MethodConfigParser<'a> {
    pub document: &'a SuiteDocument,
    pub base_directory: &'a Path,
    pub methods: &'a [MethodSchema],
    pub on_images: bool,
    pub protocol: Protocol,
    /// The suite's `model` and `train`, in one table.
    pub suite_tables: TomlNode<'a>,
    pub recipes: TomlNode<'a>,
}

impl<'a> MethodConfigParser<'a> {
    pub fn parse_config(&self, mut table: TomlNode<'a>) -> Result<MethodConfig> {
        let document = self.document;
        let span = table.span();
        // The `name` of an external program is only its label.
        let method = match table.get_ref().get(ExternalProgramConfig::NAME) {
            Some(_) => document.take_and_deserialize::<String>(&mut table, "name").map(|_| None)?,
            None => Some(self.take_method_schema(&mut table)?),
        };
        let family = method.map_or(MethodFamily::External, |method| method.family);
        let family_keys: &[&str] = match (family, self.on_images) {
            (MethodFamily::External, _) => {
                &["recipe", "model", "train", "preprocess", "upper_bound"]
            }
            (MethodFamily::Deep, _) => {
                &["with", "recipe", "model", "train", "preprocess", "upper_bound"]
            }
            (MethodFamily::Shallow, true) => &["model", "preprocess"],
            (MethodFamily::Shallow, false) => &["preprocess"],
        };
        // A key of another family stays in the table, and is rejected as an unknown hyperparameter.
        let mut family_table = document.take_keys(&mut table, family_keys)?;
        let preprocess = document.take_and_deserialize(&mut family_table, "preprocess")?;
        let upper_bound =
            document.take_and_deserialize(&mut family_table, "upper_bound")?.unwrap_or(false);
        let extra_terms = document
            .take_key(&mut family_table, "with")?
            .map(|extra_terms| document.get_array(&extra_terms))
            .transpose()?;
        let mut layers = self.resolve_recipes(document.take_key(&mut family_table, "recipe")?)?;
        layers.extend([self.suite_tables.clone(), family_table]);
        let (model, train) = self.merge_recipes(layers)?;

        let fine_tunes =
            self.on_images && family != MethodFamily::Shallow && !model.frozen_features;
        if fine_tunes && preprocess.is_some() {
            return Err(document.create_error(
                span,
                "`preprocess` is for features; set model.frozen_features = true",
            ));
        }

        let extra_valid_keys = [&ROW_KEYS, family_keys].concat();
        let (terms, external) = match method {
            Some(method) => (
                self.parse_terms(
                    method,
                    table,
                    extra_terms.unwrap_or_default(),
                    &extra_valid_keys,
                )?,
                None,
            ),
            None => {
                let external = ExternalProgramConfig::parse(
                    document,
                    self.base_directory,
                    table,
                    &extra_valid_keys,
                )?;
                (vec![external.to_method_term()], Some(external))
            }
        };
        Ok(MethodConfig { family, terms, model, train, preprocess, upper_bound, external })
    }

    /// Parses the term of `method`, and the additional terms of its `with` list.
    fn parse_terms(
        &self,
        method: &'a MethodSchema,
        table: TomlNode<'a>,
        extra_terms: Vec<TomlNode<'a>>,
        extra_valid_keys: &[&str],
    ) -> Result<Vec<MethodTerm>> {
        let document = self.document;
        let span = table.span();
        let mut terms = vec![(method, self.parse_term(method, table, extra_valid_keys)?)];
        for mut term_table in extra_terms {
            let method = self.take_method_schema(&mut term_table)?;
            if method.family != MethodFamily::Deep {
                let message =
                    format!("`{}` is not a loss term; give it a separate row", method.name);
                return Err(document.create_error(term_table.span(), message));
            }
            terms.push((method, self.parse_term(method, term_table, &["name"])?));
        }
        if method.family == MethodFamily::Deep {
            self.complete_terms(&mut terms).map_err(|error| document.create_error(span, error))?;
        } else if self.protocol != Protocol::Adaptation {
            let message =
                format!("`{}` reads the target's features; use \"adaptation\"", method.name);
            return Err(document.create_error(span, message));
        }
        Ok(terms.into_iter().map(|(_, term)| term).collect())
    }

    /// Validates the suite's `model`, `train` and recipes, whether or not a row uses them.
    pub fn validate_suite_tables(&self) -> Result<()> {
        for (_, recipe) in self.document.get_table_mut(&mut self.recipes.clone())?.clone() {
            self.merge_recipes(vec![recipe])?;
        }
        self.merge_recipes(vec![self.suite_tables.clone()])?;
        Ok(())
    }

    /// Adds the default supervised term if none supervises, sorts the terms, and rejects conflicts.
    fn complete_terms(&self, terms: &mut Vec<(&'a MethodSchema, MethodTerm)>) -> Result<()> {
        let supervising: Vec<&str> = terms
            .iter()
            .filter(|(method, _)| method.supervises)
            .map(|(method, _)| method.name)
            .collect();
        match supervising[..] {
            [] => {
                let default =
                    self.methods.iter().find(|method| method.name == DEFAULT_SUPERVISED_METHOD);
                terms.extend(default.map(|method| (method, method.create_default_term())));
            }
            [first, second, ..] if first != second => {
                bail!("`{first}` and `{second}` each replace the other's loss");
            }
            _ => {}
        }
        terms.sort_by_key(|(method, _)| method.name);
        for pair in terms.windows(2) {
            let name = &pair[0].1.name;
            ensure!(*name != pair[1].1.name, "this method lists `{name}` twice");
        }
        Ok(())
    }

    /// Returns the tables that `recipe = "a"` or `recipe = ["a", "b"]` names.
    fn resolve_recipes(&self, names: Option<TomlNode<'a>>) -> Result<Vec<TomlNode<'a>>> {
        let names = match names {
            Some(list) if list.get_ref().is_array() => self.document.get_array(&list)?,
            other => other.into_iter().collect(),
        };
        let valid_names =
            || self.recipes.get_ref().as_table().into_iter().flat_map(|table| table.keys());
        let get_recipe = |name| {
            let name: Spanned<String> = self.document.deserialize_node(name, &[])?;
            self.recipes.get_ref().get(name.get_ref().as_str()).cloned().ok_or_else(|| {
                let valid_names = valid_names().map(|key| key.get_ref().as_ref());
                self.document.create_error(
                    name.span(),
                    format_unknown_name_error("recipe", name.get_ref(), valid_names),
                )
            })
        };
        names.into_iter().map(get_recipe).collect()
    }

    /// Merges `layers` in order, and parses the resulting `model` and `train` tables.
    fn merge_recipes(&self, layers: Vec<TomlNode<'a>>) -> Result<(ModelConfig, TrainConfig)> {
        #[derive(serde::Deserialize, Default)]
        #[serde(default, deny_unknown_fields, expecting = "a table")]
        struct Recipe {
            model: ModelConfig,
            train: TrainConfig,
        }
        let document = self.document;
        let mut merged = create_empty_table();
        for layer in layers {
            document.merge_into(&mut merged, layer)?;
        }
        let find_span = |key: &str| Some(merged.get_ref().get("model")?.get_ref().get(key)?.span());
        for key in ModelConfig::BACKBONE_KEYS {
            if !self.on_images
                && let Some(span) = find_span(key)
            {
                return Err(document
                    .create_error(span, format!("`{key}` is for images, not feature tables")));
            }
        }
        let is_backbone_overridden =
            find_span("backbone").is_some_and(|span| document.is_override(span));
        let Recipe { mut model, train } = document.deserialize_node(merged, &[])?;
        if let BackboneSource::File(path) = &mut model.backbone
            && !is_backbone_overridden
        {
            *path = self.base_directory.join(&path);
        }
        Ok((model, train.apply_defaults(self.protocol)))
    }

    /// Removes `name` from `table`, and returns the method that it names.
    fn take_method_schema(&self, table: &mut TomlNode<'a>) -> Result<&'a MethodSchema> {
        let name: Option<Spanned<String>> = self.document.take_and_deserialize(table, "name")?;
        let name = name.ok_or_else(|| {
            self.document.create_error(table.span(), "a method needs a `name` or a `command`")
        })?;
        self.methods.iter().find(|method| method.name == name.get_ref()).ok_or_else(|| {
            let valid_names = self.methods.iter().map(|method| method.name);
            self.document.create_error(
                name.span(),
                format_unknown_name_error("method", name.get_ref(), valid_names),
            )
        })
    }

    fn parse_term(
        &self,
        method: &MethodSchema,
        table: TomlNode<'a>,
        extra_valid_keys: &[&str],
    ) -> Result<MethodTerm> {
        method
            .parse_term(table)
            .map_err(|error| self.document.convert_error(&error, extra_valid_keys))
    }
}
