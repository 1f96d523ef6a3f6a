//! Statistics of features, predictions and records: distances, selection, significance and the gate.

mod cf_distance;
mod checkpoint_selection;
mod domain_shift;
mod embedding;
mod gate;
mod gate_tolerances;
mod label_free;
mod method_ranking;
mod record_diff;
mod reproduction;
mod result_rows;
mod row_summary;
mod shift_score;
mod significance;
mod suite_results;
mod variant_selection;

pub use cf_distance::{CF_FREQUENCY_COUNT, CF_PERMUTATION_COUNT, CfDistance, compute_cf_distance};
pub use checkpoint_selection::select_checkpoint;
pub use domain_shift::{
    DomainDistribution, DomainFeatures, PairDistance, ShiftMeasurement, measure_shift,
};
pub use embedding::summarize_embeddings;
pub use gate::{ActualResult, GateCase, GateVerdict, MethodComparison, evaluate_gate};
pub use label_free::{compute_confidences, compute_label_free_scores, softmax_columns};
pub use method_ranking::{
    MethodRanking, RankAgreement, RankedMethod, ScoredAccuracy, compute_rank_agreement,
};
pub use record_diff::{FieldDifference, diff_records};
pub use reproduction::{ReproductionCheck, check_reproduction};
pub use result_rows::{ResultRow, RowKind, build_result_rows};
pub use row_summary::{CellStatistics, RowSummary, RunFlags, summarize_rows};
pub use shift_score::{ShiftFrequencies, ShiftScore};
pub use significance::{
    MIN_SEED_COUNT, PairedDifference, TestResult, Verdict, apply_holm_correction,
};
pub use suite_results::{CodeCheck, RecordOrigin, RecordedRun, SuiteResults};
