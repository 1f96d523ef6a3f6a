//! The results directory. Each `format-N/` holds files as that format wrote them, and never changes.

use std::fs;

use shiftbench_store::{ResultStore, STORE_FORMAT, TargetScore};

fn open_format_1_store() -> ResultStore {
    ResultStore::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1"))
}

#[test]
fn every_format_round_trips() {
    for format in 1..=STORE_FORMAT {
        let root = format!("tests/format-{format}");
        let directory = tempfile::tempdir().unwrap();
        let old = ResultStore::new(&root);
        let copy = ResultStore::new(directory.path());
        let mut files = Vec::new();
        for manifest in old.list_manifests() {
            copy.write_manifest(&manifest).unwrap();
            files.push(format!("suites/{}/{}.json", manifest.suite, manifest.profile));
        }
        assert_eq!(files.len(), [1, 3, 1][format as usize - 1]);
        for run_id in old.list_run_ids().unwrap() {
            copy.write_record(&old.read_record(&run_id).unwrap().unwrap()).unwrap();
            files.push(format!("runs/{run_id}.json"));
        }
        if format > 1 {
            let baseline = old.read_baseline("example", "default").unwrap().unwrap();
            copy.write_baseline("example", "default", &baseline).unwrap();
            files.push("baselines/example/default.json".into());
        }
        assert!(files.len() > 2);
        for file in files {
            let json = |path| {
                let mut json: serde_json::Value =
                    serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
                json["format"].take();
                json
            };
            assert_eq!(
                json(directory.path().join(&file)),
                json(format!("{root}/{file}").into()),
                "{file}"
            );
        }
    }
}

#[test]
fn errors_name_corrupt_misnamed_and_newer_records() {
    let directory = tempfile::tempdir().unwrap();
    let store = ResultStore::new(directory.path());
    let ids = open_format_1_store().list_run_ids().unwrap();
    let [text, other] = [0, 1].map(|index| {
        fs::read_to_string(format!("tests/format-1/runs/{}.json", ids[index])).unwrap()
    });
    assert!(store.read_record(&ids[0]).unwrap().is_none());
    fs::create_dir(directory.path().join("runs")).unwrap();
    for (content, expected_message) in [
        (&text[..200], "corrupt"),
        (&other, "another run"),
        (&text.replace("\"format\": 1", "\"format\": 99"), "newer"),
    ] {
        fs::write(directory.path().join(format!("runs/{}.json", ids[0])), content).unwrap();
        let message = store.read_record(&ids[0]).unwrap_err().to_string();
        assert!(message.contains(&ids[0]), "{message}");
        assert!(message.contains(expected_message), "{message}");
    }
}

#[test]
fn score_encodes_correct_samples() {
    let score = TargetScore::new(&[1, 0, 1, 1, 0, 0, 0, 0, 0, 1], &[], &[1; 10]);
    assert_eq!(
        (score.accuracy, score.sample_count, score.correct.as_str()),
        (Some(40.0), 10, "0d02")
    );
}
