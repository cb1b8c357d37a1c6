//! New jobs and names for ports, under a PMIx launcher that offers them.

use std::env;
use std::ffi::{CString, OsString, c_char, c_int};
use std::ptr::null;

use super::abi::{self, Application, Info, Owned, Published, Value};
use super::{Pmix, array, c_text};
use crate::{Error, Result, SpawnCommand};

/// PMIx has no store that a parent could fill for its children, so the greeting is a variable.
const PARENT_VARIABLE: &str = "MPIR_PMIX_PARENT";

impl Pmix {
    /// Each command has a `wdir`.
    pub fn spawn(&self, commands: &[SpawnCommand], greeting: &[u8]) -> Result<()> {
        // The launcher gives the children its own variables, which may lack this job's settings.
        let is_setting = |name: &OsString| {
            name.as_encoded_bytes().starts_with(b"MPIR_") && name != PARENT_VARIABLE
        };
        let variables = env::vars_os()
            .filter(|(name, _)| is_setting(name))
            .chain([(PARENT_VARIABLE.into(), hex::encode(greeting).into())])
            .map(|(name, value)| [name, value].join("=".as_ref()));
        let variables = TextList::new(variables)?;
        let programs: Vec<_> = commands.iter().map(Program::new).collect::<Result<_>>()?;
        let infos: Vec<_> = programs.iter().map(Program::info).collect();
        let applications = programs
            .iter()
            .zip(&infos)
            .map(|(program, info)| Application {
                program: program.words.pointers[0],
                arguments: program.words.pointers.as_ptr(),
                variables: variables.pointers.as_ptr(),
                folder: program.folder.as_ptr(),
                count: program.count,
                info: array(info.as_slice()),
                info_count: info.as_slice().len(),
            });
        let (applications, mut job): (Vec<_>, _) = (applications.collect(), [0; 256]);
        let (first, count) = (applications.as_ptr(), applications.len());
        // SAFETY: all that the applications point to outlives the call, which copies it.
        let status = unsafe { (self.functions.spawn)(null(), 0, first, count, job.as_mut_ptr()) };
        let names: Vec<_> = commands
            .iter()
            .map(|it| it.program.to_string_lossy())
            .collect();
        self.check(&format!("PMIx_Spawn {}", names.join(" ")), status)
    }

    pub fn parent_greeting() -> Result<Option<Vec<u8>>> {
        let greeting = env::var(PARENT_VARIABLE).ok().map(hex::decode).transpose();
        greeting.map_err(|_| Error::BadValue(PARENT_VARIABLE.into()))
    }

    pub fn publish(&self, service: &str, port: &str) -> Result<()> {
        // Some launchers would take a second port for the name.
        if self.lookup(service)?.is_some() {
            return Err(Error::Refused {
                request: "PMIx_Publish".into(),
                reason: "the name is in use".into(),
            });
        }
        let (key, port) = (key_of(service)?, c_text(port)?);
        // SAFETY: the library copies the one info.
        let status = unsafe { (self.functions.publish)(&Info::new(&key, Value::text(&port)), 1) };
        self.check("PMIx_Publish", status)
    }

    pub fn lookup(&self, service: &str) -> Result<Option<String>> {
        let mut entry = Published::new(&key_of(service)?);
        // SAFETY: the library fills in the one entry.
        match unsafe { (self.functions.lookup)(&mut entry, 1, null(), 0) } {
            abi::NOT_FOUND => return Ok(None),
            status => self.check("PMIx_Lookup", status)?,
        }
        // SAFETY: the value is ours, and this is its last use.
        match unsafe { entry.value.take() } {
            Owned::Text(port) => Ok(Some(port)),
            _ => Ok(None),
        }
    }

    pub fn unpublish(&self, service: &str) -> Result<()> {
        let key = key_of(service)?;
        // SAFETY: the list ends with a null pointer, and the library only reads it.
        let status =
            unsafe { (self.functions.unpublish)([key.as_ptr(), null()].as_ptr(), null(), 0) };
        self.check("PMIx_Unpublish", status)
    }
}

/// A command as C has it.
struct Program {
    words: TextList,
    folder: CString,
    hosts: Option<CString>,
    count: c_int,
}

impl Program {
    fn new(command: &SpawnCommand) -> Result<Self> {
        let info = |name: &str| {
            let entry = command.info.iter().find(|(key, _)| key == name);
            entry.map(|(_, value)| c_text(value)).transpose()
        };
        let words = [&command.program].into_iter().chain(&command.arguments);
        Ok(Self {
            words: TextList::new(words.cloned())?,
            folder: info("wdir")?.unwrap_or_default(),
            hosts: info("host")?,
            count: command.count.try_into().unwrap_or(c_int::MAX),
        })
    }

    fn info(&self) -> Option<Info<'_>> {
        Some(Info::new(c"pmix.host", Value::text(self.hosts.as_ref()?)))
    }
}

/// Texts, and their addresses followed by a null pointer.
struct TextList {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

impl TextList {
    fn new(texts: impl Iterator<Item = OsString>) -> Result<Self> {
        let texts: Vec<_> = texts.map(c_text).collect::<Result<_>>()?;
        let pointers = texts.iter().map(|text| text.as_ptr()).chain([null()]);
        Ok(Self {
            pointers: pointers.collect(),
            _texts: texts,
        })
    }
}

fn key_of(service: &str) -> Result<CString> {
    if service.len() > abi::MAX_KEY {
        return Err(Error::NameTooLong);
    }
    c_text(service)
}
