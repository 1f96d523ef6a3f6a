//! The deep methods that suites can name, and the validation of a run against their requirements.

use anyhow::{Context, Result, ensure};
use shiftbench_config::{
    BatchNormPolicy, DeepRunConfig, HeadKind, MethodFamily, MethodSchema, MethodTerm, Protocol,
    ResolvedModelConfig, SwadMode,
};
use shiftbench_nn::{ParameterBuilder, ResNet};

use crate::method::{InputRequirement, Loss, Method, Setup};

#[derive(Default)]
pub struct DeepRegistry(Vec<RegistryEntry>);

struct RegistryEntry {
    schema: MethodSchema,
    inputs: InputRequirement,
    forwards_target: fn(&MethodTerm) -> Result<bool>,
    build_loss: fn(&MethodTerm, &mut Setup) -> Result<Box<dyn Loss>>,
}

impl DeepRegistry {
    #[must_use]
    pub fn with<M: Method>(mut self) -> Self {
        self.0.push(RegistryEntry {
            schema: MethodSchema::from_type::<M>(
                MethodFamily::Deep,
                M::NAME,
                M::SUMMARY,
                M::SEARCH,
                M::SUPERVISES,
            ),
            inputs: M::INPUTS,
            forwards_target: |term| Ok(M::deserialize(&term.hyperparameters)?.forwards_target()),
            build_loss: |term, setup| {
                Ok(Box::new(M::deserialize(&term.hyperparameters)?.build(setup)))
            },
        });
        self
    }

    pub fn list_schemas(&self) -> Vec<MethodSchema> {
        self.0.iter().map(|entry| entry.schema).collect()
    }

    pub fn get_input_requirement(&self, method_name: &str) -> Option<InputRequirement> {
        self.0.iter().find(|entry| entry.schema.name == method_name).map(|entry| entry.inputs)
    }

    pub fn build_loss(&self, term: &MethodTerm, setup: &mut Setup) -> Result<Box<dyn Loss>> {
        (self.find_entry(term)?.build_loss)(term, setup)
    }

    /// Returns whether `term` must be skipped in a step that has no target batch.
    pub(crate) fn requires_target(
        &self,
        term: &MethodTerm,
        config: &DeepRunConfig,
    ) -> Result<bool> {
        Ok(match self.find_entry(term)?.inputs {
            InputRequirement::Target => true,
            InputRequirement::MultiDomainFeatures => config.source_count() < 2,
            _ => false,
        })
    }

    /// Returns whether the steps of the run include a target batch.
    pub fn forwards_target(&self, config: &DeepRunConfig) -> Result<bool> {
        let mut is_requested = false;
        for term in &config.terms {
            let entry = self.find_entry(term)?;
            let reads_only_sources = matches!(
                entry.inputs,
                InputRequirement::Sources | InputRequirement::MultipleSources
            );
            is_requested |= !reads_only_sources || (entry.forwards_target)(term)?;
        }
        Ok(is_requested && config.protocol == Protocol::Adaptation)
    }

    /// Rejects a run in which a term or an option could have no effect.
    pub fn validate_run(&self, config: &DeepRunConfig) -> Result<()> {
        let model = &config.model;
        let is_per_domain = model.batch_norm == BatchNormPolicy::PerDomain;
        let has_batch_norm = model.head_norm || model.trainable_backbone().is_some();
        ensure!(
            config.protocol == Protocol::Adaptation || !model.adabn,
            "model.adabn cannot see the target under generalization"
        );
        ensure!(
            !(is_per_domain && model.adabn),
            "per-domain batch norm already has the target's statistics; remove model.adabn"
        );
        ensure!(
            has_batch_norm || !(is_per_domain || model.adabn),
            "this model has no batch norm to adapt; set model.head = \"bottleneck\""
        );
        ensure!(
            config.train.swad != SwadMode::Valley || config.train.holdout() > 0.0,
            "train.swad = true requires a validation split, but train.holdout = 0; set it above 0, \
             or set train.swad = \"second-half\""
        );
        config.terms.iter().try_for_each(|term| self.validate_term(term, config))
    }

    fn validate_term(&self, term: &MethodTerm, config: &DeepRunConfig) -> Result<()> {
        let name = &term.name;
        let entry = self.find_entry(term)?;
        let inputs = entry.inputs;
        if inputs == InputRequirement::MultiDomainFeatures {
            ensure!(
                config.visible_domain_count() >= 2,
                "`{name}` compares domains and has only one; add a source or set protocol = \"adaptation\""
            );
        }
        if inputs == InputRequirement::MultipleSources {
            ensure!(config.source_count() >= 2, "`{name}` compares sources and has only one");
        }
        if matches!(inputs, InputRequirement::Features | InputRequirement::MultiDomainFeatures) {
            ensure!(
                has_trainable_features(&config.model),
                "`{name}` would reach no parameter of the model; set model.head = \"bottleneck\", or let the backbone train"
            );
        }
        if inputs == InputRequirement::Target || (entry.forwards_target)(term)? {
            ensure!(
                config.protocol == Protocol::Adaptation,
                "`{name}` cannot see the target under generalization"
            );
        }
        if inputs == InputRequirement::Target && entry.schema.supervises {
            ensure!(
                config.train.source_only.0 == 0.0,
                "`{name}` needs the target from the first step; set train.source_only = 0"
            );
        }
        Ok(())
    }

    fn find_entry(&self, term: &MethodTerm) -> Result<&RegistryEntry> {
        let entry = self.0.iter().find(|entry| entry.schema.name == term.name);
        entry.with_context(|| format!("unknown method `{}`", term.name))
    }
}

fn has_trainable_features(model: &ResolvedModelConfig) -> bool {
    model.head != HeadKind::Linear
        || model.trainable_backbone().is_some_and(|backbone| {
            ResNet::new(
                &mut ParameterBuilder::default(),
                backbone.architecture,
                model.frozen_stages,
            )
            .has_trainable_stage()
        })
}
