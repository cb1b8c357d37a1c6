//! Writes the abstract interfaces of `mpi_f08`'s callbacks.

use std::fmt::Write;

use anyhow::Result;

use crate::interfaces::heading;
use crate::kinds::OWNERS;

/// Each interface, and the predefined callbacks that have one.
pub fn of_module() -> Result<String> {
    let (mut bodies, mut predefined) = (String::new(), String::new());
    let mut add = |name: &str, dummies: &str| body(name, dummies).map(|text| bodies += &text);
    for (suffix, count) in [("", "integer"), ("_c", "count")] {
        add(
            &format!("MPI_User_function{suffix}"),
            &format!("invec:pointer inoutvec:pointer len:{count} datatype:Datatype"),
        )?;
        let conversion = format!("MPI_Datarep_conversion_function{suffix}");
        add(
            &conversion,
            &format!(
                "userbuf:pointer datatype:Datatype count:{count} filebuf:pointer position:offset \
                 extra_state:address ierror:integer"
            ),
        )?;
        writeln!(
            predefined,
            "procedure({conversion}) :: MPI_CONVERSION_FN_NULL{suffix}"
        )?;
    }
    for (name, dummies) in OTHERS {
        add(name, &format!("{dummies} ierror:integer"))?;
    }
    for owner in OWNERS {
        let dummies = format!("{}:{owner} error_code:integer", owner.to_lowercase());
        add(&format!("MPI_{owner}_errhandler_function"), &dummies)?;
    }
    for (prefix, kind) in [("Comm", "Comm"), ("Type", "Datatype"), ("Win", "Win")] {
        let (short, object) = (prefix.to_lowercase(), kind.to_lowercase());
        let [copy, delete] =
            ["copy", "delete"].map(|it| format!("MPI_{prefix}_{it}_attr_function"));
        add(
            &copy,
            &format!(
                "old{short}:{kind} {short}_keyval:integer extra_state:address \
                 attribute_val_in:address attribute_val_out:address flag:logical ierror:integer"
            ),
        )?;
        add(
            &delete,
            &format!(
                "{object}:{kind} {short}_keyval:integer attribute_val:address extra_state:address \
                 ierror:integer"
            ),
        )?;
        writeln!(
            predefined,
            "procedure({copy}) :: MPI_{prefix}_dup_fn, MPI_{prefix}_null_copy_fn"
        )?;
        writeln!(
            predefined,
            "procedure({delete}) :: MPI_{prefix}_null_delete_fn"
        )?;
    }
    Ok(format!(
        "abstract interface\n{bodies}end interface\n{predefined}"
    ))
}

const OTHERS: &[(&str, &str)] = &[
    (
        "MPI_Grequest_query_function",
        "extra_state:address status:Status",
    ),
    ("MPI_Grequest_free_function", "extra_state:address"),
    (
        "MPI_Grequest_cancel_function",
        "extra_state:address complete:logical",
    ),
    (
        "MPI_Datarep_extent_function",
        "datatype:Datatype extent:address extra_state:address",
    ),
];

/// Each of `dummies` is `NAME:TYPE`.
fn body(name: &str, dummies: &str) -> Result<String> {
    let dummies: Vec<_> = (dummies.split(' ').filter_map(|it| it.split_once(':'))).collect();
    let names: Vec<_> = dummies.iter().map(|dummy| dummy.0).collect();
    let mut text = heading(&format!("subroutine {name}"), &names) + "\nimport\n";
    for (name, kind) in dummies {
        let kind = match kind {
            "integer" | "logical" => kind.to_owned(),
            "address" | "count" | "offset" => format!("integer(MPI_{kind}_KIND)"),
            "pointer" => "type(c_ptr), value".to_owned(),
            _ => format!("type(MPI_{kind})"),
        };
        writeln!(text, "{kind} :: {name}")?;
    }
    Ok(text + "end subroutine\n")
}
