//! The manual's commands work and its links lead somewhere, and every tool has `--help`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use mpir_tests::{Run, in_workspace, tree};
use xtask::mpi4py::Mpi4py;

use crate::packages::PACKAGES;

const NOT_RUN: &str = "# Not run by CI: ";
const RUN_ELSEWHERE: &str = "# CI runs this in ";

struct Page {
    path: PathBuf,
    /// What is outside the fences.
    prose: String,
    shell_blocks: Vec<String>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let (mut prose, mut shell_blocks) = (String::new(), Vec::new());
        for (index, part) in text.split("```").enumerate() {
            match (index % 2, part.split_once('\n')) {
                (0, _) => prose += part,
                (_, Some(("sh", commands))) => shell_blocks.push(commands.into()),
                (_, Some(("" | "bash" | "shell" | "console", _)) | None) => {
                    panic!("{path:?}: mark commands as `sh`, and output as `text`:{part}")
                }
                _ => {}
            }
        }
        Self {
            path,
            prose,
            shell_blocks,
        }
    }

    /// The blocks that are run here, as one script.
    fn script(&self) -> String {
        let is_ours = |it: &&String| !it.starts_with(NOT_RUN) && !it.starts_with(RUN_ELSEWHERE);
        self.shell_blocks.iter().filter(is_ours).cloned().collect()
    }

    /// The files and headings that the page links to.
    fn links(&self) -> impl Iterator<Item = (PathBuf, &str)> {
        let targets = self.prose.split("](").skip(1);
        let targets = targets.filter_map(|rest| rest.split(')').next());
        targets.filter(|it| !it.contains("://")).map(|target| {
            match target.split_once('#').unwrap_or((target, "")) {
                ("", heading) => (self.path.clone(), heading),
                (file, heading) => (self.path.with_file_name("").join(file), heading),
            }
        })
    }

    fn has_heading(&self, anchor: &str) -> bool {
        let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        headings
            .map(|line| String::from_iter(line.chars().filter(is_kept)))
            .any(|title| title.trim().to_lowercase().replace(' ', "-") == anchor)
    }
}

/// The README, and then the pages of `docs`.
fn pages() -> Vec<Page> {
    let folders = ["docs", "docs/reference"].map(|it| in_workspace(it).read_dir().unwrap());
    let files = folders.into_iter().flatten().map(|it| it.unwrap().path());
    let files = files.filter(|file| file.is_file());
    let files = [in_workspace("README.md")].into_iter().chain(files);
    files.map(Page::read).collect()
}

/// Runs `script` in `folder`, with a cluster, hosts, packages or mpi4py if it speaks of them.
fn shell_for(script: &str, folder: &Path) -> Command {
    let mut copy = Command::new("cp");
    copy.arg("-r").arg(in_workspace("examples")).arg(folder);
    copy.run().assert_success();
    let mut path = tree().search_path();
    if script.contains("mpir-*") {
        for package in PACKAGES.iter() {
            symlink(package, folder.join(package.file_name().unwrap())).unwrap();
        }
    } else if script.contains("mpi4py") {
        let venv = Mpi4py::install().unwrap().venv;
        path = [venv.path("bin").into(), path].join(":".as_ref());
    }
    let mut shell = Command::new("env");
    if script.contains("srun") || script.contains("salloc") {
        shell.arg(in_workspace("tests/scripts/slurm.sh"));
    } else if script.contains("-hosts h1") {
        shell.arg(in_workspace("tests/scripts/three-hosts.sh"));
        shell.arg("ipv4");
    } else {
        shell.env("MPIR_INTERFACE", "lo");
    }
    shell.args(["bash", "-euxo", "pipefail", "-c", script]);
    shell.current_dir(folder).env_remove("LD_LIBRARY_PATH");
    shell.env("PATH", path).env("PREFIX", tree().root());
    shell.env("MPIR", in_workspace(""));
    shell
}

#[test]
fn the_commands_of_every_page_work() {
    let scripts = pages().into_iter().map(|page| page.script());
    let scripts: Vec<_> = scripts.filter(|script| !script.is_empty()).collect();
    assert!(scripts.len() > 10);
    for script in scripts {
        let folder = tempfile::tempdir().unwrap();
        let running = shell_for(&script, folder.path()).start();
        let outcome = running.finish_within(Duration::from_secs(180));
        outcome.assert_success();
    }
}

#[test]
fn commands_that_are_said_to_run_elsewhere_do() {
    let mut count = 0;
    for block in pages().iter().flat_map(|page| &page.shell_blocks) {
        let mut lines = block.lines();
        let Some(file) = lines.next().and_then(|it| it.strip_prefix(RUN_ELSEWHERE)) else {
            continue;
        };
        let text = fs::read_to_string(in_workspace(file)).expect(file);
        for line in lines {
            let command = line.split(" #").next().unwrap().trim();
            assert!(text.contains(command), "{file} lacks `{command}`");
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn links_lead_somewhere_and_the_readme_leads_to_every_page() {
    let mut pages = pages();
    for page in &pages[1..] {
        let is_listed = pages[0].links().any(|(file, _)| file == page.path);
        assert!(is_listed, "the README does not list {:?}", page.path);
    }
    let others = ["ARCHITECTURE.md", "CHANGELOG.md", "bindings/README.md"];
    pages.extend(others.map(in_workspace).map(Page::read));
    for page in &pages {
        for (file, heading) in page.links() {
            let exists = file.exists()
                && (heading.is_empty() || Page::read(file.clone()).has_heading(heading));
            assert!(exists, "{:?} links to {file:?} {heading}", page.path);
        }
    }
}

#[test]
fn every_tool_has_help() {
    let help = |words: &[&str]| {
        let outcome = tree()
            .command(words[0])
            .args(&words[1..])
            .arg("--help")
            .run();
        outcome.assert_success().assert_stdout_has("Usage: ");
        outcome.stdout
    };
    for tool in tree().path("bin").read_dir().unwrap() {
        help(&[tool.unwrap().file_name().to_str().unwrap()]);
    }
    let overview = help(&["mpir"]);
    let lines = overview.lines().skip_while(|&line| line != "Commands:");
    let commands = lines
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = commands.filter(|&name| name != "help").collect();
    assert!(commands.contains(&"doctor"), "{overview}");
    for command in commands {
        help(&["mpir", command]);
    }
}
