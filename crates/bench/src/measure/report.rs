//! Statistics, what Linux says of a process, and the lines that compare a figure with its target.

use std::fs;

use anyhow::{Context, Result};
use localcluster::Process;

/// The value below which `share` of `values` lie.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).or(values.last()).copied().unwrap_or(f64::NAN)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

pub fn at_least(what: &str, figure: f64, target: f64) {
    judge(what, figure, figure >= target, &format!("at least {target}"));
}

pub fn at_most(what: &str, figure: f64, target: f64) {
    judge(what, figure, figure <= target, &format!("at most {target}"));
}

fn judge(what: &str, figure: f64, met: bool, target: &str) {
    println!("{:<6} {what}: {figure:.3} (target: {target})", if met { "met" } else { "MISSED" });
}

pub fn load_average() -> String {
    fs::read_to_string("/proc/loadavg").unwrap_or_default().split(' ').next().unwrap_or_default().to_owned()
}

pub fn resident_mib(process: &Process) -> Result<f64> {
    Ok(process.resident_kib()? as f64 / 1024.0)
}

/// The most that has ever been resident.
pub fn peak_mib(process: &Process) -> Result<f64> {
    status_mib(process, "VmHWM:")
}

/// What is resident apart from the pages of the program's file.
pub fn data_mib(process: &Process) -> Result<f64> {
    status_mib(process, "RssAnon:")
}

fn status_mib(process: &Process, label: &str) -> Result<f64> {
    let status = proc_file(process, "status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(label)).with_context(|| format!("no {label}"))?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// User and system time, over all threads.
pub fn cpu_seconds(process: &Process) -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = proc_file(process, "stat")?;
    let ticks = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn proc_file(process: &Process, name: &str) -> Result<String> {
    fs::read_to_string(format!("/proc/{}/{name}", process.id())).context("the benchmarks need Linux's /proc")
}
