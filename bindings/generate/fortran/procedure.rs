//! What each C function is in Fortran: its names, and the role of each of its parameters.

use anyhow::{Result, bail};

use crate::declaration::{Declaration, Symbol};
use crate::kinds::{self, CParameter, HANDLES};

/// One of the standard's two sets of procedures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interface {
    /// `mpif.h` and the module `mpi`.
    Mpi,
    F08,
}

/// A specific procedure. Each also has a twin whose names begin with `P`.
pub struct Procedure {
    pub interface: Interface,
    pub c_name: String,
    /// What programs call it. In `mpi_f08` that is a generic name.
    pub generic: String,
    /// The C function's parameters, in order.
    pub arguments: Vec<Argument>,
    /// What a function returns; a subroutine has none.
    pub result: Option<Scalar>,
    /// Whether it uses the address of a buffer after it returns.
    pub keeps: bool,
}

/// A parameter of the C function.
pub struct Argument {
    pub name: String,
    pub role: Role,
    pub intent: Intent,
    pub is_array: bool,
    /// Whether C takes it by value.
    pub is_value: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    In,
    Out,
    InOut,
    /// For what may be a sentinel, or is written later.
    Unstated,
}

/// What a parameter is to Fortran, which decides its declaration and its translation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The same bits as in C.
    Plain(Scalar),
    /// Left out; C gets a zero.
    Absent,
    /// A pointer in C.
    File,
    /// An `MPI_Aint` in C and an `INTEGER` here, in the calls that MPI-3 removed.
    ShortAddress,
    /// Counts from 1.
    Index,
    Ranges,
    Weights,
    ErrorCodes,
    Status,
    /// A status that is an array of integers even in `mpi_f08`.
    IntegerStatus,
    /// A status that is a derived type even in `mpi`.
    TypedStatus,
    Choice(Buffer),
    /// The address of memory that the call makes or finds.
    BasePointer,
    /// The address of a buffer that the call detaches.
    Detached,
    Text,
    /// A string whose leading blanks count.
    Name,
    /// The length of a string, without the NUL that C counts.
    TextLength,
    Commands,
    Arguments,
    ArgumentRows,
    Key,
    /// An attribute's value, or the `extra_state` of its callbacks.
    Attribute(Scalar),
    /// A procedure of this C type.
    Callback(&'static str),
    /// The `extra_state` of callbacks that are called through ours.
    State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Integer,
    Logical,
    Double,
    /// An integer of eight bytes, and the name of its kind.
    Wide(&'static str),
    /// A handle, and the name of its type.
    Handle(&'static str),
}

/// How a buffer can be an array section.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Buffer {
    /// Through a datatype, which takes the place of the count and the datatype that follow.
    Typed,
    /// The same, with the number of partitions before those two.
    Partitioned,
    /// Through a contiguous copy.
    Copied,
    /// It cannot.
    Contiguous,
    /// Only the address of its first element matters.
    First,
}

pub const ADDRESS: Scalar = Scalar::Wide("MPI_ADDRESS_KIND");

/// The procedures that `interface` has.
pub fn all(declarations: &[Declaration], interface: Interface) -> Result<Vec<Procedure>> {
    let mut procedures: Vec<Procedure> = Vec::new();
    for declaration in declarations {
        for symbol in &declaration.symbols {
            let call = Call {
                declaration,
                symbol,
            };
            if call.is_in(interface) {
                let new = call.procedure(interface)?;
                // `MPI_Count` is no wider than `MPI_Aint`, so some `_c` forms add nothing.
                if !procedures.last().is_some_and(|last| last.is_like(&new)) {
                    procedures.push(new);
                }
            }
        }
    }
    Ok(procedures)
}

impl Procedure {
    /// Its own name, by the standard's rule.
    pub fn specific(&self) -> String {
        let suffix = match self.interface {
            Interface::Mpi => "",
            Interface::F08 if self.has_choice() => "_f08ts",
            Interface::F08 => "_f08",
        };
        format!("{}{suffix}", self.c_name)
    }

    /// The arguments that a program passes, but for `ierror`.
    pub fn dummies(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|it| it.role != Role::Absent)
    }

    pub fn has_choice(&self) -> bool {
        self.dummies().any(|it| matches!(it.role, Role::Choice(_)))
    }

    pub fn has_ierror(&self) -> bool {
        self.result.is_none() && self.c_name != "MPI_Pcontrol"
    }

    /// Whether it is `BIND(C)`; `src/descriptor.rs` says why.
    pub fn is_interoperable(&self) -> bool {
        self.interface == Interface::F08 && self.has_choice() && self.keeps
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_wide = |it: &Argument| matches!(it.role, Role::Plain(Scalar::Wide(_)));
        let widths = |of: &Self| of.dummies().map(is_wide).collect::<Vec<_>>();
        self.generic == other.generic && widths(self) == widths(other)
    }
}

