//! Rejects import cycles among the files of a crate.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};

use crate::lint::source_files::SourceFile;

/// A crate's source directory, followed by the names of the nested modules.
type ModulePath = Vec<String>;
/// The files that each file imports from.
type ImportGraph<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

pub fn find_import_cycles(files: &[SourceFile]) -> Vec<String> {
    let modules: BTreeMap<ModulePath, &SourceFile> =
        files.iter().filter_map(|file| Some((to_module_path(&file.path)?, file))).collect();
    let mut graph = ImportGraph::new();
    for (module, file) in &modules {
        let imports = graph.entry(&file.path).or_default();
        for path in collect_paths(file.tokens.clone(), &[]) {
            let absolute = match path[0].as_str() {
                "crate" => [&module[..1], &path[1..]].concat(),
                "super" => [&module[..module.len() - 1], &path[1..]].concat(),
                // Any other path is local only if it starts with a child module.
                _ => [&module[..], &path].concat(),
            };
            // `super` in an inline test module refers to the file itself.
            if path == ["super"] {
                continue;
            }
            if let Some(imported) =
                (1..=absolute.len()).rev().find_map(|length| modules.get(&absolute[..length]))
                && imported.path != file.path
            {
                imports.insert(&imported.path);
            }
        }
    }
    let cyclic_files = graph.keys().filter(|file| is_reachable_from_imports(&graph, file));
    cyclic_files.map(|file| format!("{file}: the file is part of an import cycle")).collect()
}

/// Returns `None` for a file outside a `src` directory.
fn to_module_path(file_path: &str) -> Option<ModulePath> {
    let (crate_directory, relative_path) = file_path.split_once("/src/")?;
    let names = relative_path
        .trim_end_matches(".rs")
        .split('/')
        .filter(|name| !["lib", "main", "mod"].contains(name));
    Some([crate_directory].into_iter().chain(names).map(String::from).collect())
}

/// Returns every path with `::` in `tokens`, expanding braces. `prefix` precedes each of them.
fn collect_paths(tokens: TokenStream, prefix: &[String]) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    let mut current = prefix.to_vec();
    let mut colon_count = 2;
    let mut has_separator = !prefix.is_empty();
    for token in tokens {
        if matches!(&token, TokenTree::Punct(punctuation) if punctuation.as_char() == ':') {
            colon_count += 1;
            has_separator |= colon_count == 2;
            continue;
        }
        if colon_count != 2 {
            if has_separator && current.len() > prefix.len() {
                paths.push(current);
            }
            current = prefix.to_vec();
            has_separator = !prefix.is_empty();
        }
        match token {
            TokenTree::Ident(identifier) => current.push(identifier.to_string()),
            TokenTree::Group(group) => {
                paths.extend(collect_paths(group.stream(), &current));
                current = prefix.to_vec();
            }
            TokenTree::Punct(_) | TokenTree::Literal(_) => {}
        }
        colon_count = 0;
    }
    if has_separator && current.len() > prefix.len() {
        paths.push(current);
    }
    paths
}

fn is_reachable_from_imports(graph: &ImportGraph, file: &str) -> bool {
    let mut visited = BTreeSet::new();
    let mut pending: Vec<&str> = graph[file].iter().copied().collect();
    while let Some(next) = pending.pop() {
        if visited.insert(next) {
            pending.extend(&graph[next]);
        }
    }
    visited.contains(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_cyclic_files(sources: &[(&str, &str)]) -> usize {
        let parse_file = |(name, text): &(&str, &str)| {
            SourceFile::parse(&format!("x/src/{name}"), text).unwrap()
        };
        find_import_cycles(&Vec::from_iter(sources.iter().map(parse_file))).len()
    }

    #[test]
    fn accepts_imports_in_one_direction() {
        let sources = [
            ("lib.rs", "mod a; mod b; pub use a::A;"),
            ("a.rs", "use crate::b::B;"),
            ("b.rs", "use std::fs;"),
        ];
        assert_eq!(count_cyclic_files(&sources), 0);
    }

    #[test]
    fn finds_cycles_through_groups_inline_paths_and_reexports() {
        let nested = [
            ("a.rs", "use crate::{c::C, d::{e::E}};"),
            ("c.rs", ""),
            ("d/e.rs", "fn f() { crate::a::g() }"),
        ];
        assert_eq!(count_cyclic_files(&nested), 2);
        assert_eq!(
            count_cyclic_files(&[("lib.rs", "pub use a::A;"), ("a.rs", "use crate::B;")]),
            2
        );
        assert_eq!(
            count_cyclic_files(&[("d/a.rs", "use super::b::B;"), ("d/b.rs", "use super::a::A;")]),
            2
        );
    }
}
