//! The project's tasks, run as `cargo xtask TASK`.

mod demo;
mod generate;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use localcluster::{Tools, workspace};

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Start a control plane on loopback, install the operator, and walk through the product with kubectl
    Demo {
        /// Exit after the walk, rather than staying up to be tried by hand
        #[arg(long)]
        once: bool,
    },
    /// Run every test, those on a real control plane included, and then the demo
    Test {
        /// Run only the tests whose names contain one of these
        filters: Vec<String>,
    },
    /// Write the files that are generated from the code
    Generate {
        /// Write nothing, and fail if any of them is stale
        #[arg(long)]
        check: bool,
    },
    /// Measure the release build of the operator beside its baselines
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Put two replicas under steady traffic through every fault, and check the invariants throughout
    #[command(disable_help_flag = true)]
    Chaos {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

/// Most tests wait for a control plane rather than compute, so more of them run at once than there are cores.
const TEST_THREADS: &str = "--test-threads=4";

fn main() -> Result<()> {
    let task = Task::parse();
    let tools = Tools::locate()?;
    match task {
        Task::Bench { .. } => {}
        Task::Demo { .. } => run(cargo().args(["build", "--workspace", "--bins"]))?,
        // With the tests' targets, dependencies get the features that they have under `cargo test`, and are built once.
        _ => run(cargo().args(["build", "--workspace", "--all-targets"]))?,
    }
    match task {
        Task::Demo { once } => demo::run(once),
        Task::Test { filters } => {
            if filters.is_empty() {
                run(&mut Command::new(workspace().join(".ci/chromium")))?;
            }
            run(cargo().args(["test", "--workspace", "--no-fail-fast", "--", TEST_THREADS]).args(&filters))?;
            if filters.is_empty() { demo::run(true) } else { Ok(()) }
        }
        Task::Generate { check } => generate::run(&tools, check),
        Task::Bench { arguments } => bench(&build_as_in_the_image()?, "bench", &arguments),
        Task::Chaos { arguments } => bench(Path::new("debug"), "chaos", &arguments),
    }
}

/// Links statically, as the `Dockerfile` does. Returns the folder within the target folder.
fn build_as_in_the_image() -> Result<PathBuf> {
    let host = localcluster::run(Command::new("rustc").args(["--print", "host-tuple"]))?.ok()?;
    let packages = ["--package", "freeze-operator", "--package", "bench"];
    let mut build = cargo();
    build.env("RUSTFLAGS", "-C target-feature=+crt-static");
    run(build.args(["build", "--release", "--target", host.trim()]).args(packages))?;
    Ok(Path::new(host.trim()).join("release"))
}

/// Those tasks are a program of their own, which keeps this one quick to build.
fn bench(folder: &Path, task: &str, arguments: &[String]) -> Result<()> {
    let mut program = std::env::current_exe()?;
    program.pop();
    program.pop();
    run(Command::new(program.join(folder).join("freeze-bench")).arg(task).args(arguments))
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes this package in the environment, and build scripts that watch those variables would rerun.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command.current_dir(workspace());
    command
}

fn run(command: &mut Command) -> Result<()> {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    let line = words.join(" ");
    ensure!(command.status().with_context(|| format!("cannot start {line}"))?.success(), "{line} failed");
    Ok(())
}
