//! The source of every random number in a run.
//!
//! A generator is a function of the seed, the stream, the step and a substream key. It never
//! depends on the run's identity or on earlier samples, so for one seed all methods have the same
//! splits, initial weights and batches.

use rand::SeedableRng;

use crate::digest::DigestBuilder;

/// ChaCha produces the same numbers on every platform.
pub type SeededRng = rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug)]
pub enum RngStream {
    Split,
    Initialization,
    Batches,
    Augmentation,
    Dropout,
    Method,
    Search,
}

impl RngStream {
    /// Creates the generator of `step`. `substream_key` separates the consumers within one step:
    /// it is a parameter name, the index of a sample in its batch, or a method name.
    pub fn create_rng(self, seed: u64, step: usize, substream_key: &str) -> SeededRng {
        // These strings are hashed, so changing one changes results.
        let stream_name = match self {
            Self::Split => "split",
            Self::Initialization => "initialisation",
            Self::Batches => "batches",
            Self::Augmentation => "augmentation",
            Self::Dropout => "dropout",
            Self::Method => "method",
            Self::Search => "search",
        };
        let key = DigestBuilder::default()
            .append(seed.to_le_bytes())
            .append(stream_name)
            .append((step as u64).to_le_bytes())
            .append(substream_key);
        SeededRng::from_seed(key.finish().0)
    }
}
