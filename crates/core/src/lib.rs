//! The rules of Freeze Operator: facts and the present time go in, a decision or a plan comes out.
//!
//! There is no Kubernetes client, async runtime or clock here, so every program that links this crate gives the same
//! answer to the same question.

mod change;
mod config;
mod decision;
pub mod gates;
pub mod hold;
mod index;
pub mod json;
mod policy;
mod selector;
pub mod sleep;
mod spec;
pub mod time;

pub use change::{Action, Change, Changes, Kind, Rules};
pub use config::{Config, SleepConfig, TakeOver, User, is_system_cleaner};
pub use decision::{Blocker, Decision, Denial, NextAllowed, Object, Pass, Passage, Request};
pub use index::{Applicable, Namespace, Policies, Policy, SYSTEM_NAMESPACES};
pub use policy::{
    Enforcement, Exception, Exempt, Freeze, Guard, Lifts, MissedRuns, People, Phase, PolicyId, PolicyKind,
    SleepSchedule, Target, Window,
};
pub use selector::{Labels, NAME_LABEL, Operator, Requirement, Selector};
pub use spec::{Spec, classify};
