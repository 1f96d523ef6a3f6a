//! Rejects everyday words in identifiers and file names, and names the standard term for each.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};

use crate::lint::source_files::SourceFile;

/// The forms of each rejected word, and its replacement.
const REJECTED_WORDS: [(&[&str], &str); 14] = [
    (&["folder", "folders"], "directory"),
    (&["place", "places"], "index"),
    (&["setting", "settings"], "config or hyperparameter"),
    (&["draw", "draws", "drawn"], "sample"),
    (&["own"], "the owner's name"),
    (&["gap", "gaps"], "distance or discrepancy"),
    (&["ours", "theirs"], "left and right, or actual and expected"),
    (&["share", "shares"], "fraction or ratio"),
    (&["wanted"], "expected or requested"),
    (&["most", "least"], "max or min"),
    (&["refuse", "refuses", "refused"], "reject or validate"),
    (&["band", "bands"], "tolerance"),
    (&["damaged"], "corrupt"),
    (&["verb", "verbs"], "command"),
];

/// Identifiers that a dependency defines, or that the manual shows to users.
const ALLOWED_IDENTIFIERS: [&str; 5] = [
    "ProgressDrawTarget",
    "SchemaSettings",
    "mean_gap",
    "solve_lower_triangular_in_place",
    "with_draw_target",
];
/// In this directory, "draw" means plotting and is the standard term.
const PLOTTING_DIRECTORY: &str = "bench/report/src/figure/";

pub fn find_vocabulary_violations(files: &[SourceFile]) -> Vec<String> {
    let mut violations = Vec::new();
    for file in files {
        let mut identifiers = BTreeSet::from([file.path.clone()]);
        collect_identifiers(file.tokens.clone(), &mut identifiers);
        identifiers.retain(|identifier| !ALLOWED_IDENTIFIERS.contains(&identifier.as_str()));
        for identifier in identifiers {
            for word in split_identifier(&identifier) {
                if word == "draw" && file.path.starts_with(PLOTTING_DIRECTORY) {
                    continue;
                }
                if let Some((_, replacement)) =
                    REJECTED_WORDS.iter().find(|(forms, _)| forms.contains(&word.as_str()))
                {
                    violations.push(format!(
                        "{}: `{identifier}` contains \"{word}\"; use {replacement}",
                        file.path
                    ));
                }
            }
        }
    }
    violations
}

fn collect_identifiers(tokens: TokenStream, identifiers: &mut BTreeSet<String>) {
    for token in tokens {
        match token {
            TokenTree::Ident(identifier) => _ = identifiers.insert(identifier.to_string()),
            TokenTree::Group(group) => collect_identifiers(group.stream(), identifiers),
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
    }
}

/// Splits snake case and camel case into lowercase words.
fn split_identifier(identifier: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in identifier.split(|c: char| !c.is_alphabetic()) {
        if part.chars().all(char::is_uppercase) {
            words.push(part.to_lowercase());
            continue;
        }
        let letters: Vec<char> = part.chars().collect();
        for word in letters.chunk_by(|_, next| next.is_lowercase()) {
            words.push(String::from_iter(word).to_lowercase());
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_violations(path: &str, text: &str) -> usize {
        find_vocabulary_violations(&[SourceFile::parse(path, text).unwrap()]).len()
    }

    #[test]
    fn rejects_words_in_every_naming_style() {
        for text in [
            "let folder = 1;",
            "const MOST_RUNS: u8 = 1;",
            "struct FeatureGaps;",
            "fn f() { g(own_pass) }",
        ] {
            assert_eq!(count_violations("a.rs", text), 1, "{text}");
        }
        assert_eq!(count_violations("src/settings.rs", ""), 1);
    }

    #[test]
    fn accepts_longer_words_strings_and_comments() {
        assert_eq!(
            count_violations("a.rs", "/// A folder.\nlet replace = download(\"folder\"); // most"),
            0
        );
    }
}