/// A C function, and the declaration that it comes from.
struct Call<'d> {
    declaration: &'d Declaration,
    symbol: &'d Symbol,
}

impl Call<'_> {
    fn is_in(&self, interface: Interface) -> bool {
        let name = self.symbol.name.as_str();
        let is_c_only = name.starts_with("MPI_T_") || name.contains("_c2f") || name.ends_with("2c");
        !is_c_only
            && match interface {
                Interface::Mpi => !name.ends_with("_c"),
                Interface::F08 => !self.is_from_mpi_1(),
            }
    }

    /// Whether it is deprecated or removed, and has `INTEGER` for an address.
    fn is_from_mpi_1(&self) -> bool {
        let name = self.symbol.name.as_str();
        let starts = ["MPI_Attr_", "MPI_Keyval_", "MPI_Errhandler_"];
        let is_old = starts.iter().any(|start| name.starts_with(start)) && self.is_alias();
        is_old || self.declaration.module == "removed"
    }

    fn is_alias(&self) -> bool {
        self.symbol.name != self.declaration.name
    }

    fn procedure(&self, interface: Interface) -> Result<Procedure> {
        let Symbol { name, large, .. } = self.symbol;
        let arguments = self.symbol.parameters.iter().map(|it| self.argument(it));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        // Procedures cannot tell the forms of a generic apart.
        let has_callback = (arguments.iter()).any(|it| matches!(it.role, Role::Callback(_)));
        let generic = name.strip_suffix("_c").filter(|_| !has_callback);
        let holds = |it: &Argument| {
            it.name == "request"
                || matches!(it.role, Role::Choice(Buffer::Contiguous | Buffer::First))
        };
        let result = self.declaration.value.as_ref();
        Ok(Procedure {
            interface,
            c_name: name.clone(),
            generic: generic.unwrap_or(name).to_owned(),
            result: result
                .map(|it| scalar(it.element[usize::from(*large)]))
                .transpose()?,
            keeps: arguments.iter().any(holds)
                || self.declaration.module == "one_sided"
                || self.declaration.name.ends_with("_begin"),
            arguments,
        })
    }

    fn argument(&self, parameter: &CParameter) -> Result<Argument> {
        let mut all = self.declaration.parameters.iter();
        let declared = all.find(|it| it.in_c.iter().any(|c| c.name == parameter.name));
        // What a form adds is not among the declaration's parameters.
        let kind = match (declared, parameter.name.as_str()) {
            (Some(declared), _) => declared.kind.as_str(),
            (None, "status") => "OutStatus",
            (None, "request") => "Out<Request>",
            (None, _) => "Info",
        };
        let kind = kinds::unwrap(kind, "Later").unwrap_or(kind);
        let role = self.role(parameter, kind)?;
        let is_array = parameter.shape.ends_with(']')
            || matches!(role, Role::Weights)
            || kind == "OutStatuses";
        Ok(Argument {
            name: self.keyword(&parameter.name).to_owned(),
            intent: self.intent(parameter, kind, role),
            role,
            is_array,
            is_value: parameter.shape == "T N",
        })
    }

    /// The standard's name for a parameter, which programs may use.
    fn keyword<'n>(&self, name: &'n str) -> &'n str {
        match name {
            "indx" => "index",
            "inoutcount" => "count",
            "comm_copy_attr_fn" if self.is_alias() => "copy_fn",
            "comm_delete_attr_fn" if self.is_alias() => "delete_fn",
            "comm_keyval" if self.is_alias() => "keyval",
            _ => name,
        }
    }

    fn role(&self, parameter: &CParameter, kind: &str) -> Result<Role> {
        let element = parameter.element[usize::from(self.symbol.large)];
        let (name, function) = (parameter.name.as_str(), self.declaration.name.as_str());
        let attribute = match self.is_from_mpi_1() {
            true => Scalar::Integer,
            false => ADDRESS,
        };
        Ok(match (name, kind, element) {
            ("argc", ..) | ("argv", "ArgvAddress" | "Argv", _) => Role::Absent,
            ("attribute_val", ..) => Role::Attribute(attribute),
            ("extra_state", ..) if function.ends_with("_keyval") => Role::Attribute(attribute),
            ("extra_state", ..) => Role::State,
            (_, "i32", _) if name.ends_with("keyval") => Role::Key,
            ("indx", "Out<Option<usize>>", _) | ("array_of_indices", ..) => Role::Index,
            ("array_of_errcodes", ..) => Role::ErrorCodes,
            ("buffer_addr", ..) => Role::Detached,
            ("logical_true" | "logical_false", ..) => Role::Plain(Scalar::Logical),
            ("buflen" | "pset_len", ..) => Role::TextLength,
            ("filename" | "string" | "comm_name" | "type_name" | "win_name", ..) => Role::Name,
            (_, "Out<Pointer>", _) => Role::BasePointer,
            (_, "Ranges", _) => Role::Ranges,
            (_, "Weights" | "OutWeights", _) => Role::Weights,
            (_, "Argv", _) => Role::Commands,
            (_, "Arguments", _) => Role::Arguments,
            (_, "Argvs", _) => Role::ArgumentRows,
            (.., "char") => Role::Text,
            (.., "void") => Role::Choice(self.buffer(kind)),
            (.., "MPI_File") => Role::File,
            (.., "MPI_Status") => Role::Status,
            (.., "MPI_Fint") => Role::IntegerStatus,
            (.., "MPI_F08_status") => Role::TypedStatus,
            (.., "MPI_Aint") if self.is_from_mpi_1() => Role::ShortAddress,
            _ if kind.starts_with("Callback") => Role::Callback(element),
            _ if kind == "bool" || kind.ends_with("<bool>") => Role::Plain(Scalar::Logical),
            _ => Role::Plain(scalar(element)?),
        })
    }

    fn buffer(&self, kind: &str) -> Buffer {
        let (module, function) = (&*self.declaration.module, &*self.declaration.name);
        let is_triple = kind == "SendData" || kind == "RecvData";
        match module {
            // One count and datatype serve for several blocks, or for two buffers.
            "collective" | "reduction" | "op" => Buffer::Copied,
            _ if is_triple => Buffer::Typed,
            "pack" => Buffer::Copied,
            "request" => Buffer::Partitioned,
            _ if function.contains("_attach") || function == "MPI_Win_create" => Buffer::Contiguous,
            _ => Buffer::First,
        }
    }

    fn intent(&self, parameter: &CParameter, kind: &str, role: Role) -> Intent {
        let (shape, function) = (parameter.shape.as_str(), self.declaration.name.as_str());
        match role {
            Role::Choice(Buffer::First) if function == "MPI_Get_address" => Intent::Unstated,
            _ if shape == "T N" || shape.starts_with("const") => Intent::In,
            Role::Ranges | Role::Commands | Role::Arguments | Role::ArgumentRows => Intent::In,
            Role::Attribute(_) | Role::State if kind == "Pointer" => Intent::In,
            Role::Choice(_) | Role::Weights | Role::ErrorCodes => Intent::Unstated,
            Role::Status if kind.starts_with("Out") => Intent::Unstated,
            // C takes these by address, and leaves them as they are.
            _ if function == "MPI_Cancel" || function.starts_with("MPI_Abi_set") => Intent::In,
            _ if kind.starts_with("InOut") || kind == "&mutStatus" => Intent::InOut,
            _ => Intent::Out,
        }
    }
}

fn scalar(c_type: &'static str) -> Result<Scalar> {
    Ok(match c_type {
        "int" => Scalar::Integer,
        "double" => Scalar::Double,
        "MPI_Aint" => ADDRESS,
        "MPI_Count" => Scalar::Wide("MPI_COUNT_KIND"),
        "MPI_Offset" => Scalar::Wide("MPI_OFFSET_KIND"),
        _ if HANDLES.iter().any(|row| row.1 == c_type) => Scalar::Handle(c_type),
        _ => bail!("Fortran has no type for {c_type}"),
    })
}
