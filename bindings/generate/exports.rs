//! Writes the exported symbols. Each passes its arguments, as words, to its declaration's one
//! entry, which checks them and calls the body inside the panic boundary.

use std::fmt::Write;

use anyhow::Result;

use crate::Abi;
use crate::declaration::{Declaration, Parameter, Symbol};
use crate::header::conversions;
use crate::kinds::{self, CParameter, OWNERS};

/// The contents of the module `exports`.
pub fn rust(declarations: &[Declaration], abi: Abi) -> Result<String> {
    let (mut symbols, mut entries) = (String::new(), String::new());
    for declaration in declarations {
        if declaration.value.is_none() {
            entries += &entry(declaration, None, abi)?;
        }
        for symbol in &declaration.symbols {
            let returns = declaration.value.as_ref();
            let returns = returns.map_or("i32", |value| value.rust_type(false, abi));
            let (name, shared) = (
                &symbol.name,
                forward(declaration, symbol, &declaration.name),
            );
            let mut body = keep_frame(&shared);
            // A persistent form is called once for many messages.
            if declaration.inline && !symbol.large && symbol.form != "Persistent" {
                let (quick, again) = (format!("{name}_quickly"), format!("{name}_again"));
                entries += &entry(declaration, Some((&quick, symbol)), abi)?;
                let cold = define(&again, symbol, returns, &shared, abi);
                write!(symbols, "#[cold]\n#[inline(never)]\n{cold}")?;
                let arguments = list(&symbol.parameters, |p| p.name.clone());
                body = format!(
                    "match {} {{ Some(code) => code, None => {} }}",
                    forward(declaration, symbol, &quick),
                    keep_frame(&format!("unsafe {{ {again}({arguments}) }}"))
                );
            }
            symbols += &export("", symbol, returns, &body, abi);
            symbols += &export("P", symbol, returns, &keep_frame(&shared), abi);
        }
    }
    for (symbol, value) in conversions(abi)? {
        let body = format!("{} as _", symbol.parameters[0].name);
        for prefix in ["", "P"] {
            symbols += &export(prefix, &symbol, value.rust_type(false, abi), &body, abi);
        }
    }
    Ok(format!(
        "{symbols}mod entry {{\nuse super::*;\n{entries}}}\n"
    ))
}

/// A call that is no jump: a report on a wait finds the symbol's name by its frame on the stack.
pub fn keep_frame(call: &str) -> String {
    format!("{{ let result = {call}; crate::boundary::keep_frame(); result }}")
}

fn export(prefix: &str, symbol: &Symbol, returns: &str, body: &str, abi: Abi) -> String {
    let name = format!("{prefix}{}", symbol.name);
    format!(
        "#[unsafe(no_mangle)]\n{}",
        define(&name, symbol, returns, body, abi)
    )
}

/// A function with the signature of `symbol`.
fn define(name: &str, symbol: &Symbol, returns: &str, body: &str, abi: Abi) -> String {
    let typed = |p: &CParameter| format!("{}: {}", p.name, p.rust_type(symbol.large, abi));
    let parameters = list(&symbol.parameters, typed);
    format!("unsafe extern \"C\" fn {name}({parameters}) -> {returns} {{ {body} }}\n")
}

/// The body of a symbol.
fn forward(declaration: &Declaration, symbol: &Symbol, entry: &str) -> String {
    let Declaration { module, name, .. } = declaration;
    let mut words: Vec<_> = symbol.parameters.iter().map(as_word).collect();
    if declaration.value.is_some() {
        return format!("calls::{module}::{name}({}) as _", words.join(", "));
    }
    if declaration.has_forms {
        words.resize(c_parameters(declaration).count() + 2, "0".to_owned());
    }
    let Symbol { large, form, .. } = symbol;
    let call = format!(
        "name: {:?}, large: {large}, form: Called::{form}",
        symbol.name
    );
    let words = words.join(", ");
    format!("unsafe {{ entry::{entry}(&Call {{ {call} }}, {words}) }}")
}

