//! Batches of pixels or features. Each image has its own RNG stream, so results do not depend on
//! the number of loader threads.

use std::{sync::mpsc, thread};

use anyhow::Result;
use rand::RngExt;
use rayon::prelude::*;
use shiftbench_core::{NetworkInputs, RngStream};
use shiftbench_data::{
    AugmentationParameters, DecodedImageCache, FeatureCache, ImageTransformer, ImageView,
};

use crate::{job::TrainingJob, learner::TrainBatch};

#[derive(Clone, Copy)]
struct SampleAddress {
    /// The target's index is the number of sources.
    domain_index: usize,
    sample_index: usize,
}

enum InputFiles {
    Images {
        caches: Vec<DecodedImageCache>,
        image_size: usize,
        crop_fraction: f64,
        thread_pool: rayon::ThreadPool,
    },
    Features(Vec<FeatureCache>),
}

pub(crate) struct BatchLoader<'a> {
    job: &'a TrainingJob,
    files: InputFiles,
}

impl<'a> BatchLoader<'a> {
    pub fn new(job: &'a TrainingJob, thread_count: usize) -> Result<Self> {
        let source_paths = job.sources.iter().map(|source| source.path.as_path());
        let paths = source_paths.chain(job.target.iter().map(|target| target.path.as_path()));
        let files = match job.config.model.trainable_backbone() {
            Some(backbone) => InputFiles::Images {
                caches: paths.map(DecodedImageCache::open).collect::<Result<_>>()?,
                image_size: backbone.image_size,
                crop_fraction: backbone.centre_crop,
                thread_pool: rayon::ThreadPoolBuilder::new().num_threads(thread_count).build()?,
            },
            None => InputFiles::Features(paths.map(FeatureCache::open).collect::<Result<_>>()?),
        };
        Ok(Self { job, files })
    }

    /// Samples `batch_size` augmented samples from each domain, with replacement.
    pub fn sample_batch(&self, step: usize, includes_target: bool) -> TrainBatch {
        let mut addresses = Vec::new();
        let mut labels = Vec::new();
        for (domain_index, source) in self.job.sources.iter().enumerate() {
            let train = &source.train;
            for position in
                self.sample_positions(step, &format!("source {domain_index}"), train.labels.len())
            {
                addresses.push(SampleAddress {
                    domain_index,
                    sample_index: train.sample_indices[position],
                });
                labels.push(train.labels[position]);
            }
        }
        let sources = self.load_augmented(step, "sources", &addresses);
        let target = includes_target.then(|| {
            let domain_index = self.job.sources.len();
            let sample_indices = self.job.target_indices();
            let addresses: Vec<SampleAddress> = self
                .sample_positions(step, "target", sample_indices.len())
                .map(|position| SampleAddress {
                    domain_index,
                    sample_index: sample_indices[position],
                })
                .collect();
            self.load_augmented(step, "target", &addresses)
        });
        TrainBatch { sources, labels, target }
    }

    /// Returns the evaluation views of `sample_indices`, in batches.
    pub fn load_evaluation_batches(
        &self,
        domain_index: usize,
        sample_indices: &[usize],
    ) -> impl Iterator<Item = NetworkInputs> + Send {
        sample_indices.chunks(self.job.config.evaluation_batch_size()).map(move |chunk| {
            let addresses: Vec<SampleAddress> = chunk
                .iter()
                .map(|&sample_index| SampleAddress { domain_index, sample_index })
                .collect();
            self.load_samples(&addresses, |_, image, crop_fraction| {
                AugmentationParameters::create_center_crop(image, crop_fraction)
            })
        })
    }

    /// Passes `batches` to `consume`. For images, the next batch is prepared on another thread.
    pub fn prefetch_batches<T: Send, R>(
        &self,
        mut batches: impl Iterator<Item = T> + Send,
        consume: impl FnOnce(&mut dyn Iterator<Item = T>) -> R,
    ) -> R {
        if matches!(self.files, InputFiles::Features(_)) {
            return consume(&mut batches);
        }
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::scope(|scope| {
            scope.spawn(move || {
                for batch in batches {
                    // Sending fails only if the consumer has stopped early.
                    if sender.send(batch).is_err() {
                        break;
                    }
                }
            });
            consume(&mut receiver.into_iter())
        })
    }

    fn sample_positions(
        &self,
        step: usize,
        substream_key: &str,
        population: usize,
    ) -> impl Iterator<Item = usize> + use<> {
        let config = &self.job.config;
        let mut rng = RngStream::Batches.create_rng(config.seed, step, substream_key);
        (0..config.train.batch_size.0).map(move |_| rng.random_range(0..population as u64) as usize)
    }

    fn load_augmented(
        &self,
        step: usize,
        substream_prefix: &str,
        addresses: &[SampleAddress],
    ) -> NetworkInputs {
        let config = &self.job.config;
        self.load_samples(addresses, |batch_index, image, crop_fraction| {
            let mut rng = RngStream::Augmentation.create_rng(
                config.seed,
                step,
                &format!("{substream_prefix} {batch_index}"),
            );
            AugmentationParameters::sample(image, &config.train.augment, crop_fraction, &mut rng)
        })
    }

    fn load_samples(
        &self,
        addresses: &[SampleAddress],
        select_augmentation: impl Fn(usize, ImageView, f64) -> AugmentationParameters + Sync,
    ) -> NetworkInputs {
        match &self.files {
            InputFiles::Features(caches) => {
                let rows: Vec<&[f32]> = addresses
                    .iter()
                    .map(|address| caches[address.domain_index].get_sample(address.sample_index))
                    .collect();
                NetworkInputs::Features(rows.concat())
            }
            InputFiles::Images { caches, image_size, crop_fraction, thread_pool } => {
                let bytes_per_image = image_size * image_size * 3;
                let mut pixels = vec![0; addresses.len() * bytes_per_image];
                let outputs = pixels.par_chunks_mut(bytes_per_image).zip(addresses).enumerate();
                thread_pool.install(|| {
                    outputs.for_each_init(
                        ImageTransformer::default,
                        |transformer, (batch_index, (output, address))| {
                            let image =
                                caches[address.domain_index].get_image(address.sample_index);
                            let augmentation =
                                select_augmentation(batch_index, image, *crop_fraction);
                            transformer.transform_image(
                                image,
                                &augmentation,
                                [*image_size as u32; 2],
                                output,
                            );
                        },
                    );
                });
                NetworkInputs::Pixels(pixels)
            }
        }
    }
}
