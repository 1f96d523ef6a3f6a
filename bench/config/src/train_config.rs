//! The `[train]` table and its defaults, which are DomainBed's recipe.

use std::f64::consts::PI;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{
    inline_schema::impl_json_schema,
    keywords::{Optimizer, Protocol, Schedule},
    number::{BelowOne, Count, Fraction, NonNegative, Positive, Probability, UpToHalf},
};

type StepCount = Count<1, 100_000_000>;

/// `steps = 5001`, or `steps = "100 epochs"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum TrainLength {
    Steps(StepCount),
    Epochs(usize),
}

impl_json_schema!(TrainLength, { "type": ["integer", "string"], "minimum": 1, "pattern": "^[0-9]+ *epochs?$" });

impl<'de> Deserialize<'de> for TrainLength {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let epochs = value.as_str().and_then(|text| {
            let count = text.trim_end_matches('s').strip_suffix("epoch")?.trim().parse().ok()?;
            (1..=100_000).contains(&count).then_some(Self::Epochs(count))
        });
        epochs.map_or_else(|| value.try_into().map(Self::Steps), Ok).map_err(|error| {
            de::Error::custom(format!("{}; or write \"100 epochs\"", error.message()))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct TrainConfig {
    pub(crate) steps: TrainLength,
    /// The number of samples per domain and step.
    pub batch_size: Count<2, 4096>,
    pub optimiser: Optimizer,
    pub learning_rate: Positive,
    /// The backbone's learning rate, as a multiple of the head's.
    pub backbone_rate: Positive,
    pub schedule: Schedule,
    /// k in the inverse schedule (1 + kτ)^−0.75.
    pub slowdown: NonNegative,
    /// SGD's momentum, or Adam's first-moment decay.
    pub momentum: BelowOne,
    pub(crate) backbone_momentum: Option<BelowOne>,
    pub weight_decay: NonNegative,
    /// The fraction of the steps that pass before the target is used.
    pub source_only: BelowOne,
    /// The maximum L2 norm of all gradients together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clip: Option<Positive>,
    #[serde(skip_serializing_if = "SwadMode::is_off")]
    pub swad: SwadMode,
    pub(crate) score_every: Option<StepCount>,
    pub(crate) holdout: Option<UpToHalf>,
    pub augment: AugmentationConfig,
}

impl Default for TrainConfig {
    fn default() -> Self {
        Self {
            steps: TrainLength::Steps(Count(5001)),
            batch_size: Count(32),
            optimiser: Optimizer::Adam,
            learning_rate: Positive(5e-5),
            backbone_rate: Positive(1.0),
            schedule: Schedule::Constant,
            slowdown: NonNegative(10.0),
            momentum: BelowOne(0.9),
            backbone_momentum: None,
            weight_decay: NonNegative(0.0),
            source_only: BelowOne(0.0),
            clip: None,
            swad: SwadMode::Off,
            score_every: None,
            holdout: None,
            augment: AugmentationConfig::default(),
        }
    }
}

impl TrainConfig {
    /// Fills in the defaults that depend on other keys, so that omitting a key and writing its
    /// default give the same identity.
    pub(crate) fn apply_defaults(mut self, protocol: Protocol) -> Self {
        if matches!(self.steps, TrainLength::Steps(_)) {
            self.score_every = Some(Count(self.score_every()));
        }
        self.backbone_momentum.get_or_insert(self.momentum);
        self.holdout.get_or_insert(UpToHalf(match protocol {
            Protocol::Generalization => 0.2,
            Protocol::Adaptation => 0.0,
        }));
        self
    }

    /// Converts a length in epochs of `samples_per_epoch` samples to steps.
    pub(crate) fn convert_epochs_to_steps(mut self, samples_per_epoch: usize) -> Self {
        if let TrainLength::Epochs(epochs) = self.steps {
            self.steps =
                TrainLength::Steps(Count(epochs * samples_per_epoch.div_ceil(self.batch_size.0)));
        }
        self.score_every = Some(Count(self.score_every()));
        self
    }

    /// Sets each key that only affects a trainable backbone to a canonical value.
    pub(crate) fn reset_backbone_keys(self) -> Self {
        let augment = AugmentationConfig {
            crop: Fraction(1.0),
            flip: false,
            jitter: UpToHalf(0.0),
            greyscale: Probability(0.0),
        };
        Self { augment, backbone_rate: Positive(1.0), backbone_momentum: None, ..self }
    }

    pub fn steps(&self) -> usize {
        match self.steps {
            TrainLength::Steps(steps) => steps.0,
            TrainLength::Epochs(_) => {
                unreachable!("epochs are converted to steps when a run is resolved")
            }
        }
    }

    /// Returns the number of steps between checkpoints. The last step is always a checkpoint too.
    pub fn score_every(&self) -> usize {
        let steps = self.steps();
        self.score_every.map_or(steps.div_ceil(4).min(300), |interval| interval.0.min(steps))
    }

    /// Returns the fraction of each source that is held out for validation.
    pub fn holdout(&self) -> f64 {
        self.holdout.map_or(0.0, |fraction| fraction.0)
    }

    pub fn backbone_momentum(&self) -> f64 {
        self.backbone_momentum.unwrap_or(self.momentum).0
    }

    /// Returns `step / steps`, which rises from 0 at the first step towards 1 at the last.
    pub fn compute_progress(&self, step: usize) -> f64 {
        step as f64 / self.steps() as f64
    }

    /// Returns the head's learning rate at `step`.
    pub fn compute_learning_rate(&self, step: usize) -> f64 {
        let progress = self.compute_progress(step);
        let factor = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Cosine => (1.0 + (PI * progress).cos()) / 2.0,
            Schedule::Inverse => (1.0 + self.slowdown.0 * progress).powf(-0.75),
        };
        self.learning_rate.0 * factor
    }
}

/// Which steps' weights are averaged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SwadMode {
    Off,
    Valley,
    SecondHalf,
}

impl_json_schema!(SwadMode, { "enum": [false, true, "valley", "second-half"] });

impl SwadMode {
    fn is_off(&self) -> bool {
        *self == Self::Off
    }
}

impl<'de> Deserialize<'de> for SwadMode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        match (value.as_bool(), value.as_str()) {
            (Some(false), _) => Ok(Self::Off),
            (Some(true), _) | (_, Some("valley")) => Ok(Self::Valley),
            (_, Some("second-half")) => Ok(Self::SecondHalf),
            _ => Err(de::Error::custom(format!(
                "expected true, false or \"second-half\", found {value}"
            ))),
        }
    }
}

/// The `[train.augment]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct AugmentationConfig {
    /// The minimum fraction of the image area that a random crop keeps. At 1, the crop has the size
    /// of the evaluation view and a random position.
    pub crop: Fraction,
    pub flip: bool,
    /// The strength of brightness, contrast, saturation and hue jitter.
    pub jitter: UpToHalf,
    pub greyscale: Probability,
}

impl Default for AugmentationConfig {
    fn default() -> Self {
        Self { crop: Fraction(0.7), flip: true, jitter: UpToHalf(0.3), greyscale: Probability(0.1) }
    }
}
