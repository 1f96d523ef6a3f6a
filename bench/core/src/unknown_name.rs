//! The error message for a misspelled name.

const MAX_LISTED_NAMES: usize = 20;

/// Returns a message that `name` is not a valid `kind`, with the most similar of `valid_names`.
pub fn format_unknown_name_error<'a>(
    kind: &str,
    name: &str,
    valid_names: impl IntoIterator<Item = &'a str>,
) -> String {
    let valid_names: Vec<&str> = valid_names.into_iter().collect();
    let compute_similarity =
        |candidate: &str| strsim::jaro_winkler(&name.to_lowercase(), &candidate.to_lowercase());
    let best_match =
        valid_names.iter().max_by(|a, b| compute_similarity(a).total_cmp(&compute_similarity(b)));
    let Some(closest_name) = best_match else {
        return format!("unknown {kind} `{name}`");
    };
    let listed_names = valid_names[..valid_names.len().min(MAX_LISTED_NAMES)].join(", ");
    let ellipsis = if valid_names.len() > MAX_LISTED_NAMES { ", …" } else { "" };
    format!(
        "unknown {kind} `{name}`; did you mean `{closest_name}`? (valid: {listed_names}{ellipsis})"
    )
}
