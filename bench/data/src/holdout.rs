//! Splits each source into training and validation samples.

use std::collections::{BTreeMap, HashMap};

use rand::seq::SliceRandom;
use shiftbench_core::{Digest, RngStream};

use crate::dataset::{Domain, Sample, SplitAssignment};

/// Indices into a domain's samples, in ascending order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HoldoutIndices {
    pub train: Vec<usize>,
    pub validation: Vec<usize>,
}

/// Whether each content hash or group is held out. One map covers all sources, so that duplicates
/// and groups get the same split in every source.
type HoldoutDecisions = HashMap<Digest, bool>;

/// Holds out `holdout_fraction` of each source. A source with a validation list holds out that
/// list instead, for any fraction above 0.
pub fn split_sources(sources: &[&Domain], holdout_fraction: f64, seed: u64) -> Vec<HoldoutIndices> {
    let mut decisions = HoldoutDecisions::new();
    let mut splits = Vec::new();
    for domain in sources {
        match domain.samples.first().map(|sample| sample.split) {
            Some(SplitAssignment::Random) => {
                sample_stratified(domain, holdout_fraction, seed, &mut decisions)
            }
            Some(SplitAssignment::Group(_)) => {
                sample_groups(domain, holdout_fraction, seed, &mut decisions)
            }
            _ => {}
        }
        let is_held_out = |&index: &usize| match domain.samples[index].split {
            SplitAssignment::Random => decisions[&domain.samples[index].content],
            SplitAssignment::Group(group) => decisions[&group],
            split => split == SplitAssignment::Validation && holdout_fraction > 0.0,
        };
        let (validation, train) = (0..domain.samples.len()).partition(is_held_out);
        splits.push(HoldoutIndices { train, validation });
    }
    splits
}

/// Holds out a fraction of each class. All duplicates of a file get the same split, and a class
/// never loses its last training sample.
fn sample_stratified(
    domain: &Domain,
    holdout_fraction: f64,
    seed: u64,
    decisions: &mut HoldoutDecisions,
) {
    // Samples are sorted by content, so duplicates are adjacent.
    let mut duplicate_sets_by_class: BTreeMap<usize, Vec<&[Sample]>> = BTreeMap::new();
    for duplicates in domain.samples.chunk_by(|a, b| a.content == b.content) {
        duplicate_sets_by_class
            .entry(duplicates[0].label.unwrap_or(0))
            .or_default()
            .push(duplicates);
    }
    for (class, mut duplicate_sets) in duplicate_sets_by_class {
        duplicate_sets.shuffle(&mut RngStream::Split.create_rng(seed, class, ""));
        let class_size: usize = duplicate_sets.iter().map(|duplicates| duplicates.len()).sum();
        let requested_count =
            ((class_size as f64 * holdout_fraction).round() as usize).min(class_size - 1);
        let mut held_out_count: usize = duplicate_sets
            .iter()
            .filter(|duplicates| decisions.get(&duplicates[0].content) == Some(&true))
            .map(|duplicates| duplicates.len())
            .sum();
        for duplicates in duplicate_sets {
            let content = duplicates[0].content;
            if decisions.contains_key(&content) {
                continue;
            }
            let is_held_out = held_out_count + duplicates.len() <= requested_count;
            if is_held_out {
                held_out_count += duplicates.len();
            }
            decisions.insert(content, is_held_out);
        }
    }
}

/// Holds out whole groups in a random order: at least one, and each further one that brings the
/// held-out count closer to the requested count. A class never loses its last training sample.
fn sample_groups(
    domain: &Domain,
    holdout_fraction: f64,
    seed: u64,
    decisions: &mut HoldoutDecisions,
) {
    let mut labels_by_group: BTreeMap<Digest, Vec<Option<usize>>> = BTreeMap::new();
    let mut train_counts: HashMap<Option<usize>, usize> = HashMap::new();
    let mut held_out_count = 0;
    for sample in &domain.samples {
        let SplitAssignment::Group(group) = sample.split else { continue };
        match decisions.get(&group) {
            Some(true) => held_out_count += 1,
            _ => *train_counts.entry(sample.label).or_default() += 1,
        }
        labels_by_group.entry(group).or_default().push(sample.label);
    }
    let mut undecided_groups: Vec<_> =
        labels_by_group.into_iter().filter(|(group, _)| !decisions.contains_key(group)).collect();
    undecided_groups.shuffle(&mut RngStream::Split.create_rng(seed, 0, "groups"));

    let requested_count = domain.samples.len() as f64 * holdout_fraction;
    for (group, mut labels) in undecided_groups {
        labels.sort_unstable();
        let gets_closer = held_out_count == 0
            || held_out_count as f64 + labels.len() as f64 / 2.0 < requested_count;
        let keeps_every_class =
            labels.chunk_by(|a, b| a == b).all(|class| class.len() < train_counts[&class[0]]);
        let is_held_out = holdout_fraction > 0.0 && gets_closer && keeps_every_class;
        if is_held_out {
            held_out_count += labels.len();
            for label in labels {
                train_counts.entry(label).and_modify(|count| *count -= 1);
            }
        }
        decisions.insert(group, is_held_out);
    }
}
