//! A fleet's workers.

use ralph_fleet::{FleetStatus, VERSION, WorkerInfo};
use ralph_model::text;

use super::{Table, prose};

const WORKERS_SHOWN: usize = 20;

pub fn status(fleet: &FleetStatus, width: Option<usize>) -> String {
    if let Some(problem) = &fleet.problem {
        return format!("No step can run: {}.", prose(problem));
    }
    let mut table = Table::default();
    for it in fleet.workers.iter().take(WORKERS_SHOWN) {
        table.row(&[&format!("  {}", it.name), &worker(it)]);
    }
    let workers = text::count(fleet.workers.len(), "worker", "workers");
    let rest = match fleet.workers.len().saturating_sub(WORKERS_SHOWN) {
        0 => String::new(),
        more => format!("\n  and {more} more"),
    };
    format!(
        "The fleet at {} has {workers}:\n{}{rest}",
        fleet.temporal,
        table.render(width)
    )
}

pub fn worker(worker: &WorkerInfo) -> String {
    match worker.fits() {
        true => format!(
            "{} of {} busy",
            worker.busy,
            text::count(worker.slots as usize, "slot", "slots")
        ),
        false => format!(
            "has Ralph {}, not {VERSION}, and gets no steps",
            worker.version
        ),
    }
}
