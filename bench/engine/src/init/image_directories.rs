//! Infers the `[dataset]` table of images in class directories.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use shiftbench_data::is_image;

use crate::init::names::{format_toml_list, quote_toml};

/// `files` are relative to `root`.
pub fn describe_image_directories(root: &Path, files: &[PathBuf]) -> Result<String> {
    let (images, other_files): (Vec<&PathBuf>, _) =
        files.iter().partition(|file| is_image(&root.join(file)));
    let first_image = images
        .first()
        .with_context(|| format!("{} holds no image, list of images or table", root.display()))?;

    // An unpacked archive often has a single top-level directory.
    let is_dataset_root = |directory: &&Path| {
        images.iter().all(|file| file.starts_with(directory))
            && images
                .iter()
                .any(|file| file.strip_prefix(directory).is_ok_and(is_in_class_directory))
    };
    let dataset_root = first_image.ancestors().find(is_dataset_root).unwrap_or(Path::new(""));
    let mut text = format!(
        "[dataset]\n# <domain>/<class>/<image>. A domain without class directories has no labels.\nroot = {}\n",
        quote_toml(root.join(dataset_root).components().as_path())
    );

    let non_images: Vec<&Path> = other_files
        .iter()
        .filter_map(|file| file.strip_prefix(dataset_root).ok())
        .filter(|file| is_in_class_directory(file))
        .collect();
    if !non_images.is_empty() {
        writeln!(text, "# These are not images.\nexclude = {}", format_toml_list(non_images))?;
    }
    Ok(text)
}

/// Returns whether `file` is at least as deep as `<domain>/<class>/<file>`.
fn is_in_class_directory(file: &Path) -> bool {
    file.iter().filter(|component| !component.eq_ignore_ascii_case("images")).count() >= 3
}
