//! Reports as a browser and LaTeX see them.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::{
    project::{CommandOutput, TestProject},
    table_project::create_table_project,
};

const SPECIAL_NAME: &str = r#"=a_%&<b>"q"#;

/// Reads every file under `directory`, except the gate's reports.
fn read_report_files(directory: &Path) -> Vec<(String, Vec<u8>)> {
    let files =
        walkdir::WalkDir::new(directory).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = files
        .filter(|file| file.file_type().is_file() && file.path().file_stem().unwrap() != "check");
    files
        .map(|file| {
            (
                file.path().strip_prefix(directory).unwrap().display().to_string(),
                fs::read(file.path()).unwrap(),
            )
        })
        .collect()
}

/// Renders a report in which a method, a class and a domain have names with special characters.
fn create_project_with_special_names(suffix: &str) -> TestProject {
    let project = create_table_project(&format!(
        r#"{{ name = "erm" }}, {{ name = "cfl", label = '{SPECIAL_NAME}{suffix}', sweep.lambda = [0, 0.1] }}"#
    ));
    project.write(
        "mine.toml",
        &project
            .read("mine.toml")
            .replace("domains.field", &format!("domains.'{SPECIAL_NAME},{suffix}'")),
    );
    for file in ["lab.csv", "field.csv"] {
        project.write(
            file,
            &project.read(file).replace(
                ",2\n",
                &format!(",\"{},class{suffix}\"\n", SPECIAL_NAME.replace('"', "\"\"")),
            ),
        );
    }
    project.run_bench("--set train.steps=4");
    project
}

#[test]
fn escapes_special_names_and_renders_deterministically() {
    for suffix in ["", "中文"] {
        let project = create_project_with_special_names(suffix);
        let first = read_report_files(&project.path("reports"));
        fs::remove_dir_all(project.path("reports")).unwrap();
        project.run_command(0, "report mine");
        assert!(first.len() > 30);
        assert!(first == read_report_files(&project.path("reports")));

        let read = |name: &str| project.read(&format!("reports/mine/default/{name}"));
        for (name, expected) in [
            ("index.html", "=a_%&amp;&lt;b&gt;&quot;q,class"),
            ("figures/confusion.svg", "=a_%&amp;&lt;b&gt;&quot;q"),
            ("README.md", r#"=a\_%\&\<b\>"q,class"#),
            ("tables/per-class.tex", r"=a\_\%\&\textless{}b\textgreater{}\textquotedbl{}q,class"),
            ("tables/per-class.csv", r#""'=a_%&<b>""q,class"#),
        ] {
            assert!(read(name).contains(expected), "{name}");
            assert!((name.ends_with("csv") || !read(name).contains("&<b>")), "{name}");
        }
    }
}

fn run_program(directory: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .current_dir(directory)
        .args(arguments)
        .output()
        .unwrap_or_else(|_| panic!("{program} is not installed"));
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{program} in {}: {}",
        directory.display(),
        text.get(text.len().saturating_sub(2000)..).unwrap_or(&text)
    );
    text
}

/// Compiles a report, and gives the text of the PDF.
fn compile_latex(engine: &str, report: &Path) -> String {
    let output_directory = tempfile::tempdir().unwrap();
    let output_flag = format!("-output-directory={}", output_directory.path().display());
    run_program(
        report,
        engine,
        &["-halt-on-error", "-interaction=nonstopmode", &output_flag, "report.tex"],
    );
    let log =
        String::from_utf8_lossy(&fs::read(output_directory.path().join("report.log")).unwrap())
            .into_owned();
    assert!(!log.contains("Missing character"), "{}", report.display());
    assert!(!log.contains("Overfull \\vbox"), "{}", report.display());
    run_program(output_directory.path(), "pdftotext", &["report.pdf", "-"])
}

/// Returns the faults that `inspect.js` finds at a phone's width, and the first cell's details.
fn inspect_in_browser(report: &Path) -> (String, String) {
    let browser_directory = tempfile::tempdir().unwrap();
    let page = fs::read_to_string(report.join("index.html")).unwrap();
    let script = format!(
        "<style>html {{ width: 360px }}</style><script>{}</script></body>",
        include_str!("inspect.js")
    );
    fs::write(browser_directory.path().join("page.html"), page.replace("</body>", &script))
        .unwrap();
    let flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update --user-data-dir=profile --dump-dom";
    let address = format!("file://{}/page.html", browser_directory.path().display());
    let dom = run_program(
        browser_directory.path(),
        "chromium",
        &flags.split(' ').chain([&*address]).collect::<Vec<_>>(),
    );
    let read_output_element = |id: &str| {
        dom.split(&format!("<output id=\"{id}\">"))
            .nth(1)
            .unwrap()
            .split("</output>")
            .next()
            .unwrap()
            .to_owned()
    };
    (read_output_element("faults"), read_output_element("opened"))
}

#[test]
#[ignore = "needs LaTeX, pdftotext and Chromium: cargo xtask test --full"]
fn special_names_render_in_latex_and_browser() {
    for (engine, suffix) in [("pdflatex", ""), ("xelatex", "中文")] {
        let project = create_project_with_special_names(suffix);
        let report = project.path("reports/mine/default");
        assert!(
            compile_latex(engine, &report).contains(&format!("{SPECIAL_NAME},class{suffix}")),
            "{engine}"
        );
        let (faults, opened) = inspect_in_browser(&report);
        assert!(faults.is_empty(), "{faults}\n{opened}");
        assert!(opened.contains("seed 2: "), "{faults}\n{opened}");
        assert!(opened.contains("shiftbench bench mine.toml"), "{faults}\n{opened}");
    }
}

#[test]
#[ignore = "needs LaTeX, pdftotext and Chromium: cargo xtask test --full"]
fn committed_reports_are_current_and_valid() {
    let root = fs::canonicalize("../..").unwrap();
    let project = TestProject::create_empty();
    let mut report_count = 0;
    for suite in
        fs::read_dir(root.join("results/suites")).unwrap().map(|entry| entry.unwrap().file_name())
    {
        CommandOutput::assert_exit_code(
            0,
            project
                .create_command("report --results-dir")
                .arg(root.join("results"))
                .arg(&suite)
                .output()
                .unwrap(),
        );
        for report in fs::read_dir(project.path("reports").join(&suite))
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let committed = root.join(report.strip_prefix(project.path("")).unwrap());
            for (name, bytes) in read_report_files(&report) {
                assert!(
                    fs::read(committed.join(&name)).is_ok_and(|old| old == bytes),
                    "{name} is stale; run .ci/reports"
                );
            }
            assert!(compile_latex("pdflatex", &report).contains("Provenance"));
            assert_eq!(inspect_in_browser(&report).0, "", "{}", committed.display());
            report_count += 1;
        }
    }
    assert!(report_count >= 4);

    let mut agreement = String::new();
    for (_, bytes) in read_report_files(&project.path("reports"))
        .into_iter()
        .filter(|(name, _)| name.ends_with("tables/agreement.csv"))
    {
        agreement.extend(
            String::from_utf8(bytes)
                .unwrap()
                .split_inclusive('\n')
                .skip(usize::from(!agreement.is_empty())),
        );
    }
    let sorted = |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(String::from));
    assert_eq!(
        sorted(include_str!("../../../report/agreement.csv")),
        sorted(&agreement),
        "run .ci/reports"
    );
}
