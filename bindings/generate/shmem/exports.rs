//! Writes the symbols, each of which is one call of an untyped body.

use std::env;

use anyhow::{Context, Result, bail};

use super::table::{Family, Parameter, Routine, Type};
use crate::exports::keep_frame;

/// A `T` passed by value.
const VALUE: &str = "T ";

/// The contents of the module `shmem::exports`.
pub fn rust(families: &[Family<'_>]) -> Result<String> {
    let is_x86 = env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64";
    let mut text = String::new();
    for routine in families.iter().flat_map(Family::routines) {
        let has_value = routine.family.returns == VALUE || routine.parameters().any(is_value);
        let name = routine.name();
        let names = [format!("p{name}"), name];
        if is_x86 && has_value && routine.of.name == "longdouble" {
            text += &through_x87(routine, &names)?;
            continue;
        }
        let rest = signature_and_body(routine, routine.parameters())?;
        for name in names {
            text += &format!("#[unsafe(no_mangle)] unsafe extern \"C\" fn {name}{rest}\n");
        }
    }
    Ok(text)
}

fn is_value(parameter: Parameter<'_>) -> bool {
    parameter.kind == VALUE
}

/// Rust cannot name the x87 format, which is passed on the stack and returned in `st(0)`. A few
/// instructions move it to or from a pair of registers, as the last argument or the result.
fn through_x87(routine: Routine<'_>, names: &[String; 2]) -> Result<String> {
    let moves = match (routine.family.returns == VALUE, routine.takes_context) {
        (true, _) => {
            "sub rsp, 24; call {}; mov [rsp], rax; mov [rsp + 8], rdx; fld tbyte ptr [rsp]; add rsp, 24; ret"
        }
        (false, false) => "mov rdx, [rsp + 8]; mov rcx, [rsp + 16]; jmp {}",
        (false, true) => "mov rcx, [rsp + 8]; mov r8, [rsp + 16]; jmp {}",
    };
    let (values, others): (Vec<_>, Vec<_>) = routine.parameters().partition(|&it| is_value(it));
    let inner = format!("{}_bits", names[1]);
    let rest = signature_and_body(routine, others.into_iter().chain(values))?;
    let mut text = format!("unsafe extern \"C\" fn {inner}{rest}\n");
    for name in names {
        text += &format!(
            "#[unsafe(no_mangle)] #[unsafe(naked)] unsafe extern \"C\" fn {name}() \
             {{ std::arch::naked_asm!({moves:?}, sym {inner}) }}\n"
        );
    }
    Ok(text)
}

fn signature_and_body<'a>(
    routine: Routine<'a>,
    parameters: impl Iterator<Item = Parameter<'a>>,
) -> Result<String> {
    let Routine { family, of, .. } = routine;
    let word = format!("u{}", 8 * of.size);
    let (mut signature, mut values) = (String::new(), String::new());
    for Parameter { kind, name } in parameters.filter(|it| it.name != "...") {
        signature += &format!("{name}: {}, ", rust_type(kind, of)?);
        if kind == VALUE {
            values += &format!("let {name}: {word} = transmute({name}); ");
        }
    }
    let mut call = (family.body.strip_suffix(')').context("a body is a call")?)
        .replace("$size", &of.size.to_string())
        .replace("$word", &word)
        .replace("$type", &format!("Predefined::{}", of.predefined))
        .replace("$integer", &format!("Integer::{}", of.rust.to_uppercase()));
    if !call.ends_with('(') {
        call += ", ";
    }
    if routine.takes_context {
        call += "ctx, ";
    } else if family.has_context {
        call += "DEFAULT, ";
    }
    call += &format!("Name::of(c\"{}\"))", routine.name());
    // Single accesses are too quick to pay for a frame, and hardly ever wait.
    let is_in = |module| family.body.starts_with(module);
    if !(is_in("access::") || is_in("atomic::")) || family.body.contains("_lock(") {
        call = keep_frame(&call);
    }
    let (returns, result) = match family.returns {
        "void " => ("()", call + ";"),
        VALUE => (
            rust_type(VALUE, of)?,
            format!("transmute::<{word}, _>({call})"),
        ),
        kind => (rust_type(kind, of)?, call),
    };
    Ok(format!(
        "({signature}) -> {returns} {{ unsafe {{ {values}{result} }} }}"
    ))
}

fn rust_type<'a>(kind: &str, of: Type<'a>) -> Result<&'a str> {
    Ok(match kind.trim_end() {
        pointer if pointer.ends_with('*') => "*mut u8",
        "T" if of.name == "longdouble" => "LongDouble",
        "T" => of.rust,
        "int" => "i32",
        "long" => "i64",
        "uint64_t" => "u64",
        "size_t" => "usize",
        "ptrdiff_t" => "isize",
        "shmem_ctx_t" | "shmem_team_t" => "Handle",
        other => bail!("no Rust type is known for {other}"),
    })
}
