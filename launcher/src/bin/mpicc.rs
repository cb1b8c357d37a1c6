//! The compiler wrappers: one program, which acts by the name it is called by.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

/// What a wrapper's name stands for.
struct Wrapper {
    name: &'static str,
    language: &'static Language,
    libraries: &'static [&'static str],
}

struct Language {
    compiler: &'static str,
    /// The variable that names another compiler.
    variable: &'static str,
    /// The option that does the same.
    option: &'static str,
}

const C: Language = Language {
    compiler: "cc",
    variable: "MPIR_CC",
    option: "-cc=",
};
const CXX: Language = Language {
    compiler: "c++",
    variable: "MPIR_CXX",
    option: "-cxx=",
};
const FORTRAN: Language = Language {
    compiler: "gfortran",
    variable: "MPIR_FC",
    option: "-fc=",
};

const WRAPPERS: &[Wrapper] = &[
    Wrapper::new("mpicc", &C, &["mpi"]),
    Wrapper::new("mpicxx", &CXX, &["mpi"]),
    Wrapper::new("mpic++", &CXX, &["mpi"]),
    Wrapper::new("mpifort", &FORTRAN, &["mpifort", "mpi"]),
    Wrapper::new("mpif90", &FORTRAN, &["mpifort", "mpi"]),
    Wrapper::new("mpif77", &FORTRAN, &["mpifort", "mpi"]),
    Wrapper::new("oshcc", &C, &["shmem"]),
    Wrapper::new("oshc++", &CXX, &["shmem"]),
    Wrapper::new("oshcxx", &CXX, &["shmem"]),
    Wrapper::new("mpicc_abi", &C, &[STANDARD_ABI]),
    Wrapper::new("mpicxx_abi", &CXX, &[STANDARD_ABI]),
];

/// The library of the standard ABI, whose header `mpi.h` becomes when `MPI_ABI` is defined.
const STANDARD_ABI: &str = "mpi_abi";

const SHOW: &[&str] = &[
    "-show",
    "-compile-info",
    "-compile_info",
    "-link-info",
    "-link_info",
];
const STOP_BEFORE_LINKING: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];
/// With these gfortran lets the calls of a procedure disagree, so `mpif.h` need not declare any.
const PERMISSIVE: &[&str] = &["-fallow-argument-mismatch", "-std=legacy"];

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    let called = arguments.next().unwrap_or_default();
    let name = Path::new(&called).file_name().unwrap_or_default();
    // A link of the user's own, such as `mpicc.mpir`, acts as the name it starts with.
    let known = WRAPPERS
        .iter()
        .filter(|wrapper| name.as_encoded_bytes().starts_with(wrapper.name.as_bytes()))
        .max_by_key(|wrapper| wrapper.name.len());
    let result = known.context("no compiler wrapper has this name");
    match result.and_then(|wrapper| wrapper.run(arguments.collect())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}: {error:#}", name.display());
            ExitCode::FAILURE
        }
    }
}

