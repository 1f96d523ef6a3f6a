//! A test project with two small tables.

use std::fmt::Write;

use crate::project::TestProject;

const SUITE: &str = r#"
name = "mine"
protocol = "adaptation"
tasks = "pairs"
dataset.domains.lab = { file = "lab.csv", labels = "species" }
dataset.domains.field = { file = "field.csv", labels = "species" }
"#;

/// Three classes in 30 features, with an offset between domains.
pub fn generate_table(row_count: usize, offset: f64, label: impl Fn(usize) -> usize) -> String {
    let mut text: String =
        (0..30).map(|feature| format!("f{feature},")).chain(["species\n".into()]).collect();
    for row in 0..row_count {
        for feature in 0..30 {
            let noise = (((row * 31 + feature * 17).pow(2) % 1009) as f64 + 100.0 * offset).sin();
            write!(text, "{:.3},", noise + offset + f64::from(feature % 3 == row % 3) / 2.0)
                .unwrap();
        }
        writeln!(text, "{}", label(row)).unwrap();
    }
    text
}

pub fn create_table_project(methods: &str) -> TestProject {
    let project = TestProject::create_empty();
    project.reuse_golden_results();
    project.write("lab.csv", &generate_table(60, 0.0, |row| row % 3));
    project.write("field.csv", &generate_table(45, 1.0, |row| row % 3));
    project.write("mine.toml", &format!("{SUITE}method = [{methods}]"));
    project
}
