//! Reads the manual's pages and their code blocks.

use std::{fs, path::Path};

pub const REPOSITORY_ROOT: &str = "../..";

/// A file, by its path from the top of the repository.
pub fn read_repository_file(path: impl AsRef<Path>) -> String {
    let path = Path::new(REPOSITORY_ROOT).join(path);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn list_pages() -> Vec<String> {
    let docs = fs::read_dir(Path::new(REPOSITORY_ROOT).join("docs")).unwrap();
    docs.map(|file| format!("docs/{}", file.unwrap().file_name().display()))
        .chain(["README.md", "CHANGELOG.md"].map(String::from))
        .collect()
}

/// Returns all fenced blocks of `page`. A new block fails the page's test until the test uses it.
#[track_caller]
pub fn read_code_blocks<const N: usize>(page: &str) -> [String; N] {
    let text = read_repository_file(page);
    let fenced = text.split("```").skip(1).step_by(2);
    let blocks = Vec::from_iter(fenced.map(|block| block.split_once('\n').unwrap().1.to_owned()));
    let count = blocks.len();
    blocks.try_into().unwrap_or_else(|_| panic!("{page} has {count} examples, not {N}"))
}
