//! The interface of a shallow method, and the registry of all of them.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use shiftbench_config::{MethodFamily, MethodSchema, MethodTerm, Range};

use crate::{
    cost_estimate::{CostEstimate, ProblemShape},
    fit_result::FitResult,
    problem::AdaptationProblem,
};

/// The implementing struct holds the method's hyperparameters, and is its schema in suites.
pub trait ShallowMethod: Serialize + DeserializeOwned + JsonSchema {
    /// The method's name in suites.
    const NAME: &'static str;
    const SUMMARY: &'static str;
    /// The ranges that a search samples from. Keys that the method lacks are ignored.
    const SEARCH: &'static [(&'static str, Range)] = &[
        ("dim", Range::Times(0.25, 2.0)),
        ("lambda", Range::Times(0.01, 10.0)),
        ("mu", Range::Uniform(0.0, 0.9)),
    ];

    fn fit(&self, problem: &AdaptationProblem) -> Result<FitResult>;

    fn estimate_cost(&self, shape: ProblemShape) -> CostEstimate;
}

#[derive(Default)]
pub struct ShallowRegistry(Vec<RegistryEntry>);

struct RegistryEntry {
    schema: MethodSchema,
    fit: fn(&MethodTerm, &AdaptationProblem) -> Result<FitResult>,
    estimate_cost: fn(&MethodTerm, ProblemShape) -> Result<CostEstimate>,
}

impl ShallowRegistry {
    #[must_use]
    pub fn with<M: ShallowMethod>(mut self) -> Self {
        self.0.push(RegistryEntry {
            schema: MethodSchema::from_type::<M>(
                MethodFamily::Shallow,
                M::NAME,
                M::SUMMARY,
                M::SEARCH,
                false,
            ),
            fit: |term, problem| M::deserialize(&term.hyperparameters)?.fit(problem),
            estimate_cost: |term, shape| {
                Ok(M::deserialize(&term.hyperparameters)?.estimate_cost(shape))
            },
        });
        self
    }

    pub fn list_schemas(&self) -> Vec<MethodSchema> {
        self.0.iter().map(|entry| entry.schema).collect()
    }

    pub fn fit(&self, term: &MethodTerm, problem: &AdaptationProblem) -> Result<FitResult> {
        (self.find_entry(term)?.fit)(term, problem)
    }

    pub fn estimate_cost(&self, term: &MethodTerm, shape: ProblemShape) -> Result<CostEstimate> {
        (self.find_entry(term)?.estimate_cost)(term, shape)
    }

    fn find_entry(&self, term: &MethodTerm) -> Result<&RegistryEntry> {
        let entry = self.0.iter().find(|entry| entry.schema.name == term.name);
        entry.with_context(|| format!("unknown method `{}`", term.name))
    }
}
