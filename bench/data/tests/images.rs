//! Image directories, splits, the caches and augmentation.

use std::{collections::HashMap, fs, path::Path};

use image::{ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use rand::RngExt;
use shiftbench_config::{AugmentationConfig, number::Fraction};
use shiftbench_core::{Digest, RngStream, SilentProgress};
use shiftbench_data::{
    AugmentationParameters, ColorJitter, DataStorage, DecodedImageCache, Domain, FeatureCache,
    FileListing, ImageTransformer, ImageView, MultiDomainDataset, Sample, SampleOrigin,
    read_image_directory, split_sources,
};

fn write_files(root: &Path, files: &[(&str, &str)]) {
    for (path, content) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), content).unwrap();
    }
}

fn read_directory(files: &[(&str, &str)]) -> anyhow::Result<MultiDomainDataset> {
    let root = tempfile::tempdir().unwrap();
    write_files(root.path(), files);
    read_image_directory(&FileListing::read(root.path(), &SilentProgress)?)
}

#[test]
fn missing_class_preserves_class_indices() {
    let data = read_directory(&[("a/cat/1.png", "1"), ("a/dog/2.png", "2"), ("b/dog/3.png", "3")])
        .unwrap();
    assert_eq!(data.classes, ["cat", "dog"]);
    assert_eq!(data.domains[1].labels().collect::<Vec<_>>(), [1]);
}

#[test]
fn domain_digest_covers_only_contents_and_labels() {
    let digest = |files: &[(&str, &str)]| read_directory(files).unwrap().domains[0].digest;
    let clean = digest(&[("a/cat/1.png", "1"), ("a/dog/2.png", "2")]);
    let cluttered = [
        ("z/images/cat/x.PNG", "1"),
        ("z/images/dog/more/y.jpg", "2"),
        ("z/images/dog/.DS_Store", ""),
        ("z/images/cat/Thumbs.db", ""),
        ("README.txt", ""),
    ];
    assert_eq!(digest(&cluttered), clean);
    assert_ne!(digest(&[("a/cat/1.png", "2"), ("a/dog/2.png", "1")]), clean);
    assert_ne!(digest(&[("a/cat/1.png", "1"), ("a/dog/2.png", "3")]), clean);
}

#[test]
fn rejects_ambiguous_directory_with_cause() {
    let get_error = |extra| {
        read_directory(&[("a/back_pack/1.png", "1"), ("a/dog/2.png", "2"), (extra, "3")])
            .unwrap_err()
            .to_string()
    };
    assert!(get_error("b/Backpack/3.png").contains("`Backpack` and `back_pack`"));
    assert_eq!(
        read_directory(&[("a/x-y/1.png", "1"), ("a/xy/2.png", "2")]).unwrap().classes.len(),
        2
    );
    assert!(get_error("a/3.png").contains("3.png is not in a class directory"));
    assert!(get_error("b/train/dog/3.png").contains("directories of splits"));
}

fn create_domain(samples: impl Iterator<Item = (u32, usize)>) -> Domain {
    let sample = |(content, label): (u32, usize)| {
        Sample::new(Digest::hash_bytes(content.to_le_bytes()), Some(label), SampleOrigin::Row(0))
    };
    Domain::new(String::new(), samples.map(sample).collect())
}

#[test]
fn splits_are_stratified_and_depend_on_the_seed() {
    let source = create_domain(
        (0..161)
            .map(|content| (content, usize::from(content >= 100) + usize::from(content >= 160))),
    );
    let [first, again, other] =
        [0, 0, 1].map(|seed| split_sources(&[&source], 0.2, seed).remove(0));
    let held_out = |class| {
        first.validation.iter().filter(|&&index| source.samples[index].label == Some(class)).count()
    };
    assert_eq!([0, 1, 2].map(held_out), [20, 12, 0]);
    assert!(first == again);
    assert!(first != other);
}

