//! `verify` and `diff`.

use std::fs;

use crate::project::{CommandOutput, TestProject, edit_json};

#[test]
fn verify_compares_digests_on_one_platform_and_accuracies_across_platforms() {
    let project = TestProject::with_images(r#"{ name = "erm" }, { name = "cfl" }"#);
    assert!(project.run_command(2, "verify mine.toml").stderr.contains("run `bench` first"));
    let id = project.run_bench("--set train.steps=5")[1]["run_id"].clone();
    assert!(
        project
            .run_command(0, "verify mine.toml --set train.steps=5")
            .stdout
            .contains("2 of 2 runs verified")
    );
    let mut elsewhere =
        project.create_command(&format!("verify {} --results-dir ../results", &id[..8]));
    assert!(
        CommandOutput::assert_exit_code(
            0,
            elsewhere.current_dir(project.path("photos")).output().unwrap()
        )
        .stdout
        .contains("cfl, a+b->c, seed 0: the bits match")
    );

    edit_json(&project, &format!("results/runs/{id}.json"), |record| {
        record["digest"] = "0".repeat(64).into()
    });
    fs::remove_dir_all(project.path("cache")).unwrap();
    assert!(
        project
            .run_command(1, &format!("verify {id}"))
            .stdout
            .contains("DIFFERS: the bits changed")
    );
    assert!(
        project
            .run_command(0, "verify mine.toml --set train.steps=5 --threads 2")
            .stdout
            .contains("from another platform")
    );
}

#[test]
fn diff_names_changed_file_hyperparameter_or_platform() {
    let project = TestProject::with_images(r#"{ name = "cfl" }"#);
    let first = project.run_bench("")[0]["run_id"].clone();
    let diff = |flags: &str| {
        let text = project
            .run_command(0, &format!("diff {first} {}", project.run_bench(flags)[0]["run_id"]))
            .stdout;
        text.lines()
            .filter(|line| !line.starts_with("result"))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    assert_eq!(diff(""), ["nothing differs"]);
    assert_eq!(diff("--set method.cfl.lambda=1"), ["setting: method.cfl.lambda: 0.1 -> 1.0"]);
    assert_eq!(diff("--threads 2"), ["platform: threads: 1 -> 2"]);

    let path = project.path("photos/b/cat/3.png");
    let mut image = image::open(&path).unwrap().into_rgb8();
    image[(0, 0)].0[0] ^= 1;
    image.save(path).unwrap();
    fs::rename(project.path("photos/b/dog/1.png"), project.path("photos/b/dog/renamed.png"))
        .unwrap();
    let lines = diff("");
    assert!(lines[0].starts_with("data: data.sources.1: "), "{lines:?}");
    assert!(lines[1..] == ["  changed: b/cat/3.png"], "{lines:?}");
}
