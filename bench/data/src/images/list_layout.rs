//! Domains that are defined by image lists.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use shiftbench_config::{ListSplit, ListedDomain};
use shiftbench_core::ProgressReporter;

use crate::{
    dataset::{MultiDomainDataset, NamedSample, Sample, SampleOrigin, SplitAssignment},
    file_listing::FileListing,
    images::list_file::{ListEntry, read_image_list},
};

struct ListedImage {
    label: Option<String>,
    /// The splits whose lists name the image.
    splits: BTreeSet<ListSplit>,
}

/// The images of one domain, by path.
type ListedImages = BTreeMap<PathBuf, ListedImage>;

/// Reads the lists of `domains`. Their roots and the `exclude` paths are relative to `root`.
pub fn read_listed_domains(
    root: &Path,
    domains: &[ListedDomain],
    exclude: &[PathBuf],
    progress: &dyn ProgressReporter,
) -> Result<MultiDomainDataset> {
    let mut images_by_domain: Vec<ListedImages> =
        domains.iter().map(|domain| merge_lists(root, domain, exclude)).collect::<Result<_>>()?;
    if do_labels_match_directories(&images_by_domain) {
        for (path, image) in images_by_domain.iter_mut().flatten() {
            if image.label.is_some() {
                image.label = Some(get_directory_name(path));
            }
        }
    } else {
        reject_offset_labels(domains, &images_by_domain)?;
    }

    let mut named_domains = Vec::new();
    for (domain, images) in domains.iter().zip(images_by_domain) {
        let has_list = |split| domain.lists.iter().any(|(list_split, _)| *list_split == split);
        let listing = FileListing::hash_files(root, images.keys().cloned().collect(), progress)?;
        let mut samples = Vec::new();
        for ((path, content), image) in listing.files.into_iter().zip(images.into_values()) {
            let mut sample = Sample::new(content, None, SampleOrigin::File(root.join(path)));
            sample.split = match image.splits.first() {
                Some(ListSplit::Train) if has_list(ListSplit::Validation) => SplitAssignment::Train,
                Some(ListSplit::Train) => SplitAssignment::Random,
                Some(ListSplit::Validation) => SplitAssignment::Validation,
                _ => SplitAssignment::Unused,
            };
            sample.is_test_sample =
                image.splits.contains(&ListSplit::Test) || !has_list(ListSplit::Test);
            samples.push(NamedSample { class_name: image.label, sample });
        }
        named_domains.push((domain.name.clone(), samples));
    }
    let dataset = MultiDomainDataset::from_named_samples(named_domains);
    dataset.reject_similar_classes()?;
    Ok(dataset)
}

fn merge_lists(root: &Path, domain: &ListedDomain, exclude: &[PathBuf]) -> Result<ListedImages> {
    let mut images = ListedImages::new();
    for (split, list_path) in &domain.lists {
        for ListEntry { path, label, line_number } in read_image_list(list_path)? {
            let path = domain.root.join(path);
            if exclude.contains(&path) {
                continue;
            }
            let location = format!("{}:{line_number}", list_path.display());
            let file = root.join(&path);
            ensure!(
                file.is_file(),
                "{location}: there is no file {}; `root` says where the paths start",
                file.display()
            );
            ensure!(
                images.values().next().is_none_or(|other| other.label.is_some() == label.is_some()),
                "{location}: some lists of `{}` have labels and some have none",
                domain.name
            );
            let image = images
                .entry(path)
                .or_insert_with(|| ListedImage { label: label.clone(), splits: BTreeSet::new() });
            ensure!(
                image.label == label,
                "{location}: {} is listed with two labels",
                file.display()
            );
            image.splits.insert(*split);
            ensure!(
                !(image.splits.contains(&ListSplit::Train)
                    && image.splits.contains(&ListSplit::Validation)),
                "{location}: {} is listed for both training and validation",
                file.display()
            );
        }
    }
    ensure!(!images.is_empty(), "`exclude` leaves `{}` no image", domain.name);
    Ok(images)
}

fn get_directory_name(path: &Path) -> String {
    path.iter().nth_back(1).unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns whether each numeric label corresponds to exactly one directory, and the domains have
/// directory names in common. Numbers are arbitrary, so the names are then the better classes.
fn do_labels_match_directories(images_by_domain: &[ListedImages]) -> bool {
    let mut directories_by_domain: Vec<BTreeSet<String>> = Vec::new();
    for images in images_by_domain {
        let pairs: BTreeSet<(&String, String)> = images
            .iter()
            .filter_map(|(path, image)| Some((image.label.as_ref()?, get_directory_name(path))))
            .collect();
        let (labels, directories): (BTreeSet<&String>, BTreeSet<String>) =
            pairs.iter().cloned().unzip();
        let is_one_to_one = labels.len() == pairs.len() && directories.len() == pairs.len();
        let has_named_label = pairs
            .iter()
            .any(|(label, directory)| *label != directory && label.parse::<i64>().is_err());
        if !is_one_to_one || has_named_label {
            return false;
        }
        if !directories.is_empty() {
            directories_by_domain.push(directories);
        }
    }
    directories_by_domain.windows(2).all(|pair| !pair[0].is_disjoint(&pair[1]))
}

/// Rejects one domain with the labels 0 to n and another with the labels 1 to n + 1.
fn reject_offset_labels(domains: &[ListedDomain], images_by_domain: &[ListedImages]) -> Result<()> {
    let mut label_ranges = Vec::new();
    for (domain, images) in domains.iter().zip(images_by_domain) {
        let labels: Option<BTreeSet<i64>> =
            images.values().map(|image| image.label.as_ref()?.parse().ok()).collect();
        if let Some(labels) = labels
            && let (Some(&min), Some(&max)) = (labels.first(), labels.last())
        {
            label_ranges.push((&domain.name, min..=max));
        }
    }
    for (name, range) in label_ranges.iter().filter(|(_, range)| *range.start() == 0) {
        let offset_range = 1..=range.end() + 1;
        if let Some((other, _)) = label_ranges.iter().find(|(_, range)| *range == offset_range) {
            bail!("`{name}` numbers its classes from 0 and `{other}` from 1; number them alike");
        }
    }
    Ok(())
}
