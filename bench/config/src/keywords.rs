//! The enumerated values of suite keys.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Declares an enum that is spelled in kebab case in suites, records and messages.
macro_rules! define_keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    };
}

define_keywords!(Protocol {
    /// The target is not seen in training.
    Generalization,
    /// The target is seen without its labels.
    Adaptation,
});

define_keywords!(Architecture {
    Resnet18,
    Resnet50,
    /// A ResNet with one narrow block a stage and no pretrained weights.
    Tiny,
});

impl Architecture {
    /// Returns the length of the backbone's feature vector.
    pub fn feature_dim(self) -> usize {
        match self {
            Self::Resnet18 => 512,
            Self::Resnet50 => 2048,
            Self::Tiny => 64,
        }
    }
}

define_keywords!(
    /// The layers between the backbone and the classifier.
    HeadKind {
        /// No layer.
        Linear,
        /// A dense layer, batch norm and ReLU.
        Bottleneck,
        /// A bottleneck with small normal weights, and dropout that preserves the L2 norm.
        Afn,
    }
);

define_keywords!(BatchNormPolicy {
    /// The running statistics stay as they were loaded; the scale and the shift train.
    Frozen,
    Training,
    /// Batch statistics in training, with separate running statistics for each domain.
    PerDomain,
});

define_keywords!(
    /// The type of the backbone's activations. Weights, heads and losses are always float32.
    Precision { Float32, Bfloat16, }
);
define_keywords!(PrecisionChoice { Auto, Float32, Bfloat16 });
define_keywords!(Optimizer { Adam, Sgd, Nesterov });
define_keywords!(Schedule { Constant, Cosine, Inverse });

define_keywords!(
    /// A step applied to a feature table, within each domain.
    PreprocessingStep { UnitLength, SumToOne, ZScore }
);
define_keywords!(
/// The axis of a matrix that indexes the samples.
    SampleAxis { Rows, Columns }
);

impl PrecisionChoice {
    pub fn resolve_precision(self, hardware_has_bfloat16: bool) -> Precision {
        match self {
            Self::Auto if hardware_has_bfloat16 => Precision::Bfloat16,
            Self::Auto | Self::Float32 => Precision::Float32,
            Self::Bfloat16 => Precision::Bfloat16,
        }
    }
}
