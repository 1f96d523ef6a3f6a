//! Converts the logs of one data set to a manifest and records.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Result, bail, ensure};
use shiftbench_config::Protocol;
use shiftbench_core::SelectionCriterion;
use shiftbench_store::{Manifest, ManifestRow, ManifestRun, RunRecord};

use crate::domainbed::{
    record_conversion::{SourceDomain, create_record},
    run_log::DomainBedLog,
};

const SUITE_NAME: &str = "domainbed";
const BASELINE_ALGORITHM: &str = "ERM";

/// DomainBed's names for its data sets' domains, in its order.
const DOMAIN_NAMES: [(&str, &[&str]); 7] = [
    ("VLCS", &["C", "L", "S", "V"]),
    ("PACS", &["A", "C", "P", "S"]),
    ("OfficeHome", &["A", "C", "P", "R"]),
    ("TerraIncognita", &["L100", "L38", "L43", "L46"]),
    ("DomainNet", &["clip", "info", "paint", "quick", "real", "sketch"]),
    ("ColoredMNIST", &["+90%", "+80%", "-90%"]),
    ("RotatedMNIST", &["0", "15", "30", "45", "60", "75"]),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Variant<'a> {
    algorithm: &'a str,
    hparams_seed: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SweepKey<'a> {
    variant: Variant<'a>,
    trial_seed: u64,
    test_domains: BTreeSet<usize>,
}

/// The runs of one sweep on one data set.
struct Sweep<'a> {
    logs: BTreeMap<SweepKey<'a>, &'a DomainBedLog>,
    domain_count: usize,
}

/// Converts the `logs` of `dataset`.
pub fn convert_sweep(dataset: &str, logs: &[DomainBedLog]) -> Result<(Manifest, Vec<RunRecord>)> {
    let sweep = Sweep::new(logs)?;
    let targets = sweep.list_targets();
    ensure!(!targets.is_empty(), "no run on {dataset} has a single test domain");
    let variants = sweep.list_variants();

    let mut runs = Vec::new();
    let mut records = Vec::new();
    for (key, log) in sweep.iter_single_target_runs() {
        let target = log.arguments.test_envs[0];
        let record = create_record(log, &sweep.list_sources(key, target));
        runs.push(ManifestRun {
            row: variants
                .iter()
                .position(|&row| row == key.variant)
                .expect("every variant has a row"),
            task: targets.partition_point(|&other| other < target),
            seed: key.trial_seed,
            identity: record.key.identity,
            run_id: record.key.run_id(),
            sampled_values: sweep.format_sampled_values(log),
        });
        records.push(record);
    }
    runs.sort_by_key(|run| (run.seed, run.row, run.task));
    Ok((sweep.create_manifest(dataset, runs), records))
}

impl<'a> Sweep<'a> {
    fn new(logs: &'a [DomainBedLog]) -> Result<Self> {
        let mut sweep = Self { logs: BTreeMap::new(), domain_count: logs[0].count_domains() };
        for log in logs {
            ensure!(
                log.count_domains() == sweep.domain_count,
                "{} has another number of domains than {}",
                log.path.display(),
                logs[0].path.display()
            );
            let arguments = &log.arguments;
            let key = SweepKey {
                variant: Variant {
                    algorithm: &arguments.algorithm,
                    hparams_seed: arguments.hparams_seed,
                },
                trial_seed: arguments.trial_seed,
                test_domains: arguments.test_envs.iter().copied().collect(),
            };
            if let Some(other) = sweep.logs.insert(key, log) {
                bail!(
                    "{} and {} are the same run of two sweeps; import each sweep alone",
                    other.path.display(),
                    log.path.display()
                );
            }
        }
        Ok(sweep)
    }

    fn iter_single_target_runs(&self) -> impl Iterator<Item = (&SweepKey<'a>, &&'a DomainBedLog)> {
        self.logs.iter().filter(|(key, _)| key.test_domains.len() == 1)
    }

