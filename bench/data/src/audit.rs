//! Finds unreadable files, duplicates and missing classes in a data set.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use shiftbench_core::Digest;

use crate::{
    dataset::{MultiDomainDataset, Sample, SampleOrigin},
    images::decode::is_blank_image,
};

/// Each list has one line per finding.
#[derive(Default)]
pub struct AuditFindings {
    pub unreadable_files: Vec<String>,
    pub blank_images: Vec<String>,
    pub duplicates_within_domains: Vec<String>,
    pub duplicates_across_domains: Vec<String>,
    pub missing_classes: Vec<String>,
    /// The sample count by domain and then by class.
    pub class_counts: Vec<Vec<usize>>,
}

pub fn audit_dataset(dataset: &MultiDomainDataset) -> AuditFindings {
    let mut findings = AuditFindings::default();
    check_images(dataset, &mut findings);
    find_duplicates(dataset, &mut findings);
    for domain in &dataset.domains {
        let mut counts = vec![0; dataset.classes.len()];
        for label in domain.labels() {
            counts[label] += 1;
        }
        let missing: Vec<&str> = dataset
            .classes
            .iter()
            .zip(&counts)
            .filter(|(_, count)| **count == 0)
            .map(|(class, _)| class.as_str())
            .collect();
        if domain.is_labeled() && !missing.is_empty() {
            findings.missing_classes.push(format!("{}: {}", domain.name, missing.join(", ")));
        }
        findings.class_counts.push(counts);
    }
    findings
}

fn check_images(dataset: &MultiDomainDataset, findings: &mut AuditFindings) {
    let samples = dataset.domains.iter().flat_map(|domain| &domain.samples);
    let images: Vec<&Sample> =
        samples.filter(|sample| matches!(sample.origin, SampleOrigin::File(_))).collect();
    let results: Vec<Result<bool>> = images.par_iter().map(|image| is_blank_image(image)).collect();
    for (image, result) in images.iter().zip(results) {
        match result {
            Ok(true) => findings.blank_images.push(image.origin.to_string()),
            Ok(false) => {}
            Err(error) => findings.unreadable_files.push(format!("{error:#}")),
        }
    }
}

fn find_duplicates(dataset: &MultiDomainDataset, findings: &mut AuditFindings) {
    let mut samples_by_content: BTreeMap<Digest, Vec<(&String, &Sample)>> = BTreeMap::new();
    for domain in &dataset.domains {
        for sample in &domain.samples {
            samples_by_content.entry(sample.content).or_default().push((&domain.name, sample));
        }
    }
    for duplicates in samples_by_content.values().filter(|samples| samples.len() > 1) {
        let (first_domain, first_sample) = duplicates[0];
        let names: Vec<String> = duplicates
            .iter()
            .map(|(domain, sample)| format!("{} ({domain})", sample.origin))
            .collect();
        let mut line = names.join(" = ");
        if duplicates.iter().any(|(_, sample)| sample.label != first_sample.label) {
            line += ", in different classes";
        }
        if duplicates.iter().any(|(domain, _)| *domain != first_domain) {
            findings.duplicates_across_domains.push(line);
        } else {
            findings.duplicates_within_domains.push(line);
        }
    }
}
