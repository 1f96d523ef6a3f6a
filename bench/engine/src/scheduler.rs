//! The one scheduler of runs and of inference batches.

use std::{collections::VecDeque, panic, sync::Mutex, thread};

use anyhow::Result;
use shiftbench_core::lock_mutex;

use crate::shutdown::is_shutdown_requested;

struct JobGroup<Job> {
    pending: VecDeque<Job>,
    is_started: bool,
}

/// Executes the jobs of `groups` on `worker_count` threads.
///
/// Each thread calls `create_worker` with its index, and passes the result to `execute_job`. Jobs
/// start in order within a group. A thread stays with its group, then starts the next new group,
/// and only then joins another thread's group, where it may have to wait for a result that the
/// group's jobs have in common. After an error or a shutdown request, no further job starts.
pub(crate) fn schedule_jobs<Job: Send, Worker>(
    groups: Vec<Vec<Job>>,
    worker_count: usize,
    create_worker: impl Fn(usize) -> Result<Worker> + Sync,
    execute_job: impl Fn(&mut Worker, Job) -> Result<()> + Sync,
) -> Result<()> {
    let groups =
        groups.into_iter().map(|jobs| JobGroup { pending: jobs.into(), is_started: false });
    let queue = Mutex::new(groups.collect::<Vec<_>>());
    let run_worker = |worker_index: usize| {
        let mut worker = create_worker(worker_index)?;
        let mut group_index = None;
        while !is_shutdown_requested()
            && let Some(job) = take_job(&queue, &mut group_index)
        {
            execute_job(&mut worker, job)?;
        }
        Ok(())
    };
    let run_or_cancel =
        &|worker_index| run_worker(worker_index).inspect_err(|_| lock_mutex(&queue).clear());
    thread::scope(|scope| {
        let threads: Vec<_> =
            (0..worker_count).map(|index| scope.spawn(move || run_or_cancel(index))).collect();
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    })
}

fn take_job<Job>(
    queue: &Mutex<Vec<JobGroup<Job>>>,
    group_index: &mut Option<usize>,
) -> Option<Job> {
    let mut groups = lock_mutex(queue);
    let nonempty = (0..groups.len()).filter(|&index| !groups[index].pending.is_empty());
    *group_index =
        nonempty.min_by_key(|&index| (*group_index != Some(index), groups[index].is_started));
    let group = &mut groups[(*group_index)?];
    group.is_started = true;
    group.pending.pop_front()
}