#[test]
fn duplicate_files_stay_in_one_split() {
    for seed in 0..100 {
        let mut rng = RngStream::Method.create_rng(seed, 0, "");
        let sources = [(); 3].map(|()| {
            create_domain((0..60).map(|_| (rng.random_range(0..120), rng.random_range(0..3))))
        });
        let mut split_by_content = HashMap::new();
        for (source, split) in sources.iter().zip(split_sources(&sources.each_ref(), 0.3, seed)) {
            assert_eq!(split.train.len() + split.validation.len(), 60);
            assert!(!split.validation.is_empty());
            for (split_index, indices) in [split.train, split.validation].into_iter().enumerate() {
                assert!(indices.into_iter().all(|index| {
                    *split_by_content.entry(source.samples[index].content).or_insert(split_index)
                        == split_index
                }));
            }
        }
    }
}

/// Detects a platform or a library version that changes the random numbers.
#[test]
fn splits_and_augmentations_match_snapshot() {
    let split = split_sources(
        &[&create_domain((0..20).map(|content| (content, content as usize % 2)))],
        0.2,
        7,
    )
    .remove(0);
    let image = ImageView { width: 300, height: 200, pixels: &[] };
    let view = AugmentationParameters::sample(
        image,
        &AugmentationConfig::default(),
        1.0,
        &mut RngStream::Augmentation.create_rng(7, 3, "sources 0"),
    );
    assert_eq!(
        format!("{:?} {view:?}", split.validation),
        "[2, 6, 11, 15] AugmentationParameters { crop: [10, 7, 253, 190], flip: false, color_jitter: \
         [Hue(0.123907045), Saturation(1.1010488), Contrast(0.77754414), Brightness(1.0833676)] }"
    );
}

#[test]
fn random_crops_stay_in_bounds_and_keep_min_area() {
    let mut flip_count = 0;
    for step in 0..2000 {
        let mut rng = RngStream::Augmentation.create_rng(0, step, "");
        let [width, height] =
            if step % 2 == 0 { [227; 2] } else { [(); 2].map(|()| rng.random_range(1..400)) };
        let view = AugmentationParameters::sample(
            ImageView { width, height, pixels: &[] },
            &AugmentationConfig::default(),
            1.0,
            &mut rng,
        );
        let [left, top, crop_width, crop_height] = view.crop;
        assert!(crop_width > 0, "{view:?}");
        assert!(crop_height > 0, "{view:?}");
        assert!(left + crop_width <= width, "{view:?}");
        assert!(top + crop_height <= height, "{view:?}");
        assert!(step % 2 == 1 || f64::from(crop_width * crop_height) > 0.69 * 227.0 * 227.0);
        flip_count += usize::from(view.flip);
    }
    assert!((900..1100).contains(&flip_count));
}

#[test]
fn transformer_crops_flips_and_jitters() {
    let pixels = [200, 100, 50, 10, 20, 30, 255, 0, 0];
    let render = |flip, color_jitter: &[ColorJitter]| {
        let mut out = [0; 6];
        let view =
            AugmentationParameters { crop: [0, 0, 2, 1], flip, color_jitter: color_jitter.into() };
        ImageTransformer::default().transform_image(
            ImageView { width: 3, height: 1, pixels: &pixels },
            &view,
            [2, 1],
            &mut out,
        );
        out
    };
    assert_eq!(render(true, &[]), [10, 20, 30, 200, 100, 50]);
    assert_eq!(render(false, &[ColorJitter::Brightness(1.3)]), [255, 130, 65, 13, 26, 39]);
    // The two lumas are 124.2 and 18.15, and their mean is 71.175.
    assert_eq!(render(false, &[ColorJitter::Saturation(0.0)]), [124, 124, 124, 18, 18, 18]);
    assert_eq!(render(false, &[ColorJitter::Contrast(0.5)]), [136, 86, 61, 41, 46, 51]);
    // A third of a turn moves red to green. From 20° and 210°, 30° more is 50° and 240°.
    assert_eq!(render(false, &[ColorJitter::Hue(1.0 / 3.0)]), [50, 200, 100, 30, 10, 20]);
    assert_eq!(render(false, &[ColorJitter::Hue(-1.0 / 3.0)]), [100, 50, 200, 20, 30, 10]);
    assert_eq!(render(false, &[ColorJitter::Hue(1.0 / 12.0)]), [200, 175, 50, 10, 10, 30]);
}

