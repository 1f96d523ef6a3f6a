//! Image formats and list files. `files/generate.py` wrote the images.

use std::{collections::HashMap, fs, path::Path};

use anyhow::Result;
use rand::RngExt;
use shiftbench_config::{Architecture, BackboneConfig, ListSplit, ListedDomain, Precision};
use shiftbench_core::{Digest, RngStream, SilentProgress};
use shiftbench_data::{
    Domain, MultiDomainDataset, Sample, SampleOrigin, SplitAssignment, load_evaluation_views,
    read_listed_domains, split_sources,
};

fn load_view(path: &Path) -> Result<Vec<u8>> {
    let sample = Sample::new(Digest::hash_file(path)?, None, SampleOrigin::File(path.into()));
    let config = BackboneConfig {
        architecture: Architecture::Tiny,
        weights: None,
        image_size: 32,
        centre_crop: 1.0,
        precision: Precision::Float32,
    };
    load_evaluation_views(&[sample], &config)
}

#[test]
fn every_image_encoding_decodes_upright() {
    let mut checked_count = 0;
    for file in fs::read_dir("tests/files").unwrap().map(Result::unwrap) {
        let expected: [[u8; 3]; 2] = match file.file_name().to_str().unwrap() {
            name if name.starts_with("colour") => [[200, 100, 50], [20, 60, 180]],
            name if name.starts_with("grey") => [[60; 3], [200; 3]],
            _ => continue,
        };
        let pixels = load_view(&file.path()).unwrap();
        for (row, column) in [(2, 3), (29, 3), (2, 28), (29, 28)] {
            let actual = &pixels[(row * 32 + column) * 3..][..3];
            assert!(
                actual.iter().zip(expected[column / 16]).all(|(a, b)| a.abs_diff(b) <= 6),
                "{file:?}: {actual:?}"
            );
        }
        checked_count += 1;
    }
    assert_eq!(checked_count, 14);
}

#[test]
fn rejects_oversized_image_from_its_header() {
    let message = format!("{:#}", load_view(Path::new("tests/files/huge.png")).unwrap_err());
    assert!(message.contains("30000 × 30000 pixels are past the limit"), "{message}");
}

/// Reads domains from the texts of their lists. Each image file contains its own name.
fn read_lists(domains: &[&[(ListSplit, &str)]]) -> Result<MultiDomainDataset> {
    let root = tempfile::tempdir()?;
    for file in [
        "a/cat/my 1.png",
        "a/dog/2.png",
        "a/dog/3.png",
        "b/cat/4.png",
        "b/dog/5.png",
        "b/Dog_/6.png",
        "7.png",
        "8.png",
    ] {
        fs::create_dir_all(root.path().join(file).parent().unwrap())?;
        fs::write(root.path().join(file), file)?;
    }
    let domain = |(lists, number): (&&[(ListSplit, &str)], usize)| {
        let write = |&(split, text): &(ListSplit, &str)| {
            let path = root.path().join(format!("{number}-{split:?}.txt"));
            fs::write(&path, text).unwrap();
            (split, path)
        };
        ListedDomain {
            name: number.to_string(),
            root: "".into(),
            lists: lists.iter().map(write).collect(),
        }
    };
    read_listed_domains(
        root.path(),
        &Vec::from_iter(domains.iter().zip(0..).map(domain)),
        &[],
        &SilentProgress,
    )
}

const OTHER: &[(ListSplit, &str)] = &[(ListSplit::Train, "b/cat/4.png 0\nb/dog/5.png 1\n")];

#[test]
fn list_variants_give_the_same_domain() {
    let read = |text: &str| {
        read_lists(&[&[(ListSplit::Train, text)], OTHER])
            .map(|data| (data.classes, data.domains[0].digest))
            .unwrap()
    };
    let clean = read("a/cat/my 1.png 0\na/dog/2.png 1\n");
    assert_eq!(clean.0, ["cat", "dog"]);
    for contents in [
        "a/cat/my 1.png 1\r\na/dog/2.png 2\r\n\r\n",
        "a/dog/2.png 0\na/cat/my 1.png 1",
        "\u{feff}./a\\cat\\my 1.png\t00 \n\n  a\\dog\\2.png\t01\n",
        "My list\npath;label\n\"a/cat/my 1.png\";0\n\"a/dog/2.png\";\"1\"\n;\n",
        "a/cat/my 1.png,cat\na/dog/2.png,dog\n",
    ] {
        assert_eq!(read(contents), clean, "{contents}");
    }
}

