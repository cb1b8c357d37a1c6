//! The sequence of basic types in a datatype, and counting elements along it.

use super::predefined::{Form, Predefined};
use super::{Constructor, Datatype};

/// What a reduction treats as one operand: a basic type, or a value with its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub value: Predefined,
    pub index: Option<Predefined>,
}

impl Element {
    pub(super) const fn named(named: Predefined) -> Self {
        match named.form() {
            Form::Pair(value, index) => Self {
                value,
                index: Some(index),
            },
            _ => Self {
                value: named,
                index: None,
            },
        }
    }

    /// Its packed bytes.
    #[inline]
    pub const fn size(self) -> usize {
        self.form().size()
    }

    #[inline]
    pub(crate) const fn form(self) -> Form {
        match self.index {
            Some(index) => Form::Pair(self.value, index),
            None => self.value.form(),
        }
    }
}

/// What is known of a signature without walking it.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    /// The element, if there is just one kind.
    pub element: Option<Element>,
    pub basics: usize,
    pub external_size: usize,
}

impl Summary {
    pub const fn of_element(element: Element) -> Self {
        let (value, size) = (element.value, element.size());
        let (basics, external_size) = match element.index {
            Some(index) => (2, value.external_size() + index.external_size()),
            None => ((size > 0) as usize, value.external_size()),
        };
        Self {
            element: Some(element),
            basics,
            external_size,
        }
    }

    pub fn times(self, count: usize) -> Self {
        Self {
            basics: self.basics * count,
            external_size: self.external_size * count,
            ..self
        }
    }

    /// Of the type of `size` bytes that `constructor` makes. No sum here can pass that size.
    pub fn new(constructor: &Constructor, size: usize) -> Self {
        let first = constructor.datatypes().first().and_then(Datatype::element);
        let mut all = Self {
            element: first,
            basics: 0,
            external_size: 0,
        };
        for (part, count) in parts(constructor, size) {
            let part = part.inner().summary.times(count);
            let agrees = all.basics == 0 || all.element == part.element;
            all.element = part.element.filter(|_| agrees);
            all.basics += part.basics;
            all.external_size += part.external_size;
        }
        all
    }
}

impl Datatype {
    /// The element that the whole type is made of, if there is just one kind.
    #[inline]
    pub fn element(&self) -> Option<Element> {
        self.inner().summary.element
    }

    /// The number of whole items in `bytes` packed bytes, unless one is cut short.
    #[inline]
    pub fn count_in(&self, bytes: usize) -> Option<usize> {
        match self.size() {
            0 => (bytes == 0).then_some(0),
            size => bytes.is_multiple_of(size).then(|| bytes / size),
        }
    }

    /// The number of basic elements in `bytes` packed bytes, unless one is cut short.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let (elements, rest) = self.convert(bytes, Self::size, Self::basics);
        (rest == 0).then_some(elements)
    }

    /// The packed bytes of the first `elements` basic elements of a stream of this type.
    pub fn bytes_of_elements(&self, elements: usize) -> usize {
        self.convert(elements, Self::basics, Self::size).0
    }

    /// Calls `visit` with each stretch of one basic type in `count` items, and its length.
    pub fn each_basic(&self, count: usize, visit: &mut dyn FnMut(Predefined, usize)) {
        if let Some(Element { value, index: None }) = self.element() {
            return visit(value, count * self.basics());
        }
        for _ in 0..count {
            self.each_part(&mut |part, count| {
                part.each_basic(count, visit);
                true
            });
        }
    }

    fn basics(&self) -> usize {
        self.inner().summary.basics
    }

    /// Measures the longest prefix of whole basic elements within `amount` of one measure in
    /// another, and returns what is left of the amount too.
    fn convert(
        &self,
        amount: usize,
        from: fn(&Self) -> usize,
        to: fn(&Self) -> usize,
    ) -> (usize, usize) {
        let Some(whole) = amount.checked_div(from(self)) else {
            return (0, amount);
        };
        let (mut total, mut rest) = (whole.saturating_mul(to(self)), amount % from(self));
        if rest > 0 {
            self.each_part(&mut |part, count| {
                let covered = rest >= count * from(part);
                let taken = rest.min(count * from(part));
                let (more, left) = part.convert(taken, from, to);
                (total, rest) = (total.saturating_add(more), rest - taken + left);
                covered
            });
        }
        (total, rest)
    }

    /// Calls `visit` with each simpler type that one item is a sequence of, until it says no.
    fn each_part(&self, visit: &mut dyn FnMut(&Self, usize) -> bool) {
        match (self.constructor(), self.element()) {
            (Some(constructor), _) if !self.is_predefined() => {
                parts(constructor, self.size()).all(|(part, count)| visit(part, count));
            }
            (
                _,
                Some(Element {
                    value,
                    index: Some(index),
                }),
            ) => {
                [value, index]
                    .into_iter()
                    .all(|member| visit(Self::predefined(member), 1));
            }
            _ => {}
        }
    }
}

/// The types, each with its count, whose signatures make up a derived type's. None is empty.
fn parts(constructor: &Constructor, size: usize) -> impl Iterator<Item = (&Datatype, usize)> {
    let types = constructor.datatypes().iter().enumerate();
    let counted = types
        .filter(|(_, old)| old.size() > 0)
        .map(move |(i, old)| match constructor {
            Constructor::Struct { block_lens, .. } => (old, block_lens[i]),
            _ => (old, size / old.size()),
        });
    counted.filter(|&(_, count)| count > 0)
}
