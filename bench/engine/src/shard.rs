//! `--shard I/N`: one of N disjoint subsets of a suite's runs, the same on every machine.

use std::{collections::HashMap, str::FromStr};

use anyhow::Result;

use crate::planned_run::PlannedRun;

#[derive(Clone, Copy)]
pub struct Shard {
    /// Counted from 1.
    number: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('/')
            .and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        let shard = parts.map(|(number, count)| Self { number, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number))
            .ok_or("expected I/N with I from 1 to N, such as 1/3")
    }
}

impl Shard {
    /// Assigns the runs to shards round-robin, whether or not they are finished.
    pub fn retain_runs(self, runs: &mut Vec<&PlannedRun>) {
        let mut positions = HashMap::new();
        runs.retain(|run| {
            let next_position = positions.len();
            let position = *positions.entry(run.compute_portable_id()).or_insert(next_position);
            position % self.count == self.number - 1
        });
    }
}