#[test]
fn decodes_images_once_unless_cache_is_truncated() {
    let root = tempfile::tempdir().unwrap();
    let data = root.path().join("data");
    write_files(
        &data,
        &[("a/cat/clear.jpg", ""), ("a/dog/large.png", ""), ("b/dog/broken.png", "no image")],
    );
    RgbaImage::from_pixel(3, 2, Rgba([0, 0, 0, 0]))
        .save_with_format(data.join("a/cat/clear.jpg"), ImageFormat::Png)
        .unwrap();
    RgbImage::from_pixel(1000, 500, Rgb([9, 8, 7])).save(data.join("a/dog/large.png")).unwrap();
    let directory =
        read_image_directory(&FileListing::read(&data, &SilentProgress).unwrap()).unwrap();
    let storage = DataStorage {
        data_directory: data.clone(),
        cache_directory: root.path().join("cache"),
        progress: &SilentProgress,
    };
    let prepare = |domain: usize| {
        DecodedImageCache::prepare(
            &storage,
            &directory.domains[domain],
            224,
            Digest::hash_bytes(""),
        )
    };

    let path = prepare(0).unwrap();
    let original_bytes = fs::read(&path).unwrap();
    let cache = DecodedImageCache::open(&path).unwrap();
    for (index, label) in directory.domains[0].labels().enumerate() {
        let image = cache.get_image(index);
        assert_eq!(
            (image.width, image.height, &image.pixels[..3]),
            [(3, 2, &[255; 3][..]), (768, 384, &[9, 8, 7])][label]
        );
    }
    drop(cache);
    fs::write(&path, &original_bytes[..original_bytes.len() - 9]).unwrap();
    assert_eq!(fs::read(prepare(0).unwrap()).unwrap(), original_bytes);

    assert!(prepare(1).unwrap_err().to_string().contains("broken.png"));
    fs::remove_dir_all(&data).unwrap();
    assert_eq!(prepare(0).unwrap(), path);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn unresized_crop_samples_every_position() {
    let image = ImageView { width: 256, height: 128, pixels: &[] };
    assert_eq!(AugmentationParameters::create_center_crop(image, 0.875).crop, [16, 8, 224, 112]);
    let config = AugmentationConfig { crop: Fraction(1.0), ..AugmentationConfig::default() };
    let crop = |step| {
        AugmentationParameters::sample(
            image,
            &config,
            0.875,
            &mut RngStream::Augmentation.create_rng(0, step, ""),
        )
        .crop
    };
    let crops: Vec<[u32; 4]> = (0..500).map(crop).collect();
    assert!(crops.iter().all(|crop| crop[2..] == [224, 112]));
    let lefts = crops.iter().map(|crop| crop[0]);
    assert_eq!((lefts.clone().min(), lefts.max()), (Some(0), Some(32)));
}

#[test]
fn feature_cache_round_trips_and_detects_corruption() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("features");
    FeatureCache::write(&path, &[1.0, 2.0, 3.0, 4.0], 2).unwrap();
    assert_eq!(FeatureCache::open(&path).unwrap().get_sample(1), [3.0, 4.0]);
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    for corrupt in [&bytes[..], &bytes[..10]] {
        fs::write(&path, corrupt).unwrap();
        assert!(
            FeatureCache::open(&path).err().unwrap().to_string().contains("features is corrupt")
        );
    }
}
