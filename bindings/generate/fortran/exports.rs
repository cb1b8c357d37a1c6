//! Writes the procedures in Rust. `mpi_send_` calls `MPI_Send` and `pmpi_send_` calls `PMPI_Send`,
//! so a profiler sees a call once, whether it wraps C's names, Fortran's or both.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Write;

use anyhow::{Result, bail};

use crate::declaration::Declaration;
use crate::kinds::{Abi, CParameter, HANDLES, OWNERS};
use crate::procedure::{Argument, Buffer, Intent, Interface, Procedure, Role, Scalar};

/// The declarations of the C functions.
pub fn imports(declarations: &[Declaration]) -> Result<String> {
    let mut text = String::from("unsafe extern \"C\" {\n");
    for declaration in declarations {
        let value = declaration.value.as_ref();
        let returns = value.map_or("i32", |it| it.rust_type(false, Abi::Mpich));
        for symbol in &declaration.symbols {
            let typed = |parameter: &CParameter| match parameter.shape.as_str() {
                "T N" => format!("_: {}, ", parameter.rust_type(symbol.large, Abi::Mpich)),
                _ => "_: Reference, ".to_owned(),
            };
            let parameters: String = symbol.parameters.iter().map(typed).collect();
            for prefix in ["", "P"] {
                writeln!(
                    text,
                    "pub fn {prefix}{}({parameters}) -> {returns};",
                    symbol.name
                )?;
            }
        }
    }
    Ok(text + "}\n")
}

/// The contents of the module `exports`, and a linker script that gives procedures with the same
/// code their other names.
pub fn rust<'p>(procedures: impl Iterator<Item = &'p Procedure>) -> Result<(String, String)> {
    let (mut text, mut aliases, mut written) = (String::new(), support_aliases(), HashMap::new());
    for procedure in procedures {
        for prefix in ["", "P"] {
            let name = format!("{prefix}{}", procedure.specific());
            let symbol = match procedure.is_interoperable() {
                true => name.clone(),
                false => name.to_lowercase() + "_",
            };
            let has_pointer = procedure.dummies().any(|it| it.role == Role::BasePointer);
            if procedure.interface == Interface::Mpi && has_pointer {
                aliases.push((format!("{symbol}cptr_"), symbol.clone()));
            }
            match written.entry(function(procedure, prefix)?) {
                Entry::Occupied(first) => aliases.push((symbol, String::clone(first.get()))),
                Entry::Vacant(place) => {
                    let start = "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn";
                    writeln!(text, "{start} {symbol}{}", place.key())?;
                    place.insert(symbol);
                }
            }
        }
    }
    let script = aliases.iter().map(|(new, old)| format!("{new} = {old};\n"));
    Ok((text, script.collect()))
}

/// The other names of what is written by hand.
fn support_aliases() -> Vec<(String, String)> {
    let mut aliases = Vec::new();
    let mut add = |new: String, old: &str| aliases.push((new, old.to_owned()));
    add(
        "mpi_conversion_fn_null_c_".to_owned(),
        "mpi_conversion_fn_null_",
    );
    add("mpi_sizeof_f08ts_".to_owned(), "mpi_sizeof_fts_");
    add("mpi_f_sync_reg_f08ts_".to_owned(), "mpi_f_sync_reg_");
    add("pmpi_f_sync_reg_".to_owned(), "mpi_f_sync_reg_");
    for handle in HANDLES.iter().map(|row| row.0.to_lowercase()) {
        add(
            format!("__mpi_constants_MOD_{handle}eq"),
            "mpir_same_handle",
        );
        add(
            format!("__mpi_constants_MOD_{handle}neq"),
            "mpir_other_handle",
        );
    }
    for (kinds, bytes) in [("ch i1", 1), ("i2", 2), ("i l r", 4), ("cx d i8", 8)] {
        for (kind, array) in kinds.split(' ').flat_map(|kind| [(kind, ""), (kind, "v")]) {
            let name = format!("__mpi_sizeofs_MOD_mpi_sizeof_{kind}{array}");
            add(name, &format!("mpir_size_{bytes}"));
        }
    }
    aliases
}

