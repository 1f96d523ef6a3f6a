//! Infers the `[dataset]` table of images in list files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use shiftbench_config::ListSplit;
use shiftbench_data::{
    DataStorage, DatasetCatalogEntry, ListEntry, TableOutline, outline_table, parse_split_name,
    read_image_list, starts_like_image_list,
};

use crate::init::names::quote_toml;

/// The number of a list's images that must exist under a directory for it to be their root.
const PROBED_IMAGE_COUNT: usize = 100;
const MAX_LIST_DEPTH: usize = 3;
/// Words of a list's file name that are not part of its domain's name.
const STOP_WORDS: [&str; 6] = ["", "list", "kfold", "images", "image", "labels"];

struct ImageList {
    path: PathBuf,
    entries: Vec<ListEntry>,
}

/// The lists of one domain. The key of an unsplit list is `None`.
type DomainLists = BTreeMap<Option<ListSplit>, ImageList>;

/// Returns `None` if no file is an image list. `files` are relative to `root`.
pub fn describe_image_lists(
    root: &Path,
    files: &[PathBuf],
    image_directory: Option<&Path>,
    storage: &DataStorage,
) -> Result<Option<String>> {
    let domains = read_lists_by_domain(root, files)?;
    if domains.is_empty() {
        return Ok(None);
    }
    let candidate_roots = list_candidate_roots(root, image_directory, storage)?;
    let image_roots: Option<Vec<PathBuf>> = domains
        .iter()
        .map(|(name, lists)| find_image_root(name, lists, &candidate_roots))
        .collect();

    let mut text = String::from("[dataset]\n");
    let mut per_domain_roots = Vec::new();
    match image_roots {
        Some(roots) if roots.iter().all(|root| *root == roots[0]) => {
            writeln!(text, "# Where the lists' paths start.\nroot = {}", quote_toml(&roots[0]))?;
        }
        Some(roots) => per_domain_roots = roots,
        None => {
            let name = find_public_dataset(&domains, image_directory)?.name;
            writeln!(text, "# The public data set that the lists are of.\nname = \"{name}\"")?;
        }
    }
    for (index, (name, lists)) in domains.iter().enumerate() {
        writeln!(text, "\n[dataset.domains.{}]", quote_toml(name))?;
        if let Some(root) = per_domain_roots.get(index) {
            writeln!(text, "root = {}", quote_toml(root))?;
        }
        text += &describe_domain_lists(name, lists)?;
    }
    Ok(Some(text))
}

fn read_lists_by_domain(root: &Path, files: &[PathBuf]) -> Result<BTreeMap<String, DomainLists>> {
    let mut domains = BTreeMap::<String, DomainLists>::new();
    for file in files {
        let path = root.join(file);
        if file.iter().count() > MAX_LIST_DEPTH || !is_image_list(&path) {
            continue;
        }
        let (domain, split) = parse_list_name(&path);
        let list = ImageList { path: path.clone(), entries: read_image_list(&path)? };
        if let Some(other) = domains.entry(domain.clone()).or_default().insert(split, list) {
            bail!(
                "{} and {} both seem to be the same list of `{domain}`; move one away",
                other.path.display(),
                path.display()
            );
        }
    }
    Ok(domains)
}

fn describe_domain_lists(name: &str, lists: &DomainLists) -> Result<String> {
    let is_split = lists.contains_key(&Some(ListSplit::Train));
    ensure!(
        is_split || lists.len() == 1 || lists.contains_key(&None),
        "`{name}` has several lists, and none for training"
    );
    let mut text = String::new();
    for (split, list) in lists {
        let key = match split {
            _ if lists.len() == 1 => "list",
            None if !is_split => "list",
            Some(ListSplit::Train) => "train",
            Some(ListSplit::Validation) if is_split => "validation",
            Some(ListSplit::Test) if is_split => "test",
            _ => continue,
        };
        writeln!(text, "{key} = {}", quote_toml(&list.path))?;
    }
    Ok(text)
}

/// Returns the directory that the paths in `lists` are relative to.
fn find_image_root(domain_name: &str, lists: &DomainLists, roots: &[PathBuf]) -> Option<PathBuf> {
    let list_directories = lists.values().filter_map(|list| list.path.parent());
    for root in roots.iter().map(PathBuf::as_path).chain(list_directories) {
        let domain_directory = root.join(domain_name);
        for candidate in [root, &domain_directory, &domain_directory.join("images")] {
            if lists.values().all(|list| contains_images(candidate, list)) {
                return Some(candidate.into());
            }
        }
    }
    None
}

fn contains_images(directory: &Path, list: &ImageList) -> bool {
    let stride = list.entries.len().div_ceil(PROBED_IMAGE_COUNT);
    list.entries.iter().step_by(stride).all(|entry| directory.join(&entry.path).is_file())
}

/// Finds the public data set with the names of `domains`, unless the user gave an `image_directory`.
fn find_public_dataset(
    domains: &BTreeMap<String, DomainLists>,
    image_directory: Option<&Path>,
) -> Result<DatasetCatalogEntry> {
    let is_match = |entry: &DatasetCatalogEntry| {
        image_directory.is_none()
            && entry.sample.is_none()
            && entry.domains.keys().eq(domains.keys())
    };
    DatasetCatalogEntry::list_all().into_iter().find(is_match).with_context(|| {
        let first_list = domains.values().flat_map(BTreeMap::values).next().expect("there is a list");
        format!(
            "cannot find all the listed images, such as {}; say where their paths start with --images",
            first_list.entries[0].path.display()
        )
    })
}

/// Only the start is checked, so that an error further down is reported as an error in a list.
fn is_image_list(path: &Path) -> bool {
    // A table of features may name each row's image too.
    let is_wide =
        || matches!(outline_table(path), Ok(TableOutline::Columns(columns)) if columns.len() > 2);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ["txt", "lst", "list", "csv", "tsv"].contains(&extension.as_str())
        && starts_like_image_list(path)
        && !is_wide()
}

/// Parses the domain and the split from `art_painting_crossval_kfold.txt` or `sketch/train.txt`.
fn parse_list_name(list: &Path) -> (String, Option<ListSplit>) {
    let stem = list.file_stem().unwrap_or_default().to_string_lossy();
    let mut words: Vec<&str> = stem.split(['_', '-', '.', ' ']).collect();
    let split = words.iter().find_map(|word| parse_split_name(word));
    words.retain(|word| {
        parse_split_name(word).is_none() && !STOP_WORDS.contains(&word.to_lowercase().as_str())
    });
    if words.is_empty() {
        let directory_name = list.iter().nth_back(1).unwrap_or_default();
        return (directory_name.to_string_lossy().into(), split);
    }
    (words.join("_"), split)
}

/// Returns `image_directory`, or else the directories in and around `root` and the data directory.
fn list_candidate_roots(
    root: &Path,
    image_directory: Option<&Path>,
    storage: &DataStorage,
) -> Result<Vec<PathBuf>> {
    if let Some(directory) = image_directory {
        let canonical = fs::canonicalize(directory)
            .with_context(|| format!("cannot read {}", directory.display()))?;
        return Ok(vec![canonical]);
    }
    let ancestors = root.ancestors().take(3).map(PathBuf::from);
    let mut candidates = Vec::new();
    for directory in ancestors.chain(fs::canonicalize(&storage.data_directory)) {
        let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
        let children: BTreeSet<PathBuf> = entries.map(|entry| entry.path()).collect();
        candidates.push(directory);
        candidates.extend(children.into_iter().filter(|child| child.is_dir()));
    }
    Ok(candidates)
}
