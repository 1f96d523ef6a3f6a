//! Domains with a common class list, whose samples are images or table rows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
};

use anyhow::{Result, bail};
use shiftbench_core::Digest;

#[derive(Debug)]
pub struct MultiDomainDataset {
    /// In ascending order.
    pub classes: Vec<String>,
    pub domains: Vec<Domain>,
}

#[derive(Debug)]
pub struct Domain {
    pub name: String,
    /// Sorted by content hash, because directory order and row order would reveal the labels.
    pub samples: Vec<Sample>,
    /// The hash of the samples, labels and split assignments. It covers no file name.
    pub digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    pub content: Digest,
    /// `None` for every sample of an unlabeled domain.
    pub label: Option<usize>,
    pub origin: SampleOrigin,
    /// The split of the sample when its domain is a source.
    pub split: SplitAssignment,
    /// Whether the sample is scored when its domain is the target.
    pub is_test_sample: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SplitAssignment {
    /// Training or validation, as the seed determines.
    Random,
    /// Like `Random`, but together with all other samples of this group.
    Group(Digest),
    Train,
    Validation,
    Unused,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SampleOrigin {
    File(PathBuf),
    /// A zero-based row index.
    Row(usize),
}

/// A sample with the name of its class, before the classes have indices.
pub struct NamedSample {
    pub class_name: Option<String>,
    pub sample: Sample,
}

impl Sample {
    pub fn new(content: Digest, label: Option<usize>, origin: SampleOrigin) -> Self {
        Self { content, label, origin, split: SplitAssignment::Random, is_test_sample: true }
    }

    /// Returns the bytes that the domain's digest covers. The encoding must not change.
    fn encode_identity(&self) -> Vec<u8> {
        let label = self.label.map_or(u64::MAX, |label| label as u64).to_le_bytes();
        let split: &[u8] = match &self.split {
            SplitAssignment::Random => &[],
            SplitAssignment::Group(group) => &group.0,
            SplitAssignment::Train => &[0],
            SplitAssignment::Validation => &[1],
            SplitAssignment::Unused => &[2],
        };
        [&self.content.0, &label[..], split].concat()
    }
}

impl MultiDomainDataset {
    /// Assigns class indices in the ascending order of the class names.
    pub fn from_named_samples(named_domains: Vec<(String, Vec<NamedSample>)>) -> Self {
        let all_samples = named_domains.iter().flat_map(|(_, samples)| samples);
        let class_names: BTreeSet<&String> =
            all_samples.filter_map(|sample| sample.class_name.as_ref()).collect();
        let classes: Vec<String> = class_names.into_iter().cloned().collect();

        let assign_label = |NamedSample { class_name, sample }| {
            let label = class_name.and_then(|name| classes.binary_search(&name).ok());
            Sample { label, ..sample }
        };
        let mut domains = Vec::new();
        for (name, samples) in named_domains {
            domains.push(Domain::new(name, samples.into_iter().map(assign_label).collect()));
        }
        Self { classes, domains }
    }

    /// Rejects similar class names, unless one domain has both, as with the letters `A` and `a`.
    pub(crate) fn reject_similar_classes(&self) -> Result<()> {
        let has_class = |domain: &Domain, class: &str| {
            domain.labels().any(|label| self.classes[label] == class)
        };
        reject_similar_names("classes", &self.classes, |first, second| {
            self.domains.iter().any(|domain| has_class(domain, first) && has_class(domain, second))
        })
    }
}

impl fmt::Display for SampleOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "{}", path.display()),
            Self::Row(row) => write!(f, "sample {}", row + 1),
        }
    }
}

impl Domain {
    pub fn new(name: String, mut samples: Vec<Sample>) -> Self {
        samples.sort();
        Self { name, digest: samples.iter().map(Sample::encode_identity).collect(), samples }
    }

    pub fn labels(&self) -> impl Iterator<Item = usize> {
        self.samples.iter().filter_map(|sample| sample.label)
    }

    pub fn is_labeled(&self) -> bool {
        self.labels().next().is_some()
    }

    /// Hashes the samples without their labels.
    pub fn hash_contents(&self) -> Digest {
        self.samples.iter().map(|sample| sample.content).collect()
    }
}

/// Removes letter case, separators and a final period. A leading or trailing hyphen is kept,
/// because it can distinguish two names, as in the blood groups `A` and `A-`.
pub(crate) fn normalize_name(name: &str) -> String {
    let prefix = if name.starts_with('-') { "-" } else { "" };
    let suffix = if name.ends_with('-') { "-" } else { "" };
    let letters = name.trim_end_matches('.').to_lowercase().replace([' ', '_', '-'], "");
    format!("{prefix}{letters}{suffix}")
}

/// Rejects two names that are equal after [`normalize_name`], unless `are_distinct` accepts them.
pub(crate) fn reject_similar_names(
    kind: &str,
    names: &[String],
    are_distinct: impl Fn(&str, &str) -> bool,
) -> Result<()> {
    let mut names_by_normal_form = BTreeMap::new();
    for name in names {
        if let Some(other) = names_by_normal_form.insert(normalize_name(name), name)
            && !are_distinct(other, name)
        {
            bail!(
                "the {kind} `{other}` and `{name}` differ only in case or spacing; spell them alike"
            );
        }
    }
    Ok(())
}
