//! Stands in for the server in a build without Temporal's client. No value of it can exist.

use ralph_model::Env;
use ralph_model::fleet::ServerAddress;
use serde_json::Value;

use super::{ActivityState, Cursor, Error, NewActivity, Result, Task, TaskQueue, Wanted};
use crate::WorkerInfo;

#[derive(Clone)]
pub enum Server {}

impl Server {
    pub async fn connect(_: &ServerAddress, _: &str, _: &Env) -> Result<Self> {
        Err(Error::NotBuilt)
    }

    pub async fn start(&self, _: NewActivity<'_>) -> Result<()> {
        match *self {}
    }

    pub async fn describe(&self, _: &str, _: &mut Cursor) -> Result<Option<ActivityState>> {
        match *self {}
    }

    pub async fn cancel(&self, _: &str) -> Result<()> {
        match *self {}
    }

    pub async fn terminate(&self, _: &str) -> Result<()> {
        match *self {}
    }

    pub async fn open_activities(&self, _: &str) -> Result<Vec<String>> {
        match *self {}
    }

    pub async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        match *self {}
    }

    pub async fn announce(&self, _: &WorkerInfo, _: bool) -> Result<()> {
        match *self {}
    }

    pub async fn poll(&self, _: TaskQueue<'_>) -> Result<Option<Task>> {
        match *self {}
    }

    pub async fn heartbeat(&self, _: &Task, _: &Value) -> Result<Wanted> {
        match *self {}
    }

    pub async fn complete(&self, _: &Task, _: &Value) -> Result<()> {
        match *self {}
    }
}
