//! What each kind of parameter is in C. `src/kinds` says what it is in Rust.

use anyhow::{Result, bail};

/// A binary interface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Abi {
    Mpich,
    Standard,
}

/// One parameter of a C function.
#[derive(Clone)]
pub struct CParameter {
    pub name: String,
    /// The type of the value, or of what it points to, in the `int` form and in the `_c` form.
    pub element: [&'static str; 2],
    /// Its declarator, with `T` for the element and `N` for the name.
    pub shape: String,
    /// The class of the error for a negative value.
    pub class: &'static str,
}

/// Each kind of handle, and its type in C.
pub const HANDLES: &[(&str, &str)] = &[
    ("Comm", "MPI_Comm"),
    ("Datatype", "MPI_Datatype"),
    ("Errhandler", "MPI_Errhandler"),
    ("File", "MPI_File"),
    ("Group", "MPI_Group"),
    ("Info", "MPI_Info"),
    ("Message", "MPI_Message"),
    ("Op", "MPI_Op"),
    ("Request", "MPI_Request"),
    ("Session", "MPI_Session"),
    ("Win", "MPI_Win"),
    ("Stream", "MPIX_Stream"),
];

/// The handles that have an error handler.
pub const OWNERS: &[&str] = &["Comm", "Win", "File", "Session"];

/// Numbers: the kind, its type in the `int` form and in the `_c` form, and its class if negative.
const NUMBERS: &[(&str, &str, &str, &str)] = &[
    ("Count", "int", "MPI_Count", "Count"),
    ("SmallCount", "int", "int", "Count"),
    ("BigCount", "MPI_Count", "MPI_Count", "Count"),
    ("Length", "int", "MPI_Count", "Arg"),
    ("Bytes", "MPI_Aint", "MPI_Count", "Arg"),
    ("Stride", "int", "MPI_Count", "Arg"),
    ("Displacement", "int", "MPI_Aint", "Arg"),
    ("Extent", "MPI_Aint", "MPI_Count", "Arg"),
    ("Offset", "MPI_Offset", "MPI_Offset", "Arg"),
    ("SignedOffset", "MPI_Offset", "MPI_Offset", "Arg"),
    ("BigExtent", "MPI_Count", "MPI_Count", "Arg"),
    ("isize", "MPI_Aint", "MPI_Aint", "Arg"),
    ("f64", "double", "double", "Arg"),
    ("Rank", "int", "int", "Rank"),
    ("Peer", "int", "int", "Rank"),
    ("Root", "int", "int", "Root"),
    ("Tag", "int", "int", "Tag"),
    ("Dimension", "int", "int", "Dims"),
];

/// The tool interface's kinds, and their types in C.
const TOOLS: &[(&str, &str)] = &[
    ("ToolEnum", "MPI_T_enum"),
    ("CvarHandle", "MPI_T_cvar_handle"),
    ("PvarHandle", "MPI_T_pvar_handle"),
    ("PvarSession", "MPI_T_pvar_session"),
    ("EventRegistration", "MPI_T_event_registration"),
    ("EventInstance", "MPI_T_event_instance"),
    ("CallbackSafety", "MPI_T_cb_safety"),
    ("SourceOrder", "MPI_T_source_order"),
];

/// The types that are an `int` in either ABI.
const NARROW: &[&str] = &["int", "MPI_Fint", "MPI_T_cb_safety", "MPI_T_source_order"];

/// The other kinds that are an `int`.
const INTS: &[&str] = &[
    "i32",
    "usize",
    "bool",
    "ThreadLevel",
    "Order",
    "Likeness",
    "Distribution",
    "TypeClass",
    "Whence",
];

/// Kinds that are pointers: the kind, what it points to, and its declarator.
const POINTERS: &[(&str, &str, &str)] = &[
    ("Input", "void", "const T *N"),
    ("Output", "void", "T *N"),
    ("Pointer", "void", "T *N"),
    ("Out<Pointer>", "void *", "void *N"),
    ("Text", "char", "const T *N"),
    ("OutText", "char", "T *N"),
    ("Argv", "char *", "char *N[]"),
    ("Arguments", "char *", "char *N[]"),
    ("Argvs", "char **", "char **N[]"),
    ("ArgcAddress", "int", "T *N"),
    ("ArgvAddress", "char **", "char ***N"),
    ("Ranges", "int", "T N[][3]"),
    ("Weights", "int", "const T *N"),
    ("OutWeights", "int", "T *N"),
    ("&Status", "MPI_Status", "const T *N"),
    ("&mutStatus", "MPI_Status", "T *N"),
    ("&F08Status", "MPI_F08_status", "const T *N"),
    ("&mutF08Status", "MPI_F08_status", "T *N"),
    ("&FortranStatus", "MPI_Fint", "const T *N"),
    ("&mutFortranStatus", "MPI_Fint", "T *N"),
    ("OutStatus", "MPI_Status", "T *N"),
    ("OutStatuses", "MPI_Status", "T *N"),
];

/// Kinds made from another kind, and their declarators.
const WRAPPERS: &[(&str, &str)] = &[
    ("Out", "T *N"),
    ("InOut", "T *N"),
    ("Wanted", "T *N"),
    ("Array", "const T N[]"),
    ("OutArray", "T N[]"),
    ("InOutArray", "T N[]"),
];

/// The C parameters that the Rust parameter `name: kind` stands for.
pub fn in_c(name: &str, kind: &str) -> Result<Vec<CParameter>> {
    let address = match unwrap(kind, "Later").unwrap_or(kind) {
        "SendData" => "Input",
        "RecvData" => "Output",
        "Large" => return Ok(Vec::new()),
        _ => return Ok(vec![single(name, kind)?]),
    };
    let prefix = ["buffer", "buf", "addr"]
        .into_iter()
        .fold(name, str::trim_end_matches);
    let datatype = match prefix {
        "send" | "recv" => format!("{prefix}type"),
        _ if prefix.ends_with('_') => format!("{prefix}datatype"),
        _ => "datatype".to_owned(),
    };
    Ok(vec![
        single(name, address)?,
        single(&format!("{prefix}count"), "Count")?,
        single(&datatype, "Datatype")?,
    ])
}

/// The C parameter for a kind that is only one.
pub fn single(name: &str, kind: &str) -> Result<CParameter> {
    let parameter = |element, shape: &str, class| CParameter {
        name: name.to_owned(),
        element,
        shape: shape.to_owned(),
        class,
    };
    if let Some(&(_, element, shape)) = POINTERS.iter().find(|row| row.0 == kind) {
        return Ok(parameter([element; 2], shape, "Arg"));
    }
    if let Some(&(_, int, large, class)) = NUMBERS.iter().find(|row| row.0 == kind) {
        return Ok(parameter([int, large], "T N", class));
    }
    if let Some(&(_, c_type)) = HANDLES.iter().chain(TOOLS).find(|row| row.0 == kind) {
        return Ok(parameter([c_type; 2], "T N", "Arg"));
    }
    if kind == "Hints" {
        return single(name, "Info");
    }
    if INTS.contains(&kind) {
        return Ok(parameter(["int"; 2], "T N", "Arg"));
    }
    if let Some(function) = unwrap(kind, "Callback") {
        return Ok(parameter([function.to_owned().leak(); 2], "T *N", "Arg"));
    }
    for (wrapper, shape) in WRAPPERS {
        if let Some(inner) = unwrap(kind, wrapper) {
            let inner = single(name, inner)?;
            return Ok(parameter(inner.element, shape, inner.class));
        }
    }
    let transparent = ["Option", "Later", "Handle", "Lent"];
    match (kind.strip_prefix('&')).or(transparent.iter().find_map(|outer| unwrap(kind, outer))) {
        Some(inner) => single(name, inner),
        None => bail!("{name} has the unknown kind {kind}"),
    }
}

/// `T`, if `kind` is `wrapper<T>`.
pub fn unwrap<'k>(kind: &'k str, wrapper: &str) -> Option<&'k str> {
    kind.strip_prefix(wrapper)?
        .strip_prefix('<')?
        .strip_suffix('>')
}

impl CParameter {
    /// As written in a prototype.
    pub fn declaration(&self, large: bool) -> String {
        let (before, after) = self.shape.split_once('N').expect("a shape has a name");
        let before = before.replace('T', self.element[usize::from(large)]);
        format!("{before}{}{after}", self.name)
    }

    /// Bytes in the value, or in one element of what it points to.
    pub fn width(&self, large: bool, abi: Abi) -> usize {
        let element = self.element[usize::from(large)];
        let is_small_handle =
            abi == Abi::Mpich && element != "MPI_File" && HANDLES.iter().any(|h| h.1 == element);
        if is_small_handle || NARROW.contains(&element) {
            4
        } else {
            8
        }
    }

    /// A Rust type that is passed as this parameter is.
    pub fn rust_type(&self, large: bool, abi: Abi) -> &'static str {
        match (self.shape.as_str(), self.element[0], self.width(large, abi)) {
            ("T N", "double", _) => "f64",
            ("T N", _, 4) => "i32",
            _ => "Word",
        }
    }
}
