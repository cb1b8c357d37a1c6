//! `#[derive(mpir::Plain)]` and `#[mpir_local::test]`. Use them through those crates.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Data, DeriveInput, Error, Ident, Result, Token, Visibility, parse_quote};

#[proc_macro_derive(Plain)]
pub fn derive_plain(item: TokenStream) -> TokenStream {
    expanded(syn::parse(item).and_then(plain))
}

#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let ranks = ranks.parse(arguments);
    expanded(ranks.and_then(|ranks| (|item: ParseStream<'_>| launcher(item, &ranks)).parse(item)))
}

fn expanded(tokens: Result<Tokens>) -> TokenStream {
    tokens.unwrap_or_else(Error::into_compile_error).into()
}

fn plain(mut item: DeriveInput) -> Result<Tokens> {
    let Data::Struct(data) = &item.data else {
        let why = "only a struct can be plain: a peer could send bytes that are none of these \
                   variants. Send it with `send_value`";
        return Err(Error::new_spanned(&item.ident, why));
    };
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::mpir::Plain));
    }
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    let types: Vec<_> = data.fields.iter().map(|field| &field.ty).collect();
    let members = data.fields.members();
    Ok(quote! {
        // Sound because `Field::of` takes only plain types.
        #[automatically_derived]
        unsafe impl #generics ::mpir::Plain for #name #arguments #bounds {
            const PACKED: ::core::primitive::usize = 0 #(+ <#types as ::mpir::Plain>::PACKED)*;

            #[inline]
            fn shape() -> ::mpir::derived::Shape {
                static SHAPES: ::mpir::derived::Shapes = ::mpir::derived::Shapes::new();
                SHAPES.of_struct::<Self>(|| ::std::vec![
                    #(::mpir::derived::Field::of::<#types>(::core::mem::offset_of!(Self, #members))),*
                ])
            }
        }

        #[automatically_derived]
        impl #generics ::mpir::derived::Single for #name #arguments #bounds {}
    })
}

/// The numbers of ranks, as an array.
fn ranks(arguments: ParseStream<'_>) -> Result<Tokens> {
    let usage = arguments.error("expected `ranks = 4`, or `ranks = [1, 4]`");
    let name = arguments.parse::<Ident>();
    if !name.is_ok_and(|name| name == "ranks") || arguments.parse::<Token![=]>().is_err() {
        return Err(usage);
    }
    let is_list = arguments.peek(syn::token::Bracket);
    let ranks: Tokens = arguments.parse()?;
    Ok(if is_list { ranks } else { quote!([#ranks]) })
}

/// A test with the function's name and attributes, which runs it as each job.
fn launcher(function: ParseStream<'_>, ranks: &Tokens) -> Result<Tokens> {
    let attributes = function.call(Attribute::parse_outer)?;
    function.parse::<Visibility>()?;
    function.parse::<Token![fn]>()?;
    let (name, rest): (Ident, Tokens) = (function.parse()?, function.parse()?);
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            fn #name #rest
            for ranks in #ranks {
                ::mpir_local::run(ranks, |world| ::mpir_local::Verdict::into_result(#name(world)));
            }
        }
    })
}
