//! Collects the features on which the shift between domains is measured.

use anyhow::{Context, Result, bail};
use shiftbench_analysis::DomainFeatures;
use shiftbench_config::MethodConfig;
use shiftbench_core::Digest;
use shiftbench_data::{RunSplits, SuiteData};
use shiftbench_shallow::set_matrix_thread_count;
use shiftbench_store::find_run_id;
use tracing::{info, warn};

use crate::{
    experiment::Experiment, golden::verification::list_verified_runs,
    input_provider::InputProvider, plan::Plan, planned_run::deduplicate_runs,
    prepared_runs::PreparedRuns, runner::get_training_config,
};

/// The maximum number of samples per domain. They are the first by hash, which is a random sample.
pub const MAX_SHIFT_SAMPLE_COUNT: usize = 2000;

pub struct ShiftFeatures {
    /// Which features they are, as a phrase that follows "The features are".
    pub description: String,
    pub classes: Vec<String>,
    pub domains: Vec<DomainFeatures>,
    /// The identity of the run that learned the features.
    pub run_identity: Option<Digest>,
}

/// Returns the tables' features, or those of the first method's backbone before any training.
pub fn collect_untrained_features(experiment: &Experiment) -> Result<ShiftFeatures> {
    set_matrix_thread_count(1);
    let context = &experiment.context;
    let data = SuiteData::load(&experiment.suite.dataset, &context.storage)?;
    let method =
        MethodConfig { preprocess: None, ..experiment.suite.first_method_config().clone() };
    let backbone = context.resolve_backbone(&method)?;
    let inputs = InputProvider::new(context, &data);
    let classes = &data.dataset.classes;
    let mut domains = Vec::new();
    for domain_index in 0..data.dataset.domains.len() {
        if let Some(table) = data.tables.get(domain_index)
            && let Err(error) = table.validate_same_columns(&data.tables[0])
        {
            warn!("a domain is left out, because {error}");
            continue;
        }
        let subset = data.create_subset(domain_index, classes, |sample| Some(sample.clone()));
        let mut positions = subset.compute_record_positions();
        positions.truncate(MAX_SHIFT_SAMPLE_COUNT);
        domains.push(DomainFeatures {
            name: subset.domain.name.clone(),
            features: inputs
                .load_features(&subset, &method, backbone.as_ref())?
                .select_rows(&positions),
            labels: subset.domain.labels().collect(),
        });
    }
    let description = match backbone {
        Some(backbone) => {
            format!("those of the frozen {} at {} px", backbone.architecture, backbone.image_size)
        }
        None => "the tables' own, after the data set's preprocessing".into(),
    };
    Ok(ShiftFeatures { description, classes: classes.clone(), domains, run_identity: None })
}

/// Returns the classifier's inputs in the run whose id starts with `id_prefix`. If its weights are
/// not cached, the run is trained again.
pub fn collect_trained_features(experiment: &Experiment, id_prefix: &str) -> Result<ShiftFeatures> {
    set_matrix_thread_count(1);
    let plan = Plan::new(experiment)?;
    let runs = list_verified_runs(&plan)?;
    let runs = deduplicate_runs(&runs);
    // The part after the hyphen depends on the code and the platform, which may have changed.
    let identity_prefix = id_prefix.split('-').next().unwrap_or(id_prefix);
    let run_id = find_run_id(
        identity_prefix,
        runs.iter().map(|run| &run.id),
        "the suite, with these options,",
    )?;
    let run = runs.iter().find(|run| run.id == *run_id).expect("the id is that of a planned run");

    let runner = experiment.engine.find_runner(run.cell.method.family)?;
    let inputs = plan.create_input_provider();
    let compute_features = || {
        let features = runner.compute_trained_features(run, &inputs, MAX_SHIFT_SAMPLE_COUNT);
        features.with_context(|| format!("{} is not a run of a deep method", run.format_title()))
    };
    let features = match compute_features()? {
        Ok(features) => features,
        Err(error) => {
            info!("{error:#}; training the run again");
            if let Some(failure) =
                PreparedRuns::new(&plan, &[run])?.compute_records()?[run_id].failure()
            {
                bail!("the run {}", failure.cause);
            }
            compute_features()??
        }
    };

    let splits = RunSplits::for_run(run.data, get_training_config(&run.config))?;
    let sources = splits.sources.iter().map(|source| (&source.train, ""));
    let selections = sources.chain(splits.target.iter().map(|target| (target, " (target)")));
    let mut domains = Vec::new();
    for ((selection, suffix), features) in selections.zip(features) {
        let name = format!("{}{suffix}", selection.subset.domain.name);
        domains.push(DomainFeatures { name, features, labels: selection.list_labels() });
    }
    Ok(ShiftFeatures {
        description: format!(
            "those of {} at its last step, of the sources' training samples and the target",
            run.format_title()
        ),
        classes: run.data.classes.clone(),
        domains,
        run_identity: Some(run.key.identity),
    })
}
