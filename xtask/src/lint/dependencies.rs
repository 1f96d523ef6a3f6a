//! Checks the layering of the crates in cargo's dependency tree.

use std::process::Stdio;

use anyhow::{Result, ensure};

use crate::cargo::create_cargo_command;

const TORCH_CRATES: &[&str] = &["burn", "tch", "torch-sys"];

struct DependencyRule {
    /// The arguments of `cargo tree` that select the dependencies to check.
    selection: &'static str,
    forbidden: &'static [&'static str],
}

const RULES: [DependencyRule; 6] = [
    DependencyRule { selection: "shiftbench --no-default-features", forbidden: TORCH_CRATES },
    DependencyRule { selection: "shiftbench-engine", forbidden: &["shiftbench-report"] },
    DependencyRule { selection: "shiftbench-report", forbidden: &["shiftbench-engine"] },
    DependencyRule {
        selection: "shiftbench-deep",
        forbidden: &["shiftbench-store", "shiftbench-analysis", "shiftbench-engine"],
    },
    DependencyRule {
        selection: "shiftbench-nn --package shiftbench-deep --depth 1",
        forbidden: &["tch", "torch-sys"],
    },
    DependencyRule {
        selection: "shiftbench --depth 1",
        forbidden: &["tch", "torch-sys", "shiftbench-report"],
    },
];

pub fn find_forbidden_dependencies() -> Result<Vec<String>> {
    let mut violations = Vec::new();
    for DependencyRule { selection, forbidden } in RULES {
        let output = create_cargo_command()
            .args(["tree", "--edges", "normal", "--prefix", "none", "--package"])
            .args(selection.split(' '))
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "cargo tree ended with {}", output.status);
        let tree = String::from_utf8(output.stdout)?;
        for name in forbidden {
            if tree.lines().any(|line| line.split(' ').next() == Some(name)) {
                violations.push(format!("`cargo tree --package {selection}` must not list {name}"));
            }
        }
    }
    Ok(violations)
}
