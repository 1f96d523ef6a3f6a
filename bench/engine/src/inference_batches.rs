//! Passes samples through a model in batches, on all selected cores or GPUs. The batches do not
//! depend on the number of workers, so neither do the results.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use anyhow::{Result, ensure};
use shiftbench_config::BackboneConfig;
use shiftbench_core::{ProgressReporter, StateDict, lock_mutex};

use crate::{
    network_backend::{BackendRequiredError, NetworkBackend, Placement},
    resources::Resources,
    scheduler::schedule_jobs,
    shutdown::is_shutdown_requested,
};

/// An upper estimate of one worker's memory for each pixel of a batch.
const BYTES_PER_PIXEL: usize = 750;
/// The batch size of a frozen backbone. It is fixed, because features may depend on it.
const EXTRACTION_BATCH_SIZE: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct InferenceBatches<'a> {
    pub resources: &'a Resources,
    pub progress: &'a dyn ProgressReporter,
    pub sample_count: usize,
    pub batch_size: usize,
    /// The side length of an image, or 1 for feature vectors.
    pub image_size: usize,
}

impl InferenceBatches<'_> {
    /// Returns the result of `process_batch` for each range of sample indices, in order. Each
    /// worker has a separate model from `load_model`.
    pub fn map_batches<Model, T: Send>(
        &self,
        load_model: impl Fn(Placement) -> Result<Model> + Sync,
        process_batch: impl Fn(&mut Model, Range<usize>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let starts: Vec<usize> = (0..self.sample_count).step_by(self.batch_size).collect();
        let peak_bytes = (BYTES_PER_PIXEL * self.batch_size * self.image_size.pow(2)) as u64;
        let worker_count = self.resources.count_workers(starts.iter().map(|_| peak_bytes));
        let results = Mutex::new(BTreeMap::new());
        schedule_jobs(
            vec![starts],
            worker_count,
            |worker_index| load_model(self.resources.get_placement(worker_index)),
            |model, start| {
                let range = start..self.sample_count.min(start + self.batch_size);
                self.progress.advance_stage(range.len() as u64);
                let result = process_batch(model, range)?;
                lock_mutex(&results).insert(start, result);
                Ok(())
            },
        )?;
        ensure!(!is_shutdown_requested(), "interrupted");
        Ok(std::mem::take(&mut *lock_mutex(&results)).into_values().collect())
    }
}

/// The devices and the backend with which a model is evaluated.
#[derive(Clone, Copy)]
pub struct InferenceHost<'a> {
    pub resources: &'a Resources,
    pub backend: Option<&'a dyn NetworkBackend>,
    pub progress: &'a dyn ProgressReporter,
}

impl<'a> InferenceHost<'a> {
    pub fn require_backend(&self) -> Result<&'a dyn NetworkBackend> {
        Ok(self.backend.ok_or(BackendRequiredError)?)
    }

    pub(crate) fn create_batches(
        &self,
        sample_count: usize,
        batch_size: usize,
        image_size: usize,
    ) -> InferenceBatches<'a> {
        InferenceBatches {
            resources: self.resources,
            progress: self.progress,
            sample_count,
            batch_size,
            image_size,
        }
    }

    /// Returns the concatenated features that a frozen backbone gives `sample_count` images.
    pub(crate) fn extract_features(
        &self,
        config: &BackboneConfig,
        weights: &StateDict,
        sample_count: usize,
        load_pixels: impl Fn(Range<usize>) -> Result<Vec<u8>> + Sync,
    ) -> Result<Vec<f32>> {
        let backend = self.require_backend()?;
        let batches = self.create_batches(sample_count, EXTRACTION_BATCH_SIZE, config.image_size);
        let features = batches.map_batches(
            |placement| backend.load_backbone(config, weights, placement),
            |backbone, range| backbone(&load_pixels(range)?),
        )?;
        Ok(features.concat())
    }
}
