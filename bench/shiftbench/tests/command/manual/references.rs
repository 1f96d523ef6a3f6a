//! The manual's links and quoted figures.

use std::path::{Path, PathBuf};

use shiftbench_config::BUILTIN_SUITES;
use shiftbench_store::ResultStore;

use crate::manual::pages::{REPOSITORY_ROOT, list_pages, read_repository_file};

/// The files and anchors of the links in a part of a page.
fn list_links<'a>(page: &'a str, text: &'a str) -> impl Iterator<Item = (PathBuf, &'a str)> {
    text.split("](").skip(1).map(move |rest| {
        let link = rest.split_once(')').unwrap().0;
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        (if file.is_empty() { page.into() } else { Path::new(page).with_file_name(file) }, anchor)
    })
}

/// Returns the anchor that GitHub generates for `heading`.
fn create_anchor(heading: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    heading.to_lowercase().chars().filter(is_kept).collect::<String>().trim().replace(' ', "-")
}

fn list_decimals(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit() && !"+-.".contains(c))
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| word.contains('.'))
}

/// The cells of each line of each table.
fn list_table_rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    let lines = text.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix(" |"));
    lines.map(|line| line.split(" | ").collect())
}

#[test]
fn links_resolve_and_readme_lists_every_page() {
    for page in list_pages() {
        for (file, expected) in list_links(&page, &read_repository_file(&page)) {
            assert!(Path::new(REPOSITORY_ROOT).join(&file).exists(), "{page}: {}", file.display());
            let is_expected_heading =
                |line: &str| line.starts_with('#') && create_anchor(line) == expected;
            assert!(
                expected.is_empty() || read_repository_file(file).lines().any(is_expected_heading),
                "{page}: #{expected}"
            );
        }
        assert!(
            page == "README.md"
                || read_repository_file("README.md").contains(&format!("]({page})")),
            "{page}"
        );
    }
}

#[test]
fn readme_table_matches_report() {
    let readme = read_repository_file("README.md");
    let report = read_repository_file("reports/pacs/cpu/README.md");
    let results = report.split("## Results").nth(1).unwrap().trim_start();
    let measured = Vec::from_iter(list_table_rows(results.split("\n\n").next().unwrap()).skip(1));
    let shown = Vec::from_iter(list_table_rows(&readme).filter(|row| row[1].contains('±')));
    assert_eq!(shown.len(), measured.len());
    for (shown, measured) in shown.iter().zip(measured) {
        assert_eq!((&*shown[0].to_lowercase(), &shown[1..6]), (measured[0], &measured[1..6]));
    }
}

#[test]
fn findings_match_linked_reports() {
    let page = "docs/findings.md";
    let mut checked = 0;
    for row in list_table_rows(&read_repository_file(page)) {
        let [_claim, measured, reports] = row[..] else { panic!("{row:?} is no finding") };
        let reports: String =
            list_links(page, reports).map(|(file, _)| read_repository_file(file)).collect();
        for figure in list_decimals(measured) {
            assert!(
                list_decimals(&reports).any(|reported| reported == figure),
                "{figure} in: {measured}"
            );
            checked += 1;
        }
    }
    assert!(checked > 30, "{checked}");
}

#[test]
fn every_builtin_suite_has_complete_report() {
    let store = ResultStore::new(Path::new(REPOSITORY_ROOT).join("results"));
    for (suite, text) in BUILTIN_SUITES {
        let profile = if text.contains("[profile.cpu]") { "cpu" } else { "default" };
        let manifest = store.read_manifest(suite, profile).unwrap().expect(suite);
        assert!(manifest.overrides.is_empty(), "{suite}");
        assert!(!manifest.runs.is_empty(), "{suite}");
        for run in &manifest.runs {
            let record = store.read_record(&run.run_id).unwrap();
            assert!(
                record.is_some_and(|record| record.output().is_some()),
                "{suite}: {}",
                run.run_id
            );
        }
        assert!(
            read_repository_file("reports/README.md")
                .contains(&format!("{suite}/{profile}/README.md"))
        );
    }
}
