//! A domain's images, decoded once into a tensor file that every run maps into memory.
//!
//! The file holds no label and no file name.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use safetensors::Dtype;
use shiftbench_core::{Digest, ProgressReporter, TensorFile, TensorFileWriter, TensorMetadata};
use tracing::warn;

use crate::{
    dataset::Domain,
    images::{
        decode::{compute_max_shorter_side, decode_image},
        transform::ImageView,
    },
    storage::DataStorage,
};

/// The RGB bytes of all images, concatenated.
const PIXELS_TENSOR: &str = "pixels";
/// The width and height of each image.
const SIZES_TENSOR: &str = "sizes";
/// The number of images that are decoded in parallel and held in memory at once.
const DECODE_CHUNK_SIZE: usize = 256;

pub struct DecodedImageCache {
    file: TensorFile,
    entries: Vec<ImageEntry>,
}

struct ImageEntry {
    byte_range: Range<usize>,
    width: u32,
    height: u32,
}

impl DecodedImageCache {
    /// Returns the path of the domain's cache file, and creates the file unless a valid one exists.
    pub fn prepare(
        storage: &DataStorage,
        domain: &Domain,
        image_size: usize,
        decoder_fingerprint: Digest,
    ) -> Result<PathBuf> {
        let max_shorter_side = compute_max_shorter_side(image_size);
        let key =
            Digest::hash_json(&(domain.hash_contents(), max_shorter_side, decoder_fingerprint));
        let path =
            storage.cache_directory.join("images").join(format!("{}.rgb", key.to_short_hex()));
        if path.exists() {
            match TensorFile::open_verified(&path) {
                Ok(_) => return Ok(path),
                Err(error) => warn!("{error:#}; the images are decoded again"),
            }
        }
        storage
            .progress
            .start_stage(&format!("decoding {}", domain.name), Some(domain.samples.len() as u64));
        write_cache_file(&path, domain, max_shorter_side, storage.progress)?;
        Ok(path)
    }

    /// Opens a file that [`Self::prepare`] has verified.
    pub fn open(path: &Path) -> Result<Self> {
        let file = TensorFile::open(path)?;
        let (_, size_bytes) = file.get_tensor(SIZES_TENSOR)?;
        let mut entries = Vec::new();
        let mut start = 0;
        for size in size_bytes.as_chunks::<4>().0.as_chunks::<2>().0 {
            let [width, height] = size.map(u32::from_le_bytes);
            let end = start + width as usize * height as usize * 3;
            entries.push(ImageEntry { byte_range: start..end, width, height });
            start = end;
        }
        Ok(Self { file, entries })
    }

    pub fn image_count(&self) -> usize {
        self.entries.len()
    }

    pub fn get_image(&self, index: usize) -> ImageView<'_> {
        let ImageEntry { ref byte_range, width, height } = self.entries[index];
        let (_, pixels) = self.file.get_tensor(PIXELS_TENSOR).expect("the file was verified");
        ImageView { width, height, pixels: &pixels[byte_range.clone()] }
    }
}

fn write_cache_file(
    path: &Path,
    domain: &Domain,
    max_shorter_side: u32,
    progress: &dyn ProgressReporter,
) -> Result<()> {
    let mut writer =
        TensorFileWriter::create(path, &[PIXELS_TENSOR, SIZES_TENSOR], TensorMetadata::new())?;
    let mut sizes: Vec<u32> = Vec::new();
    let mut byte_count = 0;
    for samples in domain.samples.chunks(DECODE_CHUNK_SIZE) {
        let images: Vec<_> =
            samples.par_iter().map(|sample| decode_image(sample, max_shorter_side)).collect();
        for image in images {
            let image = image.map_err(|error| {
                anyhow!("{error:#}. Repair it, or leave it out with `exclude` in [dataset]; `data audit` lists all such files")
            })?;
            writer.write_bytes(&image)?;
            byte_count += image.len();
            sizes.extend([image.width(), image.height()]);
        }
        progress.advance_stage(samples.len() as u64);
    }
    writer.finish_tensor(PIXELS_TENSOR, Dtype::U8, vec![byte_count]);
    writer.write_bytes(bytemuck::cast_slice(&sizes))?;
    writer.finish_tensor(SIZES_TENSOR, Dtype::U32, vec![domain.samples.len(), 2]);
    writer.commit()
}
