//! Turns options into a plan: which nodes there are, and which program each rank runs on which.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};

use crate::hosts::{Host, MAX_RANKS};
use crate::message::Program;
use crate::options::{Launcher, Options, Section};
use crate::slurm;

pub struct Plan {
    pub placer: Placer,
    pub world: World,
    pub universe_size: usize,
}

/// Deals out the job's hosts, to the first world and to any that are spawned.
pub struct Placer {
    nodes: Nodes,
    hosts: Vec<Host>,
    /// How many of their slots have been taken in the current pass.
    taken: usize,
}

#[derive(Clone)]
pub struct Node {
    pub name: String,
    pub user: Option<String>,
    pub is_remote: bool,
    /// Whether it is reached by srun, and not by ssh.
    pub uses_srun: bool,
}

/// The ranks of one `MPI_COMM_WORLD`.
#[derive(Default)]
pub struct World {
    pub programs: Vec<Program>,
    pub ranks: Vec<Place>,
}

/// Indexes of what a rank runs, and where.
#[derive(Clone, Copy)]
pub struct Place {
    pub program: usize,
    pub node: usize,
}

impl Plan {
    pub fn new(options: &Options) -> Result<Self> {
        let allocation = slurm::allocation()?;
        ensure!(
            options.launcher != Launcher::Slurm || !allocation.is_empty(),
            "-launcher slurm: this is not inside a Slurm allocation"
        );
        let nodes = Nodes::new(options.launcher, &allocation);
        let first = options.sections.first().map(|section| &section.hosts);
        let named = [&options.hosts]
            .into_iter()
            .chain(first)
            .chain([&allocation])
            .find(|hosts| !hosts.is_empty());
        let hosts = slots(named.unwrap_or(&vec![nodes.this_host()]), options);
        let cpus = || rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count() as usize);
        let room = named.map_or_else(cpus, |_| total(&hosts));
        let mut placer = Placer {
            nodes,
            hosts,
            taken: 0,
        };
        let mut world = placer.place(&options.sections, options)?;
        if options.serves_parent {
            let node = placer.nodes.index_of(&placer.nodes.this_host());
            world.ranks.push(Place { program: 0, node });
        }
        let size = world.ranks.len();
        ensure!(
            options.input_rank < Some(size),
            "-stdin: the job has only {size} ranks"
        );
        Ok(Self {
            placer,
            universe_size: options.universe_size.unwrap_or(room.max(size)),
            world,
        })
    }
}

impl Placer {
    /// The nodes that have been given ranks, in the order of their first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes.list
    }

    pub fn place(&mut self, sections: &[Section], options: &Options) -> Result<World> {
        let mut world = World::default();
        for (index, section) in sections.iter().enumerate() {
            let own = slots(&section.hosts, options);
            let is_shared = own.is_empty() || own == self.hosts;
            let (hosts, taken) = if is_shared {
                (&self.hosts, &mut self.taken)
            } else {
                (&own, &mut 0)
            };
            let count = section.count.unwrap_or(total(hosts));
            ensure!(
                world.ranks.len() + count <= MAX_RANKS,
                "a job has at most {MAX_RANKS} ranks"
            );
            world.programs.push(program(section, options)?);
            let turns = deal(hosts, options.by_node).cycle().skip(*taken);
            world.ranks.extend(turns.take(count).map(|host| Place {
                program: index,
                node: self.nodes.index_of(host),
            }));
            *taken = (*taken + count) % total(hosts);
        }
        Ok(world)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (rank, place) in self.world.ranks.iter().enumerate() {
            let command = self.world.programs[place.program]
                .command
                .join(OsStr::new(" "));
            writeln!(
                f,
                "{rank} {} {}",
                self.placer.nodes()[place.node].name,
                command.display()
            )?;
        }
        Ok(())
    }
}

/// Gives all spellings of a host one node.
struct Nodes {
    list: Vec<Node>,
    by_name: HashMap<String, usize>,
    own_name: String,
    launcher: Launcher,
    /// The hosts that Slurm has given us, by their names in lower case.
    allocated: HashSet<String>,
}

impl Nodes {
    fn new(launcher: Launcher, allocation: &[Host]) -> Self {
        Self {
            list: Vec::new(),
            by_name: HashMap::new(),
            own_name: rustix::system::uname().nodename().to_string_lossy().into(),
            launcher,
            allocated: allocation.iter().map(|it| it.name.to_lowercase()).collect(),
        }
    }

    fn this_host(&self) -> Host {
        Host {
            name: self.own_name.clone(),
            user: None,
            slots: 1,
        }
    }

    fn index_of(&mut self, host: &Host) -> usize {
        let short_name = self.own_name.split('.').next().unwrap_or_default();
        let own_names = ["localhost", &self.own_name, short_name];
        let is_own = own_names
            .iter()
            .any(|own| own.eq_ignore_ascii_case(&host.name));
        let is_loopback = host.name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_remote = match self.launcher {
            Launcher::Auto => !is_own && !is_loopback,
            Launcher::Fork => false,
            Launcher::Ssh | Launcher::Slurm => true,
        };
        let uses_srun = match self.launcher {
            Launcher::Auto => is_remote && self.allocated.contains(&host.name.to_lowercase()),
            launcher => launcher == Launcher::Slurm,
        };
        let name = if is_own && !is_remote {
            &self.own_name
        } else {
            &host.name
        };
        *self.by_name.entry(name.to_lowercase()).or_insert_with(|| {
            self.list.push(Node {
                name: name.clone(),
                user: host.user.clone(),
                is_remote,
                uses_srun,
            });
            self.list.len() - 1
        })
    }
}

