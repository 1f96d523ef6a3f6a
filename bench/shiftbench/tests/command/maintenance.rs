//! `data audit`, `clean` and `doctor`.

use std::fs;

use crate::project::TestProject;

#[test]
fn audit_finds_invalid_files_and_exclusion_changes_identity() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    let clean = project.run_bench("");
    project.run_command(0, "data audit photos");
    let photo = |name: &str| project.path(&format!("photos/{name}"));
    image::open(photo("a/cat/0.png")).unwrap().save(photo("a/cat/cut.jpg")).unwrap();
    let with_file = project.run_bench("");
    let bytes = fs::read(photo("a/cat/cut.jpg")).unwrap();
    fs::write(photo("a/cat/cut.jpg"), &bytes[..bytes.len() - 40]).unwrap();
    assert!(
        project
            .run_command(2, "bench mine.toml")
            .stderr
            .contains("cut.jpg as a JPEG, PNG, BMP or WebP image: the file is truncated")
    );
    let without = project.run_bench("--set dataset.exclude=['a/cat/cut.jpg']");
    assert!(without[0]["run_id"] == clean[0]["run_id"]);
    assert!(without[0]["run_id"] != with_file[0]["run_id"]);
    assert!(
        project
            .run_command(2, "bench mine.toml --set dataset.exclude=['a/cat/no.jpg']")
            .stderr
            .contains("has no file")
    );

    fs::create_dir(photo("a/bird")).unwrap();
    project.write("photos/a/bird/empty.png", "");
    image::RgbImage::new(9, 9).save(photo("b/dog/black.png")).unwrap();
    fs::copy(photo("b/cat/1.png"), photo("c/cat/leak.png")).unwrap();
    fs::copy(photo("b/cat/2.png"), photo("b/dog/twin.png")).unwrap();
    let text = project.run_command(1, "data audit mine.toml").stdout;
    for part in [
        "empty files: 2",
        "the file is empty",
        "black.png",
        "leak.png (c)",
        "twin.png (b), in different classes",
        "c: bird",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn clean_deletes_only_cache_files_and_only_cheap_ones_by_default() {
    let project = TestProject::with_images(r#"{ name = "erm" }"#);
    project.run_bench("");
    project.write("cache/images/mine.rgb", "keep");
    let count = |area: &str| fs::read_dir(project.path(&format!("cache/{area}"))).unwrap().count();
    for (flags, remaining) in [("--all --dry-run", [4, 2]), ("", [1, 2]), ("--all", [1, 0])] {
        project.run_command(0, &format!("clean {flags}"));
        assert_eq!(["images", "models"].map(count), remaining, "{flags}");
    }
}

#[test]
fn doctor_passes_all_checks() {
    let text = TestProject::create_empty().run_command(0, "doctor").stdout;
    assert!(text.matches("\nok  ").count() == 12, "{text}");
    assert!(text.contains("images/s"), "{text}");
}
