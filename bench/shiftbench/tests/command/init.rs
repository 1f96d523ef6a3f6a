//! From a user's directory to a suite that runs without an edit.

use std::{env, fmt::Write, fs, path::Path};

use shiftbench_data::list_files;

use crate::{
    project::{CommandOutput, CsvRow, TestProject, get_column},
    table_project::generate_table,
};

/// The suite's own network needs a download.
const SMALL_MODEL_FLAGS: &str = "--set model.backbone=tiny --set model.image_size=32";

/// Returns the suite, and the lines of its first seed's runs.
fn init_and_bench(project: &TestProject, directory: &str, flags: &str) -> (String, Vec<CsvRow>) {
    let suite = project.run_command(0, &format!("init {directory}")).stdout;
    fs::create_dir_all(project.path("elsewhere")).unwrap();
    project.write("elsewhere/suite.toml", &suite);
    project.run_command(
        0,
        &format!("bench elsewhere/suite.toml --only seed=0 --set train.steps=3 {flags}"),
    );
    let name = suite.split("name = \"").nth(1).unwrap().split('"').next().unwrap();
    let mut lines = project.read_runs(&format!("{name}/default"), "last");
    lines.retain(|line| line["seed"] == "0");
    (suite, lines)
}

fn move_file(project: &TestProject, from: &str, to: &str) {
    fs::create_dir_all(project.path(to).parent().unwrap()).unwrap();
    fs::rename(project.path(from), project.path(to)).unwrap();
}

/// `path label` lines for a domain's images with these numbers.
fn format_image_list(
    domain: &str,
    numbers: impl Iterator<Item = usize>,
    first_label: usize,
) -> String {
    numbers
        .flat_map(|number| {
            [("cat", 0), ("dog", 1)].map(|(class, label)| {
                format!("{domain}/{class}/{number}.png {}\r\n", first_label + label)
            })
        })
        .collect()
}

#[test]
fn directories_and_lists_give_the_same_runs() {
    let project = TestProject::with_images("");
    let (suite, clean) = init_and_bench(&project, "photos", SMALL_MODEL_FLAGS);
    assert!(suite.contains("\"generalization\""), "{suite}");
    assert!(clean.len() == 9, "{suite}");

    fs::create_dir(project.path("lists")).unwrap();
    for (domain, first_label) in [("a", 0), ("b", 1), ("c", 0)] {
        project.write(
            &format!("lists/{domain}_list.txt"),
            &format_image_list(domain, 0..10, first_label),
        );
    }
    assert_eq!(
        get_column(&init_and_bench(&project, "lists", SMALL_MODEL_FLAGS).1, "run_id"),
        get_column(&clean, "run_id")
    );

    for domain in ["a", "b", "c"] {
        move_file(
            &project,
            &format!("photos/{domain}"),
            &format!("unpacked/my \"set\"/{domain}/images"),
        );
    }
    for system_file in ["Thumbs.db", ".DS_Store", "notes.xml"] {
        project.write(&format!("unpacked/my \"set\"/a/images/cat/{system_file}"), "stray");
    }
    assert_eq!(
        get_column(&init_and_bench(&project, "unpacked", SMALL_MODEL_FLAGS).1, "run_id"),
        get_column(&clean, "run_id")
    );
}

#[test]
fn official_splits_are_kept() {
    let project = TestProject::with_images("");
    for domain in ["a", "b", "c"] {
        for (kind, numbers) in [("train", 0..4), ("crossval", 4..7), ("test", 6..10)] {
            project.write(
                &format!("photos/{domain}_{kind}_kfold.txt"),
                &format_image_list(domain, numbers, 1),
            );
        }
    }
    let (_, lines) = init_and_bench(&project, "photos", SMALL_MODEL_FLAGS);
    for line in &lines {
        let checkpoint = &project.read_record(line)["checkpoints"][0];
        assert_eq!(checkpoint["target"]["samples"], 8);
        let sixths = checkpoint["source_validation"][0].as_f64().unwrap() * 0.06;
        assert!((sixths - sixths.round()).abs() < 1e-9);
    }
    assert_eq!(lines.len(), 9);
}

#[test]
fn detects_unlabeled_domain_and_rejects_similar_class_names() {
    let project = TestProject::with_images("");
    move_file(&project, "photos/c/cat", "photos/new");
    move_file(&project, "photos/c/dog", "photos/c/Dog_");
    assert!(project.run_command(2, "init photos").stderr.contains("`Dog_` and `dog`"));
    fs::remove_dir_all(project.path("photos/c")).unwrap();
    let (_, lines) = init_and_bench(&project, "photos", SMALL_MODEL_FLAGS);
    assert!(lines.len() == 3);
    assert!(lines.iter().all(|line| line["task"] == "all->new" && line["accuracy"].is_empty()));
    assert_eq!(
        project.read("reports/my-photos/default/predictions.csv").matches("all->new,new/").count(),
        10
    );
}

/// Prepends the `header` columns to a table, with the `cells` of each row.
fn prepend_columns(text: &str, header: &str, cells: impl Fn(usize) -> String) -> String {
    let mut lines = text.lines();
    let header = format!("{header},{}\n", lines.next().unwrap());
    lines.zip(0..).fold(header, |text, (line, row)| text + &format!("{},{line}\n", cells(row)))
}

