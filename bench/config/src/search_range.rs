//! The distributions from which a search samples hyperparameters.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Range {
    /// The row's configured value times a log-uniform factor between these bounds.
    Times(f64, f64),
    LogUniform(f64, f64),
    Uniform(f64, f64),
    #[serde(deserialize_with = "deserialize_static_slice")]
    OneOf(&'static [f64]),
}

/// Only the method catalog is deserialized, once per process, so the leak is bounded.
fn deserialize_static_slice<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<&'static [f64], D::Error> {
    Ok(Vec::deserialize(deserializer)?.leak())
}

impl Range {
    /// DomainBed's range for the weight of a penalty.
    pub const WEIGHT: Self = Self::Times(0.1, 10.0);

    /// Returns the `quantile` of the distribution, for a row whose value is `configured_value`.
    pub(crate) fn compute_quantile(self, quantile: f64, configured_value: f64) -> f64 {
        let interpolate_log = |low: f64, high: f64| low * libm::pow(high / low, quantile);
        match self {
            Self::Times(low, high) => configured_value * interpolate_log(low, high),
            Self::LogUniform(low, high) => interpolate_log(low, high),
            Self::Uniform(low, high) => low + quantile * (high - low),
            Self::OneOf(values) => {
                let index = (quantile * values.len() as f64) as usize;
                values[index.min(values.len() - 1)]
            }
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times(low, high) => write!(f, "{low} to {high} times its value, log-uniform"),
            Self::LogUniform(low, high) => write!(f, "{low} to {high}, log-uniform"),
            Self::Uniform(low, high) => write!(f, "{low} to {high}, uniform"),
            Self::OneOf(values) => write!(f, "one of {values:?}"),
        }
    }
}
