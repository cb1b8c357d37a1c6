//! Writes procedures' interface bodies, for the modules and for `mpif.h`.
//!
//! Buffers are `TARGET`s. Otherwise gfortran would take it that no later call can change them.

use std::fmt::Write;

use anyhow::Result;

use crate::procedure::{ADDRESS, Argument, Intent, Interface, Procedure, Role, Scalar};

/// The interface blocks of a module's procedures, under both their names.
pub fn of_module(procedures: &[Procedure]) -> Result<String> {
    let mut text = String::new();
    for (prefix, procedure) in procedures.iter().flat_map(|it| [("", it), ("P", it)]) {
        let name = format!("{prefix}{}", procedure.specific());
        let mut bodies = body(procedure, &name, false)?;
        let mut is_generic = procedure.interface == Interface::F08;
        // The module `mpi` gives an address as an integer or as a pointer, as the program likes.
        if !is_generic && procedure.dummies().any(|it| it.role == Role::BasePointer) {
            bodies += &body(procedure, &format!("{name}_cptr"), true)?;
            is_generic = true;
        }
        match is_generic {
            true => writeln!(text, "interface {prefix}{}", procedure.generic)?,
            false => text += "interface\n",
        }
        writeln!(text, "{bodies}end interface")?;
    }
    Ok(text)
}

/// Interfaces for `mpif.h` that check nothing, so that calls of one procedure may pass buffers of
/// different types. Names of one letter keep each statement on a line that suits either source form.
pub fn of_header(procedures: &[Procedure]) -> Result<String> {
    let mut text = unchecked_body("MPI_F_sync_reg", [false].into_iter())?;
    for procedure in procedures.iter().filter(|it| it.has_choice()) {
        let is_text = procedure.dummies().map(|it| it.role == Role::Text);
        text += &unchecked_body(&procedure.c_name, is_text.chain([false]))?;
    }
    Ok(format!("      interface\n{text}      end interface\n"))
}

/// The type as `interface` writes it.
pub fn type_of(scalar: Scalar, interface: Interface) -> String {
    match scalar {
        Scalar::Handle(name) if interface == Interface::F08 => format!("type({name})"),
        Scalar::Integer | Scalar::Handle(_) => "integer".to_owned(),
        Scalar::Logical => "logical".to_owned(),
        Scalar::Double => "double precision".to_owned(),
        Scalar::Wide(kind) => format!("integer({kind})"),
    }
}

/// The first line of an interface body. A line of free form has at most 132 characters.
pub fn heading(start: &str, dummies: &[&str]) -> String {
    let lines: Vec<_> = dummies.chunks(3).map(|some| some.join(", ")).collect();
    format!("{start}({})", lines.join(", &\n"))
}

const UNCHECKED: &str = "!GCC$ ATTRIBUTES NO_ARG_CHECK";

fn unchecked_body(name: &str, is_text: impl Iterator<Item = bool>) -> Result<String> {
    let dummies: Vec<_> = ('a'..).zip(is_text).collect();
    let list = |wanted: &[bool]| {
        let chosen = dummies.iter().filter(|it| wanted.contains(&it.1));
        Vec::from_iter(chosen.map(|it| it.0.to_string())).join(",")
    };
    let (all, strings, others) = (list(&[true, false]), list(&[true]), list(&[false]));
    let mut text = format!("      subroutine {name}({all})\n");
    if !strings.is_empty() {
        writeln!(text, "      character(len=*) {strings}")?;
    }
    writeln!(text, "{UNCHECKED} :: {others}")?;
    writeln!(text, "      integer,target,dimension(*)::{others}")?;
    Ok(text + "      end subroutine\n")
}

fn body(procedure: &Procedure, name: &str, takes_pointer: bool) -> Result<String> {
    let mut dummies: Vec<_> = procedure.dummies().map(|it| it.name.as_str()).collect();
    dummies.extend(procedure.has_ierror().then_some("ierror"));
    let unit = procedure.result.map_or("subroutine", |_| "function");
    let mut text = heading(&format!("{unit} {name}"), &dummies);
    if procedure.is_interoperable() {
        write!(text, " &\nbind(C, name='{name}')")?;
    }
    text += "\nimport\nimplicit none\n";
    for argument in procedure.dummies() {
        text += &declaration(procedure, argument, takes_pointer);
    }
    match (procedure.result, procedure.interface) {
        (Some(result), interface) => writeln!(text, "{} :: {name}", type_of(result, interface))?,
        _ if !procedure.has_ierror() => {}
        (None, Interface::Mpi) => text += "integer :: ierror\n",
        (None, Interface::F08) => text += "integer, optional, intent(out) :: ierror\n",
    }
    Ok(format!("{text}end {unit}\n"))
}

fn declaration(procedure: &Procedure, argument: &Argument, takes_pointer: bool) -> String {
    let (name, interface) = (&argument.name, procedure.interface);
    let is_f08 = interface == Interface::F08;
    let of = |scalar| type_of(scalar, interface);
    let (kind, rows) = match argument.role {
        Role::Choice(_) | Role::Detached if !is_f08 => {
            return format!("{UNCHECKED} :: {name}\ntype(*), target :: {name}(*)\n");
        }
        Role::Callback(c_type) if is_f08 => return format!("procedure({c_type}) :: {name}\n"),
        Role::Callback(_) => return format!("external :: {name}\n"),
        Role::Choice(_) if procedure.keeps => {
            ("type(*), target, asynchronous".to_owned(), Some(".."))
        }
        Role::Choice(_) => ("type(*)".to_owned(), Some("..")),
        Role::Plain(scalar) | Role::Attribute(scalar) => (of(scalar), None),
        Role::File => (of(Scalar::Handle("MPI_File")), None),
        Role::Status if is_f08 => ("type(MPI_Status)".to_owned(), None),
        Role::TypedStatus => ("type(MPI_Status)".to_owned(), None),
        Role::Status | Role::IntegerStatus => (of(Scalar::Integer), Some("MPI_STATUS_SIZE")),
        Role::BasePointer | Role::Detached if is_f08 || takes_pointer => {
            ("type(c_ptr)".to_owned(), None)
        }
        Role::BasePointer | Role::Detached | Role::State => (of(ADDRESS), None),
        Role::Ranges => (of(Scalar::Integer), Some("3")),
        Role::Text | Role::Name | Role::Commands | Role::Arguments => {
            ("character(len=*)".to_owned(), None)
        }
        Role::ArgumentRows => ("character(len=*)".to_owned(), Some("count")),
        Role::Absent
        | Role::ShortAddress
        | Role::Index
        | Role::Weights
        | Role::ErrorCodes
        | Role::TextLength
        | Role::Key => (of(Scalar::Integer), None),
    };
    let shape = match (rows, argument.is_array) {
        (None, false) => String::new(),
        (None, true) => "(*)".to_owned(),
        (Some(rows), false) => format!("({rows})"),
        (Some(rows), true) => format!("({rows}, *)"),
    };
    // The standard gives the module `mpi` no intents, and old programs count on that.
    let intent = match argument.intent {
        Intent::In if is_f08 => ", intent(in)",
        Intent::Out if is_f08 => ", intent(out)",
        Intent::InOut if is_f08 => ", intent(inout)",
        _ => "",
    };
    format!("{kind}{intent} :: {name}{shape}\n")
}
