//! Infers which arrays of MAT and NumPy files are features, and which are their labels.

use std::{fmt::Write, path::Path};

use anyhow::{Result, ensure};
use shiftbench_data::VariableSummary;

use crate::init::{
    column_roles::{DOMAIN_COLUMN_NAMES, GROUP_NAMES, ID_NAMES, LABEL_NAMES},
    names::{derive_domain_name, quote_toml, split_words},
};

type ArrayFile<'a> = (&'a Path, Vec<VariableSummary>);

/// The names of the vectors that describe the samples of one matrix.
struct VectorRoles<'a> {
    domain: Option<&'a str>,
    labels: Option<&'a str>,
    group: Option<&'a str>,
}

/// Returns lines of `[dataset]`, with one domain per matrix.
pub fn describe_array_files(files: &[ArrayFile]) -> Result<String> {
    let matrix_count: usize =
        files.iter().map(|(_, variables)| list_matrices(variables).len()).sum();
    ensure!(files.is_empty() || matrix_count > 0, "no file holds a matrix of features");

    let mut text = String::new();
    for (file, variables) in files {
        let related_variables = list_related_variables(file, files);
        let matrices = list_matrices(variables);
        for matrix in &matrices {
            let mut roles = infer_vector_roles(matrix, &related_variables);
            if matrix_count > 1 || roles.labels.is_none() {
                roles.domain = None;
            }
            if roles.domain.is_none() {
                let domain_name = match (matrices.len(), files.len()) {
                    (1, _) => derive_domain_name(file),
                    (_, 1) => matrix.name.clone(),
                    _ => format!("{}-{}", derive_domain_name(file), matrix.name),
                };
                writeln!(text, "\n[dataset.domains.{}]", quote_toml(domain_name))?;
            }
            text += &describe_matrix(file, matrix, &roles)?;
        }
    }
    Ok(text)
}

fn describe_matrix(file: &Path, matrix: &VariableSummary, roles: &VectorRoles) -> Result<String> {
    let is_square = matrix.shape[0] == matrix.shape[1];
    let inferred_keys = [
        ("features", (!is_npy(file)).then_some(matrix.name.as_str())),
        ("domain", roles.domain),
        ("labels", roles.labels),
        ("group", roles.group),
        ("samples", is_square.then_some("rows")),
    ];
    let mut text = format!("file = {}\n", quote_toml(file));
    for (key, value) in inferred_keys {
        if let Some(value) = value {
            writeln!(text, "{key} = {}  # a guess", quote_toml(value))?;
        }
    }
    Ok(text)
}

/// Returns the variables of `file`. The labels of an .npy file are in another .npy file, so for
/// that format it returns the variables of all such files in the same directory.
fn list_related_variables<'a>(file: &Path, files: &'a [ArrayFile]) -> Vec<&'a VariableSummary> {
    let mut related_variables = Vec::new();
    for (other, variables) in files {
        let is_sibling_npy = is_npy(file) && is_npy(other) && other.parent() == file.parent();
        if *other == file || is_sibling_npy {
            related_variables.extend(variables);
        }
    }
    related_variables
}

fn infer_vector_roles<'a>(
    matrix: &VariableSummary,
    variables: &[&'a VariableSummary],
) -> VectorRoles<'a> {
    let mut vectors = variables.to_vec();
    vectors.retain(|vector| belongs_to_matrix(vector, matrix, variables));
    let find_best_name = |is_candidate: &dyn Fn(&VariableSummary) -> bool| {
        let candidates = vectors.iter().copied().filter(|vector| is_candidate(vector));
        let best = candidates.max_by_key(|vector| {
            (has_word(vector, LABEL_NAMES), compute_name_similarity(&vector.name, &matrix.name))
        });
        best.map(|vector| vector.name.as_str())
    };

    let domain_names = &DOMAIN_COLUMN_NAMES[..2];
    let non_label_names = [domain_names, GROUP_NAMES, ID_NAMES].concat();
    VectorRoles {
        domain: find_best_name(&|vector| has_word(vector, domain_names)),
        labels: find_best_name(&|vector| !has_word(vector, &non_label_names)),
        group: find_best_name(&|vector| has_word(vector, GROUP_NAMES)),
    }
}

/// A vector belongs to the matrix with the same length and the most similar name.
fn belongs_to_matrix(
    vector: &VariableSummary,
    matrix: &VariableSummary,
    variables: &[&VariableSummary],
) -> bool {
    let similarity = compute_name_similarity(&vector.name, &matrix.name);
    let is_better_match = |other: &&VariableSummary| {
        is_matrix(other)
            && could_label_matrix(vector, other)
            && compute_name_similarity(&vector.name, &other.name) > similarity
    };
    could_label_matrix(vector, matrix) && !variables.iter().any(is_better_match)
}

fn could_label_matrix(vector: &VariableSummary, matrix: &VariableSummary) -> bool {
    vector.could_be_labels && matrix.shape.contains(&vector.shape.iter().product())
}

fn list_matrices(variables: &[VariableSummary]) -> Vec<&VariableSummary> {
    variables.iter().filter(|variable| is_matrix(variable)).collect()
}

fn is_matrix(variable: &VariableSummary) -> bool {
    matches!(variable.shape[..], [rows, columns] if rows > 1 && columns > 1)
}

fn is_npy(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

fn has_word(variable: &VariableSummary, words: &[&str]) -> bool {
    split_words(&variable.name).iter().any(|word| words.contains(&word.as_str()))
}

/// Returns the total length of the common prefix and suffix, as in `X_src` and `Y_src`.
fn compute_name_similarity(a: &str, b: &str) -> usize {
    let prefix = a.chars().zip(b.chars()).take_while(|(a, b)| a == b);
    let suffix = a.chars().rev().zip(b.chars().rev()).take_while(|(a, b)| a == b);
    prefix.count() + suffix.count()
}