impl Wrapper {
    const fn new(
        name: &'static str,
        language: &'static Language,
        libraries: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            language,
            libraries,
        }
    }

    fn run(&self, mut arguments: Vec<OsString>) -> Result<()> {
        let mut command = self.take_compiler(&mut arguments)?;
        if let [only] = arguments.as_slice()
            && let Some(answer) = self.answer(only)?
        {
            println!("{answer}");
            return Ok(());
        }
        let show = arguments.extract_if(.., |word| is_in(SHOW, word)).count() > 0;
        let query = |word: &&OsString| {
            let word = word.to_string_lossy();
            word.starts_with('-') && word.trim_start_matches('-').starts_with("show")
        };
        if let Some(query) = arguments.iter().find(query) {
            bail!("unknown query {query:?}; -show prints the whole command");
        }
        match arguments.as_slice() {
            [] if !show => bail!("no input files; see --help"),
            [only] if only == "--help" => {
                self.print_help();
                return Ok(());
            }
            // With a library among its arguments, the compiler would try to link.
            [only] if only == "-v" && !show => {
                println!("{}", self.version());
                command.append(&mut arguments);
            }
            _ => command.extend(self.surround(arguments)?),
        }
        if show {
            println!("{}", line(&command));
            return Ok(());
        }
        let error = Command::new(&command[0]).args(&command[1..]).exec();
        let variable = self.language.variable;
        Err(error).context(format!(
            "cannot run {:?} ({variable} names another compiler)",
            command[0]
        ))
    }

    /// The answer to one of Open MPI's queries, which are all that older versions of Meson ask.
    fn answer(&self, query: &OsString) -> Result<Option<String>> {
        let (tree, query) = (tree()?, query.to_string_lossy());
        let query = query.strip_prefix("--").or(query.strip_prefix('-'));
        Ok(match query {
            Some("showme:compile") => Some(line(&self.compile_flags(&tree, &[]))),
            Some("showme:link") => {
                let flags = [vec![flag("-L", &tree, "lib")], self.link_flags(&tree)];
                Some(line(&flags.concat()))
            }
            Some("showme:version") => Some(self.version()),
            _ => None,
        })
    }

    fn version(&self) -> String {
        let version = env!("CARGO_PKG_VERSION");
        format!("{} for mpir version {version}", self.name)
    }

    /// The compiler's words, such as `ccache gcc`.
    fn take_compiler(&self, arguments: &mut Vec<OsString>) -> Result<Vec<OsString>> {
        let Language {
            compiler,
            variable,
            option,
        } = self.language;
        let value = |word: &OsString| Some(word.to_str()?.strip_prefix(option)?.to_owned());
        let given = arguments.iter().rev().find_map(value);
        arguments.retain(|word| value(word).is_none());
        let chosen = given.or_else(|| env::var(variable).ok());
        let chosen = chosen.as_deref().filter(|text| !text.is_empty());
        let words = shlex::split(chosen.unwrap_or(compiler)).filter(|words| !words.is_empty());
        let words = words.with_context(|| format!("{chosen:?} is not a command"))?;
        Ok(words.into_iter().map(OsString::from).collect())
    }

    /// The user's arguments, with those that find our header and library.
    fn surround(&self, arguments: Vec<OsString>) -> Result<Vec<OsString>> {
        let tree = tree()?;
        let links = !arguments
            .iter()
            .any(|word| is_in(STOP_BEFORE_LINKING, word));
        let mut words = self.compile_flags(&tree, &arguments);
        // Ahead of the user's folders, which may hold another MPI.
        words.extend(links.then(|| flag("-L", &tree, "lib")));
        words.extend(arguments);
        if links {
            words.extend(self.link_flags(&tree));
        }
        Ok(words)
    }

    fn compile_flags(&self, tree: &Path, arguments: &[OsString]) -> Vec<OsString> {
        let mut words = Vec::new();
        if arguments.iter().any(|word| is_in(PERMISSIVE, word)) {
            words.push(flag("-I", tree, "include/implicit"));
        }
        words.push(flag("-I", tree, "include"));
        if self.libraries.contains(&STANDARD_ABI) {
            words.push("-DMPI_ABI".into());
        }
        words
    }

    fn link_flags(&self, tree: &Path) -> Vec<OsString> {
        let mut words = match tree.as_os_str().as_encoded_bytes().contains(&b',') {
            // `-Wl` splits at commas.
            true => vec!["-Xlinker".into(), flag("-rpath=", tree, "lib")],
            false => vec![flag("-Wl,-rpath,", tree, "lib")],
        };
        // RUNPATH rather than RPATH, so that LD_LIBRARY_PATH can choose another library.
        words.push("-Wl,--enable-new-dtags".into());
        words.extend(self.libraries.iter().map(|name| format!("-l{name}").into()));
        words
    }

    fn print_help(&self) {
        let Language {
            compiler,
            variable,
            option,
        } = self.language;
        let option = format!("{option}COMMAND");
        println!(
            "Usage: {} [OPTIONS] COMPILER-ARGUMENTS...\n\n\
             Runs {compiler} with what it needs to find mpir's header and library.\n\n  \
             -show         Print the command, and do not run it\n  \
             {option:13} Use another compiler (or set {variable})\n  \
             -v            Print mpir's version and the compiler's",
            self.name
        );
    }
}

/// The installed tree that this program is in.
fn tree() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find my own path")?;
    let tree = program.ancestors().nth(2);
    Ok(tree.context("I am not in a bin folder")?.to_owned())
}

fn flag(flag: &str, tree: &Path, folder: &str) -> OsString {
    OsString::from_iter([flag.as_ref(), tree.join(folder).as_os_str()])
}

fn line(words: &[OsString]) -> String {
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn is_in(list: &[&str], word: &OsString) -> bool {
    list.iter().any(|listed| word == listed)
}

/// Quotes for a shell. A flag stays outside the quotes, where CMake looks for it.
fn quote(word: &OsString) -> String {
    let word = word.to_string_lossy();
    let is_plain = |c: char| c.is_alphanumeric() || "+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into_owned();
    }
    let flags = ["-I", "-L", "-Wl,"];
    let flag = flags.into_iter().find(|flag| word.starts_with(flag));
    let (flag, rest) = word.split_at(flag.map_or(0, str::len));
    let escape = |text: String, special| text.replace(special, &format!("\\{special}"));
    let escaped = ['\\', '"', '$', '`'].into_iter().fold(rest.into(), escape);
    format!("{flag}\"{escaped}\"")
}