/// All of a function that follows its name.
fn function(procedure: &Procedure, prefix: &str) -> Result<String> {
    let mut code = Code::default();
    for place in 0..procedure.arguments.len() {
        let passed = code.translate(procedure, place)?;
        code.passed.push(passed);
    }
    let Code {
        before,
        after,
        lengths,
        ..
    } = &code;
    let mut parameters: String = (procedure
        .dummies()
        .map(|it| it.name.clone() + ": Reference, "))
    .collect();
    let mut call = format!(
        "c::{prefix}{}({})",
        procedure.c_name,
        code.passed.join(", ")
    );
    if let Some(result) = procedure.result {
        let returns = if result == Scalar::Double {
            "f64"
        } else {
            "isize"
        };
        return Ok(format!(
            "({parameters}) -> {returns} {{ unsafe {{ {call} }} }}"
        ));
    }
    let mut start = String::new();
    if code.has_sections {
        let (name, owner, keeps) = (&procedure.c_name, owner(procedure), procedure.keeps);
        writeln!(
            start,
            "let mut sections = Sections::new(c{name:?}, {owner}, {keeps});"
        )?;
        let request = procedure.dummies().find(|it| it.name == "request");
        let request = request.map_or("null_mut()", |it| &it.name);
        call = format!(
            "match sections.failure() {{ 0 => {call}, code => code }};\n\
             let code = sections.finish(code, {request})"
        );
    }
    let mut end = "";
    if procedure.has_ierror() {
        parameters += "ierror: Reference, ";
        end = "report(ierror, code);";
    }
    Ok(format!(
        "({parameters}{lengths}) {{ unsafe {{\n{start}{before}let code = {call};\n{after}{end} }} }}"
    ))
}

/// The handle whose error handler takes the errors of sections.
fn owner(procedure: &Procedure) -> String {
    let owns = |argument: &&Argument| match argument.role {
        Role::Plain(Scalar::Handle(name)) => OWNERS.contains(&name.trim_start_matches("MPI_")),
        role => role == Role::File,
    };
    let owner = procedure
        .dummies()
        .filter(|it| it.intent == Intent::In)
        .find(owns);
    owner.map_or("0".to_owned(), |it| format!("int({})", it.name))
}

/// The parts of a function. For an argument `x`, `x_c` is what C gets or writes.
#[derive(Default)]
struct Code {
    /// The parameters that follow all others: the lengths of strings.
    lengths: String,
    before: String,
    passed: Vec<String>,
    after: String,
    has_sections: bool,
    /// The places of the count and the datatype that a section's own replace.
    replaced: Vec<usize>,
}

impl Code {
    /// Adds what an argument needs, and gives the expression that C gets.
    fn translate(&mut self, procedure: &Procedure, place: usize) -> Result<String> {
        let argument = &procedure.arguments[place];
        let (x, is_input) = (&argument.name, argument.intent == Intent::In);
        Ok(match argument.role {
            _ if self.replaced.contains(&place) => format!("{x}_c as _"),
            Role::Plain(_) | Role::File if argument.is_value => value(argument),
            Role::Plain(_) | Role::Ranges | Role::BasePointer => x.clone(),
            Role::IntegerStatus | Role::TypedStatus => x.clone(),
            Role::Absent => "0 as _".to_owned(),
            Role::ShortAddress if argument.is_array => {
                self.make(x, &format!("widened({x}, int(count))"))?;
                format!("{x}_c.as_mut_ptr().cast()")
            }
            Role::ShortAddress if is_input => value(argument),
            Role::File | Role::ShortAddress => {
                self.make(x, &format!("int({x}) as isize"))?;
                writeln!(self.after, "set({x}, {x}_c as i32);")?;
                format!("to(&mut {x}_c)")
            }
            Role::Index => {
                let (unset, len) = match argument.is_array {
                    true => ("outcount", "int(outcount)"),
                    false => (x.as_str(), "1"),
                };
                writeln!(self.before, "undefine({unset});")?;
                writeln!(self.after, "count_from_one({x}, {len});")?;
                x.clone()
            }
            Role::Weights => format!("sentinel::weights({x})"),
            Role::ErrorCodes => format!("sentinel::error_codes({x})"),
            Role::Status => format!("sentinel::status({x})"),
            Role::Choice(buffer) => self.choice(procedure, place, buffer)?,
            Role::Detached => {
                self.make(x, "0isize")?;
                // Elsewhere it is a buffer of any size, and unused.
                if procedure.interface == Interface::F08 {
                    writeln!(self.after, "set({x}, sentinel::detached({x}_c));")?;
                }
                format!("to(&mut {x}_c)")
            }
            Role::Text | Role::Name | Role::TextLength => self.text(argument)?,
            Role::Commands | Role::Arguments | Role::ArgumentRows => self.texts(argument)?,
            Role::Key => format!("attribute::key(int({x}))"),
            Role::Attribute(scalar) => self.attribute(procedure, argument, scalar)?,
            Role::Callback(c_type) => callback(x, c_type),
            Role::State => {
                let is_callback = |it: &&Argument| matches!(it.role, Role::Callback(_));
                let callbacks = procedure.dummies().filter(is_callback);
                let list: String = callbacks.map(|it| it.name.clone() + ", ").collect();
                self.make(x, &format!("callback::State::lend([{list}], {x})"))?;
                writeln!(self.after, "callback::State::settle({x}_c, code);")?;
                format!("{x}_c")
            }
        })
    }

