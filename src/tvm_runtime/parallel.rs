//! Runs a parallel loop: each task on a thread of its own, the first on the caller's.

use super::group::Group;
use super::pools::{self, MAX_THREADS, Pool};
use crate::error::{Error, Result, check_status, guard};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// What a task is told of its loop, laid out as TVM's `TVMParallelGroupEnv`.
#[repr(C)]
pub(crate) struct TaskEnv {
    /// For the runtime's own use, and Tenon has none.
    sync_handle: *mut c_void,
    num_task: i32,
}

const _: () = assert!(std::mem::offset_of!(TaskEnv, num_task) == 8);

/// The body of a loop, which does the share that its task number stands for.
pub(crate) trait Task:
    Fn(i32, *mut TaskEnv) -> Result<()> + Copy + Send + Sync + 'static
{
}
impl<F: Fn(i32, *mut TaskEnv) -> Result<()> + Copy + Send + Sync + 'static> Task for F {}

#[derive(Clone, Copy)]
struct RunningTask {
    env: *const TaskEnv,
    group: *const Group,
}

thread_local! {
    /// The innermost task that this thread is running.
    static RUNNING: Cell<Option<RunningTask>> = const { Cell::new(None) };
}

/// Runs `tasks` tasks at once, or for 0 as many as there are threads to spare, and waits for them.
/// The error is that of the first to fail.
pub(crate) fn launch(tasks: i32, body: impl Task) -> Result<()> {
    let Some(asked) = usize::try_from(tasks).ok().filter(|&tasks| tasks <= MAX_THREADS) else {
        return Err(Error::value(format!(
            "a parallel loop has 0 to {MAX_THREADS} tasks, not {tasks}"
        )));
    };
    // The loop around a nested one already keeps every processor busy.
    let is_nested = RUNNING.get().is_some();
    let available = if is_nested { 1 } else { pools::usual_threads() };
    let wanted = if asked == 0 { available } else { asked };
    if (2..=available).contains(&wanted)
        && let Some(outcome) = pools::with_shared(|pool| run_on(pool, wanted, body))
    {
        return outcome;
    }
    if asked > 1 {
        return run_on(&Pool::start(asked - 1)?, asked, body);
    }
    let group = Group::new(1);
    run_task(&group, 0, 1, body);
    group.outcome()
}

fn run_on(pool: &Pool, tasks: usize, body: impl Task) -> Result<()> {
    let group = Arc::new(Group::new(tasks));
    let shared = Arc::clone(&group);
    pool.start_on_each(move |helper| {
        if helper + 1 < tasks {
            run_task(&shared, helper + 1, tasks, body);
        }
    });
    run_task(&group, 0, tasks, body);
    group.outcome()
}

fn run_task(group: &Group, task: usize, tasks: usize, body: impl Task) {
    let mut env = TaskEnv { sync_handle: null_mut(), num_task: tasks as i32 };
    let outer = RUNNING.replace(Some(RunningTask { env: &raw const env, group }));
    // Guarded, since the loop must be waited for whatever becomes of one task.
    let outcome = check_status(guard(|| body(task as i32, &raw mut env)));
    RUNNING.set(outer);
    group.end_task(outcome);
}

/// Waits for the other tasks of the loop that gave this thread `env`.
pub(crate) fn barrier(env: *const TaskEnv) -> Result<()> {
    let Some(task) = RUNNING.get().filter(|task| task.env == env) else {
        return Err(Error::value("a barrier must be in a task of the loop that it names"));
    };
    // SAFETY: `run_task` borrows the group for as long as it is in `RUNNING`.
    unsafe { &*task.group }.barrier()
}
