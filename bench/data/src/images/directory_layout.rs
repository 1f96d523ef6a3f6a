//! The layout `<domain>/<class>/<image>`. A domain without class directories is unlabeled.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use crate::{
    dataset::{MultiDomainDataset, NamedSample, Sample, SampleOrigin},
    file_listing::FileListing,
    images::{decode::has_image_extension, list_file::parse_split_name},
};

pub fn read_image_directory(listing: &FileListing) -> Result<MultiDomainDataset> {
    let expected_layout = format!("expected {}/<domain>/<class>/<image>", listing.root.display());
    let mut samples_by_domain: BTreeMap<String, Vec<NamedSample>> = BTreeMap::new();
    for (relative_path, content) in &listing.files {
        let path = listing.root.join(relative_path);
        let parts: Vec<_> = relative_path.iter().map(|part| part.to_string_lossy()).collect();
        let (domain, class) = match parts.as_slice() {
            [domain, level, class, _, ..] if level.eq_ignore_ascii_case("images") => {
                (domain, Some(class))
            }
            [domain, class, _, ..] if !class.eq_ignore_ascii_case("images") => {
                (domain, Some(class))
            }
            _ if !has_image_extension(&path) => continue,
            [domain, _, ..] => (domain, None),
            _ => bail!("{} is not in a class directory; {expected_layout}", path.display()),
        };
        samples_by_domain.entry(domain.to_string()).or_default().push(NamedSample {
            class_name: class.map(ToString::to_string),
            sample: Sample::new(*content, None, SampleOrigin::File(path)),
        });
    }

    for (domain, samples) in &samples_by_domain {
        let classes: BTreeSet<&String> =
            samples.iter().filter_map(|sample| sample.class_name.as_ref()).collect();
        if classes.is_empty() {
            continue;
        }
        if let Some(unlabeled) = samples.iter().find(|sample| sample.class_name.is_none()) {
            bail!("{} is not in a class directory; {expected_layout}", unlabeled.sample.origin);
        }
        ensure!(
            classes.iter().any(|class| parse_split_name(class).is_none()),
            "`{domain}` has directories of splits, which would be read as classes; {expected_layout}, or give lists"
        );
    }
    let dataset = MultiDomainDataset::from_named_samples(samples_by_domain.into_iter().collect());
    ensure!(dataset.classes.len() >= 2, "the data has fewer than two classes; {expected_layout}");
    dataset.reject_similar_classes()?;
    Ok(dataset)
}