/// `hosts`, with the slots that `-ppn` gives each however often it is listed.
fn slots(hosts: &[Host], options: &Options) -> Vec<Host> {
    let Some(slots) = options.per_node else {
        return hosts.to_vec();
    };
    let mut seen = HashSet::new();
    let distinct = hosts
        .iter()
        .filter(|host| seen.insert(host.name.to_lowercase()));
    distinct
        .map(|host| Host {
            slots,
            ..host.clone()
        })
        .collect()
}

fn total(hosts: &[Host]) -> usize {
    hosts.iter().map(|host| host.slots).sum()
}

/// One turn for each slot: a host's turns all together, or one in each round.
fn deal(hosts: &[Host], by_node: bool) -> impl Iterator<Item = &Host> + Clone {
    let most = hosts.iter().map(|host| host.slots).max().unwrap_or(0);
    (0..if by_node { most } else { 1 }).flat_map(move |round| {
        let turns = move |host: &Host| {
            if by_node {
                usize::from(round < host.slots)
            } else {
                host.slots
            }
        };
        hosts
            .iter()
            .flat_map(move |host| std::iter::repeat_n(host, turns(host)))
    })
}

fn program(section: &Section, options: &Options) -> Result<Program> {
    let first = options
        .sections
        .first()
        .and_then(|first| first.folder.as_ref());
    let folder = match section
        .folder
        .as_ref()
        .or(options.folder.as_ref())
        .or(first)
    {
        Some(folder) => std::path::absolute(folder),
        None => env::current_dir(),
    };
    let only = section
        .environment
        .only
        .as_ref()
        .or(options.environment.only.as_ref());
    let passes =
        |name: &OsString| only.is_none_or(|names| names.iter().any(|only| name == &**only));
    let inherited = env::vars_os().filter(|(name, _)| passes(name));
    let set = options
        .environment
        .set
        .iter()
        .chain(&section.environment.set);
    Ok(Program {
        command: section.command.clone(),
        folder: folder.context("cannot find the working directory")?.into(),
        search_path: section.search_path.clone(),
        inherited: inherited.collect(),
        assigned: set.cloned().collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::{Request, parse};

    fn plan(line: &str) -> Result<Plan> {
        match parse(line.split(' ').map(OsString::from).collect())? {
            Request::Run(options) => Plan::new(&options),
            _ => panic!("{line} runs nothing"),
        }
    }

    #[test]
    fn ranks_are_placed_as_either_dialect_asks() {
        for (line, expected) in [
            ("-hosts a,b -n 5 x", "ax bx ax bx ax"),
            ("-hosts a:2,b x", "ax ax bx"),
            ("--host a,A,b --np=4 --oversubscribe x", "ax ax bx ax"),
            ("-hosts a:9,b,a -ppn 2 x", "ax ax bx bx"),
            ("-H a,b --map-by ppr:2:node -n 3 x", "ax ax bx"),
            (
                "-H a:3,b:2 --map-by NODE:OVERSUBSCRIBE -n 6 x",
                "ax bx ax bx ax ax",
            ),
            ("-hosts a:2,b:2 -n 1 x -n : -n 2 y", "ax ay by"),
            ("-host a -n 2 x : -host b:2 y", "ax ax by by"),
            ("-H a,b -n 1 -- x : -n 1 y", "ax by"),
        ] {
            let Plan { placer, world, .. } = plan(line).unwrap();
            let describe = |place: &Place| {
                let program = world.programs[place.program].command[0].display();
                format!("{}{program}", placer.nodes()[place.node].name)
            };
            let places: Vec<_> = world.ranks.iter().map(describe).collect();
            assert_eq!(places.join(" "), expected, "{line}");
        }
    }

    #[test]
    fn only_other_hosts_need_ssh() {
        let remote = |line| {
            Vec::from_iter(
                plan(line)
                    .unwrap()
                    .placer
                    .nodes()
                    .iter()
                    .map(|n| n.is_remote),
            )
        };
        assert_eq!(
            remote("-hosts LocalHost,127.0.0.2,far x"),
            [false, false, true]
        );
        assert_eq!(remote("-launcher ssh -hosts localhost x"), [true]);
        assert_eq!(remote("-launcher fork -hosts far x"), [false]);
    }

    #[test]
    fn mistakes_are_named() {
        for (line, cause) in [
            ("-n 0 x", "-n 0: \"0\" is not a number from 1"),
            ("-n 99999999999 x", "is not a number from 1"),
            (
                "-n 16777216 -hosts a:16777216 -n 9 x : y",
                "at most 16777216 ranks",
            ),
            ("-n", "a value is missing"),
            ("-n 2", "no program"),
            ("x :", "no program"),
            ("x : : y", "no program"),
            ("-nope x", "unknown option -nope"),
            ("-l=1 x", "takes no value"),
            ("-bind-to moon x", "expected none"),
            ("-f /no/such x", "-f /no/such: No such file"),
            ("-timeout soon x", "not a number of seconds"),
            ("-outfile-pattern log x", "without %r"),
            ("-stdin 1 x", "only 1 ranks"),
        ] {
            let message = format!("{:#}", plan(line).err().expect(line));
            assert!(message.contains(cause), "{line}: {message}");
        }
    }
}
