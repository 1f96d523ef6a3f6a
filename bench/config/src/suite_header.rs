//! The top-level keys of a suite file, and the validation of its seeds and selection criteria.

use std::collections::HashSet;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use shiftbench_core::SelectionCriterion;
use toml::Spanned;

use crate::{
    document::SuiteDocument, keywords::Protocol, method_variant::MethodVariant, number::Count,
    published_results::PublishedResults, search::SearchConfig, task::TaskSelection,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SuiteHeader {
    /// The directory name of the suite's results and reports.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    #[serde(default)]
    pub description: String,
    #[schemars(with = "Protocol")]
    pub protocol: Spanned<Protocol>,
    pub tasks: TaskSelection,
    #[serde(default)]
    #[schemars(with = "Vec<serde_json::Value>")]
    pub target_classes: Vec<ClassName>,
    #[schemars(with = "Option<Vec<u32>>")]
    pub seeds: Option<Spanned<Vec<Count<0, { u32::MAX as usize }>>>>,
    /// The criterion that selects the checkpoints of the headline table.
    #[schemars(with = "Option<SelectionCriterion>")]
    pub selection: Option<Spanned<SelectionCriterion>>,
    /// The criterion that selects among the points of a sweep or search.
    #[schemars(with = "Option<SelectionCriterion>")]
    pub pick: Option<Spanned<SelectionCriterion>>,
    #[schemars(with = "Option<SearchConfig>")]
    pub search: Option<Spanned<SearchConfig>>,
    /// The label of the method that the detail figures show.
    #[schemars(with = "Option<String>")]
    pub featured: Option<Spanned<String>>,
    #[serde(default)]
    pub published: PublishedResults,
}

/// A class name, which may be written as a number.
pub(crate) struct ClassName(pub String);

impl<'de> Deserialize<'de> for ClassName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        Ok(Self(value.as_str().map_or_else(|| value.to_string(), String::from)))
    }
}

impl SuiteHeader {
    pub fn resolve_seeds(&self, document: &SuiteDocument) -> Result<Vec<u64>> {
        let Some(list) = &self.seeds else { return Ok(vec![0, 1, 2]) };
        let seeds: Vec<u64> = list.get_ref().iter().map(|seed| seed.0 as u64).collect();
        let distinct_seeds: HashSet<&u64> = seeds.iter().collect();
        if seeds.is_empty() || distinct_seeds.len() < seeds.len() {
            return Err(document.create_error(list.span(), "expected one or more different seeds"));
        }
        Ok(seeds)
    }

    /// Returns the criterion that selects checkpoints.
    pub fn resolve_selection(
        &self,
        document: &SuiteDocument,
        rows: &[MethodVariant],
    ) -> Result<SelectionCriterion> {
        let row_without_holdout = rows.iter().find(|row| lacks_validation_split(row));
        let Some(criterion) = &self.selection else {
            let can_validate = *self.protocol.get_ref() == Protocol::Generalization
                && row_without_holdout.is_none();
            return Ok(if can_validate {
                SelectionCriterion::SourceValidation
            } else {
                SelectionCriterion::Last
            });
        };
        if *criterion.get_ref() == SelectionCriterion::DomainValidation {
            let message =
                "`domain-validation` selects hyperparameters, not checkpoints; give it as `pick`";
            return Err(document.create_error(criterion.span(), message));
        }
        self.validate_criterion(document, criterion, row_without_holdout)
    }

    /// Returns the criterion that selects hyperparameters. A search always has one, and it is
    /// never the oracle unless the suite says so.
    pub fn resolve_pick(
        &self,
        document: &SuiteDocument,
        rows: &[MethodVariant],
    ) -> Result<Option<SelectionCriterion>> {
        let row_without_holdout =
            rows.iter().find(|row| !row.variant.is_empty() && lacks_validation_split(row));
        match &self.pick {
            Some(criterion) if *criterion.get_ref() == SelectionCriterion::Last => {
                Err(document.create_error(criterion.span(), "`last` cannot rank hyperparameters"))
            }
            Some(criterion) => {
                self.validate_criterion(document, criterion, row_without_holdout).map(Some)
            }
            None if rows.iter().all(|row| row.search_space.is_empty()) => Ok(None),
            None if row_without_holdout.is_none() => Ok(Some(SelectionCriterion::SourceValidation)),
            None => {
                let span = self.search.as_ref().map_or(0..0, Spanned::span);
                let message = "there is no validation split, so the search needs a criterion, such as pick = \"information-maximisation\" or \"domain-validation\"";
                Err(document.create_error(span, message))
            }
        }
    }

    fn validate_criterion(
        &self,
        document: &SuiteDocument,
        spanned_criterion: &Spanned<SelectionCriterion>,
        row_without_holdout: Option<&MethodVariant>,
    ) -> Result<SelectionCriterion> {
        let criterion = *spanned_criterion.get_ref();
        if criterion == SelectionCriterion::SourceValidation
            && let Some(row) = row_without_holdout
        {
            let message =
                format!("`{}` has no validation split; set train.holdout above 0", row.label);
            return Err(document.create_error(spanned_criterion.span(), message));
        }
        if criterion.is_label_free() && *self.protocol.get_ref() != Protocol::Adaptation {
            let message =
                format!("`{criterion}` reads the target, which generalization does not see");
            return Err(document.create_error(spanned_criterion.span(), message));
        }
        Ok(criterion)
    }
}

fn lacks_validation_split(row: &MethodVariant) -> bool {
    row.is_deterministic() || row.list_configs().any(|config| config.train.holdout() == 0.0)
}