#[test]
fn rejects_invalid_or_ambiguous_list_with_its_line() {
    for (text, expected_message) in [
        ("a/cat/my 1.png 0\n\na/dog/9.png 1\n", "0-Train.txt:3: there is no file"),
        ("a/cat/my 1.png 0\na/dog/2.png\n", ":2: some lines have a label"),
        ("a/cat/my 1.png 0\na/dog/2.png 1 0\n", ":2: expected an image's path and one label"),
        ("a/dog/2.png 0\na/dog/2.png 1\n", ":2: "),
        ("a/cat/my 1.png 0\nb/Dog_/6.png 1\n", "`Dog_` and `dog`"),
        ("7.png 1\n8.png 2\n", "`1` numbers its classes from 0 and `0` from 1"),
    ] {
        let message = read_lists(&[&[(ListSplit::Train, text)], OTHER]).unwrap_err().to_string();
        assert!(message.contains(expected_message), "{message}");
    }
    let leaking =
        read_lists(&[&[(ListSplit::Train, "7.png 1"), (ListSplit::Validation, "7.png 1")]]);
    assert!(leaking.unwrap_err().to_string().contains("both training and validation"));
}

#[test]
fn official_lists_decide_the_split() {
    let lists = [
        (ListSplit::Train, "a/cat/my 1.png 0\na/dog/2.png 1"),
        (ListSplit::Validation, "a/dog/3.png 1"),
        (ListSplit::Test, "a/dog/3.png 1\nb/cat/4.png 0"),
    ];
    let domain = read_lists(&[&lists]).unwrap().domains.remove(0);
    let has_content =
        |index: usize, name: &str| domain.samples[index].content == Digest::hash_bytes(name);
    for seed in 0..5 {
        let held_out = split_sources(&[&domain], 0.5, seed).remove(0).validation;
        assert!(held_out.len() == 1);
        assert!(has_content(held_out[0], "a/dog/3.png"));
    }
    for (index, sample) in domain.samples.iter().enumerate() {
        assert_eq!(sample.split == SplitAssignment::Unused, has_content(index, "b/cat/4.png"));
        assert_eq!(
            sample.is_test_sample,
            has_content(index, "b/cat/4.png") || has_content(index, "a/dog/3.png")
        );
    }
}

#[test]
fn groups_stay_in_one_split_and_every_class_is_trained() {
    let mut validation_counts = Vec::new();
    for seed in 0..200 {
        let mut rng = RngStream::Method.create_rng(seed, 0, "");
        let groups = rng.random_range(8..40u32);
        let mut sample = |row: usize| Sample {
            split: SplitAssignment::Group(Digest::hash_bytes(
                rng.random_range(0..groups).to_le_bytes(),
            )),
            ..Sample::new(
                Digest::hash_bytes(row.to_le_bytes()),
                Some(if row == 0 { 3 } else { rng.random_range(0..3) }),
                SampleOrigin::Row(row),
            )
        };
        let sources =
            [(); 2].map(|()| Domain::new(String::new(), (0..100).map(&mut sample).collect()));
        let splits = split_sources(&sources.each_ref(), 0.2, seed);
        let mut split_by_group = HashMap::new();
        for (source, split) in sources.iter().zip(&splits) {
            for (side, indices) in [&split.train, &split.validation].into_iter().enumerate() {
                assert!(indices.iter().all(|&index| {
                    *split_by_group
                        .entry(format!("{:?}", source.samples[index].split))
                        .or_insert(side)
                        == side
                }));
            }
        }
        assert!(splits[0].train.iter().any(|&index| sources[0].samples[index].label == Some(3)));
        validation_counts.push(splits[0].validation.len());
    }
    assert!(
        validation_counts.iter().all(|count| (8..=32).contains(count)),
        "{validation_counts:?}"
    );
}
