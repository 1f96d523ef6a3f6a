//! Compute devices, and the `--device` option that selects them.

use std::{fmt, str::FromStr};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The value of `--device`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceChoice {
    /// Every GPU, or the CPU if there is none.
    Auto,
    Cpu,
    /// Every GPU. It is an error if there is none.
    AllCuda,
    Cuda(usize),
}

impl DeviceChoice {
    pub fn requires_gpu(self) -> bool {
        matches!(self, Self::AllCuda | Self::Cuda(_))
    }
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::AllCuda),
            _ => {
                let index = text.strip_prefix("cuda:").and_then(|index| index.parse().ok());
                index.map(Self::Cuda).ok_or("expected auto, cpu, cuda or cuda:N")
            }
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::AllCuda => f.write_str("cuda"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}

/// One device that is known to exist.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ComputeDevice {
    Cpu,
    Cuda(usize),
}

impl ComputeDevice {
    pub fn is_gpu(self) -> bool {
        self != Self::Cpu
    }
}

/// Formats the device in the syntax of `--device`.
impl fmt::Display for ComputeDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Cpu => DeviceChoice::Cpu.fmt(f),
            Self::Cuda(index) => DeviceChoice::Cuda(index).fmt(f),
        }
    }
}