    fn list_targets(&self) -> Vec<usize> {
        let targets: BTreeSet<usize> =
            self.iter_single_target_runs().map(|(_, log)| log.arguments.test_envs[0]).collect();
        targets.into_iter().collect()
    }

    /// Returns the variants in row order, with the baseline first.
    fn list_variants(&self) -> Vec<Variant<'a>> {
        let mut variants: Vec<Variant> =
            self.iter_single_target_runs().map(|(key, _)| key.variant).collect();
        // Of equally good variants, DomainBed selects the last and a report selects the first.
        variants.sort_by_key(|variant| {
            (
                variant.algorithm != BASELINE_ALGORITHM,
                variant.algorithm,
                Reverse(variant.hparams_seed),
            )
        });
        variants.dedup();
        variants
    }

    fn list_sources(&self, key: &SweepKey<'a>, target: usize) -> Vec<SourceDomain<'a>> {
        let mut sources = Vec::new();
        for index in (0..self.domain_count).filter(|&index| index != target) {
            let validation_key = SweepKey { test_domains: BTreeSet::from([target, index]), ..*key };
            sources.push(SourceDomain {
                index,
                validation_run: self.logs.get(&validation_key).copied(),
            });
        }
        sources
    }

    /// Formats the hyperparameters of `log` that vary among the runs of its algorithm.
    fn format_sampled_values(&self, log: &DomainBedLog) -> String {
        let mut assignments = Vec::new();
        for (name, value) in &log.hparams {
            let is_varied = self.iter_single_target_runs().any(|(key, other)| {
                key.variant.algorithm == log.arguments.algorithm
                    && other.hparams.get(name) != Some(value)
            });
            if !is_varied {
                continue;
            }
            assignments.push(match value.as_f64() {
                Some(number) if value.is_f64() && value.to_string().len() > 6 => {
                    format!("{name} = {number:.2e}")
                }
                _ => format!("{name} = {value}"),
            });
        }
        assignments.join(", ")
    }

    fn create_manifest(&self, dataset: &str, runs: Vec<ManifestRun>) -> Manifest {
        let variants = self.list_variants();
        let create_row = |variant: &Variant| ManifestRow {
            label: variant.algorithm.into(),
            variant: format!("draw={}", variant.hparams_seed),
            baseline: variants[0].algorithm.into(),
            ..ManifestRow::default()
        };
        let seeds: BTreeSet<u64> = runs.iter().map(|run| run.seed).collect();
        Manifest {
            suite: SUITE_NAME.into(),
            file: String::new(),
            description: self.format_description(dataset),
            featured: String::new(),
            published: Default::default(),
            profile: dataset.replace(|c: char| !c.is_alphanumeric(), "-"),
            overrides: Vec::new(),
            protocol: Protocol::Generalization,
            selection: SelectionCriterion::SourceValidation,
            pick: None,
            on_images: true,
            rows: variants.iter().map(create_row).collect(),
            tasks: self.list_task_names(dataset),
            task_domains: Vec::new(),
            partial_tasks: Vec::new(),
            unscored: Vec::new(),
            imported: true,
            seeds: seeds.into_iter().collect(),
            deterministic: false,
            runs,
            validation_runs: Vec::new(),
        }
    }

    fn list_task_names(&self, dataset: &str) -> Vec<String> {
        let known_names = DOMAIN_NAMES
            .iter()
            .find(|(name, domains)| *name == dataset && domains.len() == self.domain_count);
        let format_name = |target: usize| match known_names {
            Some((_, names)) => names[target].into(),
            None => format!("env{target}"),
        };
        self.list_targets().into_iter().map(format_name).collect()
    }

    fn format_description(&self, dataset: &str) -> String {
        let mut description = format!(
            "{} runs of DomainBed on {dataset}. Each rule picks settings and checkpoints as DomainBed does, and accuracy is on the target's larger part.",
            self.logs.len()
        );
        let unfinished_count = self.logs.values().filter(|log| !log.is_finished()).count();
        if unfinished_count > 0 {
            description += &format!(
                " {unfinished_count} of them are not marked as done, and count as far as they got, as in DomainBed."
            );
        }
        description
    }
}