/// The entry that all of a declaration's symbols can use, or a hot one's `own`, which gives
/// `None` for all but the usual arguments.
fn entry(declaration: &Declaration, own: Option<(&str, &Symbol)>, abi: Abi) -> Result<String> {
    let Declaration { module, name, .. } = declaration;
    let mut words: Vec<_> = c_parameters(declaration).map(|p| p.name.as_str()).collect();
    let mut values = list(&declaration.parameters, |p| format!("{}_", p.name));
    // A bad communicator is reported before whatever else is wrong.
    let (owners, others): (Vec<_>, Vec<_>) =
        (declaration.parameters.iter()).partition(|p| owner(p).is_some());
    let checks: Vec<_> = owners
        .iter()
        .chain(&others)
        .map(|p| check(p, abi))
        .collect();
    let (mut quick, mut full) = (String::new(), String::new());
    for (value, [kind, method], arguments) in checks {
        match own {
            None => writeln!(full, "let {value}_ = {kind}::{method}({arguments})?;")?,
            Some(_) => writeln!(quick, "let {value}_ = {kind}::quickly({arguments})?;")?,
        }
    }
    if declaration.has_forms {
        words.extend(["first", "second"]);
        values += "form_";
        // A constant, or the forms would share one closure, which would then not be inlined.
        let form = own.map_or("call.form".into(), |own| format!("Called::{}", own.1.form));
        writeln!(
            full,
            "let form_ = FromForm::from_form({form}, first, second)?;"
        )?;
    }
    let owner = owners.first().and_then(|p| owner(p));
    let owner = owner.or_else(|| given_handler(declaration));
    let owner = owner.unwrap_or("Owner::NONE".to_owned());
    let body = format!("{full}calls::{module}::{name}({values})");
    let code = format!("boundary(call, {owner}, #[inline(always)] move || {{\n{body}\n}})");
    // Hidden from the optimiser, which inlines less into a function that it knows to be recursive.
    let kind = format!(
        "unsafe extern \"C\" fn(_, {}) -> i32",
        list(&words, |_| "_".into())
    );
    let arguments = list(&words, |word| (*word).to_owned());
    let again = format!("std::hint::black_box({name} as {kind})(call, {arguments})");
    let profiled = profiled(declaration, &again, abi);
    let words = list(words, |word| format!("{word}: Word"));
    Ok(match own {
        None => format!(
            "#[inline(never)]\npub unsafe extern \"C\" fn {name}(call: &'static Call, {words}) \
             -> i32 {{ unsafe {{ {profiled}{code} }} }}\n"
        ),
        Some((own, _)) => format!(
            "#[inline(always)]\npub unsafe fn {own}(call: &'static Call, {words}) \
             -> Option<i32> {{ unsafe {{\nif is_profiling() {{ return None; }}\n{quick}Some({code}) }} }}\n"
        ),
    })
}

/// The start of an entry, which under `--profile` times a call of the entry itself, and counts the
/// buffers among its parameters. Collectives, whose roots alone have some, count their own.
fn profiled(declaration: &Declaration, again: &str, abi: Abi) -> String {
    let is_collective = declaration.symbols.iter().any(|it| it.form == "WithInfo");
    let buffers = (declaration.parameters.iter()).filter(|p| p.in_c.len() == 3 && !is_collective);
    let buffers = list(buffers, |p| {
        format!("FromTriple::from_triple({})", check(p, abi).2)
    });
    format!(
        "if is_profiling() && let Some(timed) = call.time() {{\n\
         call.count(&timed, &[{buffers}]); return {again}; }}\n"
    )
}

/// A parameter's name, the trait and method that check it, and that method's arguments.
fn check(parameter: &Parameter, abi: Abi) -> (&str, [&'static str; 2], String) {
    let words = list(&parameter.in_c, |p| p.name.clone());
    let (method, arguments) = match &parameter.in_c[..] {
        [] => (["FromC", "from_c"], "call.large.into(), &UNSEEN".to_owned()),
        [one] => {
            let [int, large] = [false, true].map(|large| argument(one, large, abi));
            let chosen = match int == large {
                true => format!("&{int}"),
                false => format!("if call.large {{ &{large} }} else {{ &{int} }}"),
            };
            (["FromC", "from_c"], words + &chosen)
        }
        parts => {
            let arguments = list(parts, |part| argument(part, false, abi));
            (
                ["FromTriple", "from_triple"],
                format!("[{words}], &[{arguments}]"),
            )
        }
    };
    (&parameter.name, method, arguments)
}

fn argument(parameter: &CParameter, large: bool, abi: Abi) -> String {
    let CParameter { name, class, .. } = parameter;
    let width = parameter.width(large, abi);
    format!("Argument {{ name: {name:?}, width: {width}, class: ErrorClass::{class} }}")
}

/// The expression for the object whose handler takes the call's errors, if this is one.
fn owner(parameter: &Parameter) -> Option<String> {
    let Parameter { name, kind, .. } = parameter;
    let (how, handle) = match kinds::unwrap(kind, "InOut") {
        Some(inner) => ("behind", inner),
        None => ("of", kind.as_str()),
    };
    let object = (handle.strip_prefix('&')).or(kinds::unwrap(handle, "Handle"))?;
    (OWNERS.contains(&object)).then(|| format!("Owner::{how}::<{object}>({name})"))
}

/// The same for a call that makes an object from none, and is given the handler for it.
fn given_handler(declaration: &Declaration) -> Option<String> {
    let parameters = &declaration.parameters;
    let handler = &parameters.iter().find(|p| p.kind == "&Errhandler")?.name;
    let made = kinds::unwrap(&parameters.last()?.kind, "Out")?;
    (OWNERS.contains(&made)).then(|| format!("Owner::given::<{made}>({handler})"))
}

fn c_parameters(declaration: &Declaration) -> impl Iterator<Item = &CParameter> {
    declaration.parameters.iter().flat_map(|p| &p.in_c)
}

fn as_word(parameter: &CParameter) -> String {
    format!("{} as _", parameter.name)
}

/// Each item followed by a comma.
fn list<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(|item| show(item) + ", ").collect()
}