#[test]
fn separate_and_combined_tables_give_the_same_runs() {
    let project = TestProject::create_empty();
    let domains = [("field", 45, 1.0), ("lab", 60, 0.0)].map(|(name, rows, offset)| {
        let cells = |row| format!("{},{name}-{},ok", row + 1, row / 4);
        (
            name,
            prepend_columns(
                &generate_table(rows, offset, |row| row % 3),
                "SampleID,Patient ID,remark",
                cells,
            ),
        )
    });
    let mut combined = String::from("Our measurements\n\n");
    fs::create_dir(project.path("apart")).unwrap();
    for (name, text) in &domains {
        project.write(&format!("apart/{name}.csv"), text);
        let rows = prepend_columns(text, "site", |_| name.to_string());
        for line in rows.lines().skip(usize::from(*name == "lab")) {
            writeln!(combined, "{line}\r").unwrap();
        }
    }
    project
        .write("whole.csv", &format!("\u{feff}{}", combined.replace(',', ";").replace('.', ",")));
    let (suite, separate_runs) = init_and_bench(&project, "apart", "");
    assert!(suite.contains("group = \"Patient ID\""), "{suite}");
    assert!(suite.contains("ignore = [\"SampleID\", \"remark\"]"), "{suite}");
    let (suite, combined_runs) = init_and_bench(&project, "whole.csv", "");
    assert!(suite.contains("domain = \"site\""), "{suite}");
    assert!(separate_runs.len() == 10, "{suite}");
    assert_eq!(get_column(&combined_runs, "run_id"), get_column(&separate_runs, "run_id"));

    project.write(
        "named.csv",
        &(0..9).fold("x,z,label,file\n".into(), |text: String, row| {
            text + &format!("{row}.5,1.5,{},{row}.jpg\n", row % 2)
        }),
    );
    assert!(project.run_command(0, "init named.csv").stdout.contains("ignore = [\"file\"]"));
    project.write("whole.csv", &combined.replacen("\nlab,", "\nLab,", 1));
    assert!(
        project.run_command(2, "init whole.csv").stderr.contains("the domains `Lab` and `lab`")
    );
    project.write("whole.csv", &combined.replacen(",ok,", ",ok,about ", 1));
    assert!(
        project
            .run_command(0, "init whole.csv")
            .stderr
            .contains("the column `f0` of whole.csv is left out")
    );
}

#[test]
fn arrays_are_paired_with_their_labels() {
    let project = TestProject::create_empty();
    fs::create_dir(project.path("arrays")).unwrap();
    for (from, to) in [("x", "lab_x"), ("y", "lab_y"), ("x", "field_x")] {
        fs::copy(
            format!("../data/tests/tables/{from}.npy"),
            project.path(&format!("arrays/{to}.npy")),
        )
        .unwrap();
    }
    let (suite, lines) = init_and_bench(&project, "arrays", "");
    assert!(suite.matches("labels = \"lab_y.npy\"").count() == 1, "{suite}");
    assert!(lines.len() == 4, "{suite}");
}

#[test]
#[ignore = "needs PACS, the feature sets and pretrained weights: cargo xtask test --full"]
fn real_lists_and_mat_files_run_without_edit() {
    let project = TestProject::create_empty();
    let run = |arguments: &str, path: Option<&Path>| {
        CommandOutput::assert_exit_code(
            0,
            project.create_command_with_user_data(arguments).args(path).output().unwrap(),
        )
        .stdout
    };
    let [pacs, surf, digits] = ["pacs-sample", "office-caltech", "digits"].map(|name| {
        let directory = run(&format!("data fetch {name}"), None);
        env::current_dir().unwrap().join(directory.rsplit_once(": ").unwrap().0)
    });
    // As PACS's own lists are: labels from 1, and the test list holds the other two.
    let mut lists = std::collections::BTreeMap::<String, String>::new();
    for (file, number) in list_files(&pacs).unwrap().iter().zip(0..) {
        let [domain, class] = [0, 1].map(|part| file.iter().nth(part).unwrap().to_str().unwrap());
        let label = 1 + ["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"]
            .binary_search(&class)
            .unwrap();
        for kind in ["test", if number % 10 == 0 { "crossval" } else { "train" }] {
            writeln!(
                lists.entry(format!("lists/{domain}_{kind}_kfold.txt")).or_default(),
                "{} {label}",
                file.display()
            )
            .unwrap();
        }
    }
    fs::create_dir(project.path("lists")).unwrap();
    for (name, text) in lists.iter() {
        project.write(name, text);
    }

    for (arguments, path, name, task) in [
        ("init lists --images", &pacs, "lists", "photo"),
        ("init", &surf, "office-caltech", "dslr_SURF_L10"),
        ("init", &digits, "digits", "X_tar"),
    ] {
        project.write("suite.toml", &run(arguments, Some(path)));
        run(&format!("bench suite.toml --only seed=0,task={task}"), None);
        let lines = project.read_runs(&format!("my-{name}/default"), "last");
        let erm = lines.iter().find(|line| line["method"] == "erm").unwrap();
        assert!(erm["accuracy"].parse::<f64>().unwrap() > 35.0, "{erm:?}");
    }
}
