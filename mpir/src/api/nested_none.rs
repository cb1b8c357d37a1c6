//! Finds the values that MessagePack would change: a `Some` of what it writes as it writes `None`.

use std::fmt;

use serde::ser::{self, Serialize, Serializer};

/// Whether `value` holds a `Some(None)` or a `Some(())`.
pub fn is_in<T: Serialize + ?Sized>(value: &T) -> bool {
    matches!(value.serialize(OUTSIDE), Err(Stop::Found))
}

/// A serializer that writes nothing.
#[derive(Clone, Copy)]
struct Search {
    is_in_some: bool,
}

const OUTSIDE: Search = Search { is_in_some: false };

#[derive(Debug)]
enum Stop {
    Found,
    /// The value's own refusal, which the real serializer meets too.
    Refused,
}

type Searched<T = ()> = Result<T, Stop>;

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl std::error::Error for Stop {}

impl ser::Error for Stop {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Refused
    }
}

/// Methods that look at none of their arguments, and give `$result`.
macro_rules! passing {
    ($result:expr => $type:ty; $($method:ident($($parameter:ty),*))*) => {$(
        fn $method(self, $(_: $parameter),*) -> Searched<$type> {
            Ok($result)
        }
    )*};
}

/// A kind of compound, whose methods search each part.
macro_rules! compound {
    ($($kind:ident: $($method:ident($($key:ty)?))+;)*) => {$(
        impl ser::$kind for Search {
            type Ok = ();
            type Error = Stop;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? part: &T) -> Searched {
                part.serialize(OUTSIDE)
            })+

            passing!(() => (); end());
        }
    )*};
}

compound! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(&'static str);
    SerializeStructVariant: serialize_field(&'static str);
}

impl Serializer for Search {
    type Ok = ();
    type Error = Stop;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    passing! { () => ();
        serialize_bool(bool) serialize_char(char) serialize_f32(f32) serialize_f64(f64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_str(&str) serialize_bytes(&[u8])
        serialize_unit_struct(&'static str) serialize_unit_variant(&'static str, u32, &'static str)
    }

    passing! { OUTSIDE => Self;
        serialize_seq(Option<usize>) serialize_tuple(usize) serialize_map(Option<usize>)
        serialize_tuple_struct(&'static str, usize) serialize_struct(&'static str, usize)
        serialize_tuple_variant(&'static str, u32, &'static str, usize)
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    fn serialize_none(self) -> Searched {
        self.serialize_unit()
    }

    fn serialize_unit(self) -> Searched {
        if self.is_in_some {
            Err(Stop::Found)
        } else {
            Ok(())
        }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Searched {
        inner.serialize(Self { is_in_some: true })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, inner: &T) -> Searched {
        inner.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, _: &str, inner: &T) -> Searched
    where
        T: Serialize + ?Sized,
    {
        inner.serialize(OUTSIDE)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}