    fn choice(&mut self, procedure: &Procedure, place: usize, buffer: Buffer) -> Result<String> {
        let [argument, rest @ ..] = &procedure.arguments[place..] else {
            bail!("no argument {place}");
        };
        let x = &argument.name;
        if procedure.interface == Interface::Mpi {
            return Ok(format!("sentinel::buffer({x})"));
        }
        let descriptor = match procedure.is_interoperable() {
            true => format!("{x}.cast::<Interoperable>()"),
            false => format!("{x}.cast::<Native>()"),
        };
        let access = match argument.intent {
            Intent::In => "Access::Read",
            _ => "Access::Write",
        };
        let (parts, place) = match buffer {
            Buffer::First => {
                return Ok(format!("sentinel::buffer(descriptor::base({descriptor}))"));
            }
            Buffer::Typed => ("1".to_owned(), place + 1),
            Buffer::Partitioned => (format!("{} as _", value(&rest[0])), place + 2),
            Buffer::Copied | Buffer::Contiguous => {
                self.has_sections = true;
                return match buffer == Buffer::Copied {
                    true => self.make(x, &format!("sections.copied({descriptor}, {access})")),
                    false => self.make(x, &format!("sections.contiguous({descriptor}, c{x:?})")),
                };
            }
        };
        let [count, datatype] = [place, place + 1].map(|place| &procedure.arguments[place]);
        self.has_sections = true;
        self.replaced.extend([place, place + 1]);
        let (counts, old) = (format!("[{parts}, {} as _]", value(count)), value(datatype));
        writeln!(
            self.before,
            "let ({x}_c, {}_c, {}_c) = sections.typed({descriptor}, {access}, {counts}, {old});",
            count.name, datatype.name
        )?;
        Ok(format!("{x}_c"))
    }

    fn text(&mut self, argument: &Argument) -> Result<String> {
        let x = &argument.name;
        let (made, delivered) = match (argument.role, argument.intent) {
            (Role::TextLength, _) => (format!("Length::new({x})"), Some(x.clone())),
            (Role::Name, Intent::In) => (format!("Input::verbatim({x}, {x}_len)"), None),
            (_, Intent::In) => (format!("Input::trimmed({x}, {x}_len)"), None),
            _ => ("Output::new()".to_owned(), Some(format!("{x}, {x}_len"))),
        };
        if argument.role != Role::TextLength {
            write!(self.lengths, "{x}_len: usize, ")?;
        }
        if let Some(arguments) = delivered {
            writeln!(self.after, "{x}_c.deliver({arguments});")?;
        }
        Ok(self.make(x, &format!("text::{made}"))? + ".pointer()")
    }

    fn texts(&mut self, argument: &Argument) -> Result<String> {
        let x = &argument.name;
        write!(self.lengths, "{x}_len: usize, ")?;
        let array = format!("text::Array {{ start: {x}, len: {x}_len }}");
        let count = "int(count).max(0) as usize";
        let read = match argument.role {
            Role::Commands => format!("commands({array}, {count})"),
            Role::Arguments => format!("arguments({array})"),
            _ => format!("argument_rows({array}, {count})"),
        };
        let list = format!("text::at_root(int(root), int(comm), || text::List::{read})");
        Ok(self.make(x, &list)? + ".pointer()")
    }

    fn attribute(&mut self, of: &Procedure, argument: &Argument, kind: Scalar) -> Result<String> {
        let x = &argument.name;
        let width = match kind {
            Scalar::Integer => "Width::Integer",
            _ => "Width::Address",
        };
        let token = match of.dummies().find(|it| it.role == Role::Key) {
            Some(key) => format!("attribute::key(int({}))", key.name),
            None => of.arguments[0].name.clone(),
        };
        if argument.intent == Intent::In {
            self.make(
                x,
                &format!("attribute::Mark::on({token} as isize, {width})"),
            )?;
            return Ok(format!("attribute::integer({x}, {width})"));
        }
        writeln!(
            self.after,
            "if code == 0 && int(flag) != 0 {{ {x}_c.deliver({x}); }}"
        )?;
        Ok(self.make(x, &format!("attribute::Wanted::new({token}, {width})"))? + ".pointer()")
    }

    /// Defines `x_c` before the call, and gives that name.
    fn make(&mut self, x: &str, value: &str) -> Result<String> {
        writeln!(self.before, "let mut {x}_c = {value};")?;
        Ok(format!("{x}_c"))
    }
}

/// Reads an argument that C takes by value.
fn value(argument: &Argument) -> String {
    match argument.role {
        Role::Plain(Scalar::Wide(_)) => format!("wide({})", argument.name),
        Role::File | Role::ShortAddress => format!("int({}) as isize", argument.name),
        _ => format!("int({})", argument.name),
    }
}

/// The function that C is given for the program's procedure `x`.
fn callback(x: &str, c_type: &str) -> String {
    if c_type.starts_with("MPI_Datarep_conversion") {
        let count = if c_type.ends_with("_c") { "i64" } else { "i32" };
        let which = usize::from(x.starts_with("write"));
        format!("callback::conversion::<{which}, {count}>({x})")
    } else if c_type.starts_with("MPI_Grequest") || c_type.starts_with("MPI_Datarep") {
        format!("callback::{x} as Reference")
    } else {
        x.to_owned()
    }
}
