//! A rank with no MPI in it, for tests of PMI. Its first argument says what it does.

use std::ffi::OsString;
use std::path::Path;
use std::{env, process};

use mpir_pmi::{Client, Error, Result, SpawnCommand};

fn main() {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if let Err(error) = act(&arguments[0].to_string_lossy(), &arguments[1..]) {
        eprintln!("{error}");
        process::exit(3);
    }
}

fn act(role: &str, arguments: &[OsString]) -> Result<()> {
    let pmi = match (Client::from_env()?, env::var_os("MPIEXEC")) {
        (Some(pmi), _) => pmi,
        (None, Some(mpiexec)) => Client::start_launcher(Path::new(&mpiexec))?,
        (None, None) => {
            println!("alone");
            return Ok(());
        }
    };
    match role {
        "exchange" => exchange(&pmi)?,
        "secret" => println!("{}", pmi.job_secret()?.to_hex()),
        "run" => drop(
            process::Command::new(&arguments[0])
                .args(&arguments[1..])
                .status()?,
        ),
        "spawn" => spawn(&pmi, arguments)?,
        "child" => child(&pmi, arguments)?,
        "abort" => pmi.abort(arguments[0].to_string_lossy().parse().expect("a code")),
        "crash" => process::abort(),
        _ => panic!("no role {role}"),
    }
    pmi.finalize()
}

/// Empty for rank 0, and in several pieces for the others.
fn value_of(rank: usize) -> Vec<u8> {
    (0..rank * 40_001).map(|i| (i + rank) as u8).collect()
}

fn exchange(pmi: &Client) -> Result<()> {
    let (rank, size) = (pmi.rank(), pmi.size());
    pmi.put(&format!("value-{rank}"), &value_of(rank))?;
    assert!(matches!(
        pmi.put("two words", b""),
        Err(Error::BadKey { .. })
    ));
    pmi.barrier_in()?;
    let next = (rank + 1) % size;
    assert_eq!(
        pmi.get(next, &format!("value-{next}"))?,
        Some(value_of(next))
    );
    assert_eq!(pmi.get(next, "nobody-put-this")?, None);
    assert_eq!(pmi.parent_greeting()?, None);
    let secret = pmi.job_secret()?.to_hex().into_bytes();
    pmi.put(&format!("secret-{rank}"), &secret)?;
    pmi.barrier_in()?;
    assert_eq!(pmi.get(next, &format!("secret-{next}"))?, Some(secret));
    let node = pmi.host_layout().expect("a layout").node_of(rank);
    println!("{rank}/{size} app {} node {node}", pmi.appnum());
    Ok(())
}

/// Spawns one `child`, and two ranks of the command in `arguments`; waits until a child answers.
fn spawn(pmi: &Client, arguments: &[OsString]) -> Result<()> {
    let command = |program: &OsString, arguments: &[OsString], count| SpawnCommand {
        program: program.clone(),
        arguments: arguments.to_vec(),
        count,
        info: Vec::new(),
    };
    let first = command(&env::current_exe()?.into(), &["child".into()], 1);
    pmi.publish_name(b"a name", b"a port")?;
    assert!(pmi.publish_name(b"a name", b"another").is_err());
    match pmi.spawn(
        &[first, command(&arguments[0], &arguments[1..], 2)],
        b"hello",
    ) {
        Err(error) => println!("{error}"),
        Ok(()) => {
            while pmi.lookup_name(b"answer")?.is_none() {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
        }
    }
    pmi.unpublish_name(b"a name")?;
    assert!(pmi.unpublish_name(b"a name").is_err());
    Ok(())
}

fn child(pmi: &Client, arguments: &[OsString]) -> Result<()> {
    assert_eq!(pmi.parent_greeting()?, Some(b"hello".into()));
    let port = pmi.lookup_name(b"a name")?;
    pmi.barrier_in()?;
    pmi.barrier_out()?;
    assert_eq!(port, Some(b"a port".into()));
    println!(
        "child {}/{} app {} {arguments:?}",
        pmi.rank(),
        pmi.size(),
        pmi.appnum()
    );
    if pmi.rank() == 0 {
        pmi.publish_name(b"answer", b"done")?;
    }
    Ok(())
}
