//! Runs that go on after a daemon is killed, the power is cut, the disk fills or files are removed.

mod crash_loops;
mod crashes;
mod full_disk;
mod interference;
mod person;
mod power_cuts;
