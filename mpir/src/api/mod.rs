//! The safe interface: a thin layer that ties the engine's buffers to Rust's lifetimes and types.
//!
//! No engine type with a public method may appear in a public signature here, hidden or not.

mod access;
mod address;
mod collectives;
mod comm;
mod data;
mod file;
mod grid;
mod group;
mod layout;
mod life;
mod messages;
mod nested_none;
mod operator;
mod orphans;
mod plain;
mod plans;
mod reactor;
mod request;
mod scope;
mod turn;
mod unsized_messages;
mod values;
mod window;

pub use access::{Access, Place};
pub use address::{Any, Destination, Source, Status, TagPattern};
pub use comm::{Comm, Serial, Shared, Stream};
pub use data::{Buffer, BufferMut, Data, DataMut, Items};
pub use file::{At, File, OpenOptions};
pub use grid::{Grid, Shift};
pub use group::Group;
pub use layout::{Layout, Split, View, ViewMut};
pub use life::{Setup, abort, finalize, init, is_launched};
pub use operator::{
    Atomic, BitAnd, BitOr, BitXor, Commutative, Integer, Max, Min, Number, Operator, Product,
    Replace, Sum,
};
pub use plain::Plain;
pub use request::{Pending, Request, wait_all, wait_any};
pub use scope::{Keeper, Lends, Owned, Scope, Start};
pub use window::{Local, Window};

#[doc(inline)]
pub use crate::collective::Root;
#[doc(inline)]
pub use crate::group::Likeness;

/// What `#[derive(Plain)]` expands to.
#[doc(hidden)]
pub mod derived {
    pub use super::plain::{Field, Shape, Shapes, Single};
}
