//! The compiled form of a type map: runs of bytes, and regular ways of repeating them.
//!
//! A plan forgets what the bytes mean and how the user described them, so types with the same
//! shape get the same kernels. Offsets wrap; `bounds` has already refused those that overflow.

use std::sync::Arc;

use super::predefined::Form;

/// A piece of up to this many runs is copied into a list that holds it, instead of nested.
const FEW_RUNS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// The address of the first packed byte. Offsets inside the shape count from there.
    pub offset: isize,
    pub size: usize,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Run,
    /// Runs of differing lengths. `mask` has a bit for each byte, if they ascend within 64 bytes.
    Runs {
        runs: Arc<[Run]>,
        #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
        mask: Option<u64>,
    },
    Strided {
        item: Arc<Plan>,
        stride: isize,
    },
    Listed {
        item: Arc<Plan>,
        offsets: Arc<[isize]>,
    },
    Parts(Arc<[Part]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub offset: isize,
    pub len: usize,
    /// Where it starts in the packed stream.
    pub position: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub plan: Plan,
    /// Where it starts in the packed stream.
    pub position: usize,
}

impl Plan {
    pub const fn run(offset: isize, size: usize) -> Self {
        Self {
            offset,
            size,
            shape: Shape::Run,
        }
    }

    pub fn of_basic(form: Form) -> Self {
        let Form::Pair(value, index) = form else {
            return Self::run(0, form.size());
        };
        let (value, index) = (value.form().size(), index.form().size());
        Self::joined(vec![
            Self::run(0, value),
            Self::run((form.end() - index) as isize, index),
        ])
    }

    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    pub fn shifted(mut self, offset: isize) -> Self {
        self.offset = self.offset.wrapping_add(offset);
        self
    }

    #[inline(always)]
    pub fn repeated(self, count: usize, stride: isize) -> Self {
        let (offset, size) = (self.offset, self.size * count);
        let shape = match self.shape {
            _ if size == 0 => return Self::run(0, 0),
            _ if count == 1 => return self,
            Shape::Run if stride == self.size as isize => Shape::Run,
            Shape::Strided {
                item,
                stride: inner,
            } if inner.checked_mul((self.size / item.size) as isize) == Some(stride) => {
                Shape::Strided {
                    item,
                    stride: inner,
                }
            }
            shape => {
                let item = Arc::new(Self {
                    offset: 0,
                    size: self.size,
                    shape,
                });
                Shape::Strided { item, stride }
            }
        };
        Self {
            offset,
            size,
            shape,
        }
    }

    /// The pieces one after another.
    pub fn joined(mut pieces: Vec<Self>) -> Self {
        pieces.retain(|piece| piece.size > 0);
        // Equal pieces are looked for first: merging those that happen to touch would hide them.
        if let Some(plan) = Self::from_equals(&pieces).filter(|plan| !plan.is_mostly_touching()) {
            return plan;
        }
        if pieces.iter().all(|piece| piece.few_runs().is_some()) {
            pieces = pieces.iter().fold(Vec::new(), |mut runs, piece| {
                piece.flatten(&mut runs);
                runs
            });
        }
        Self::from_equals(&pieces).unwrap_or_else(|| Self::from_unequals(pieces))
    }

    fn from_equals(pieces: &[Self]) -> Option<Self> {
        let [first, rest @ ..] = pieces else {
            return Some(Self::run(0, 0));
        };
        if !rest.iter().all(|piece| piece.same_shape(first)) {
            return None;
        }
        let offsets = pieces
            .iter()
            .map(|piece| piece.offset.wrapping_sub(first.offset));
        let stride = offsets.clone().nth(1).unwrap_or(0);
        if offsets
            .clone()
            .zip(0..)
            .all(|(offset, i)| offset == stride.wrapping_mul(i))
        {
            return Some(first.clone().repeated(pieces.len(), stride));
        }
        let item = Arc::new(Self {
            offset: 0,
            ..first.clone()
        });
        let shape = Shape::Listed {
            item,
            offsets: offsets.collect(),
        };
        Some(Self {
            offset: first.offset,
            size: first.size * pieces.len(),
            shape,
        })
    }

    fn from_unequals(pieces: Vec<Self>) -> Self {
        let (offset, all_runs) = (pieces[0].offset, pieces.iter().all(Self::is_run));
        let mut size = 0;
        let parts = pieces.into_iter().map(|piece| {
            let position = size;
            size += piece.size;
            Part {
                plan: piece.shifted(offset.wrapping_neg()),
                position,
            }
        });
        let shape = if all_runs {
            let as_run = |Part { plan, position }| Run {
                offset: plan.offset,
                len: plan.size,
                position,
            };
            let runs: Arc<[Run]> = parts.map(as_run).collect();
            Shape::Runs {
                mask: byte_mask(&runs),
                runs,
            }
        } else {
            Shape::Parts(parts.collect())
        };
        Self {
            offset,
            size,
            shape,
        }
    }

    /// Whether it is a list that would be better as merged runs: a short one, or one whose
    /// items mostly follow on from each other.
    fn is_mostly_touching(&self) -> bool {
        let Shape::Listed { item, offsets } = &self.shape else {
            return false;
        };
        let breaks = offsets
            .windows(2)
            .filter(|pair| pair[1].wrapping_sub(pair[0]) != item.size as isize);
        item.is_run() && (offsets.len() <= FEW_RUNS || breaks.count() < offsets.len() / 8)
    }

    fn same_shape(&self, other: &Self) -> bool {
        use Shape::*;
        self.size == other.size
            && match (&self.shape, &other.shape) {
                (Run, Run) => true,
                (Runs { runs: a, .. }, Runs { runs: b, .. }) => Arc::ptr_eq(a, b),
                (Listed { offsets: a, .. }, Listed { offsets: b, .. }) => Arc::ptr_eq(a, b),
                (Parts(a), Parts(b)) => Arc::ptr_eq(a, b),
                (Strided { item: a, stride: s }, Strided { item: b, stride: t }) => {
                    s == t && a.same_shape(b)
                }
                _ => false,
            }
    }

    /// Its number of runs, if that is small.
    fn few_runs(&self) -> Option<usize> {
        let runs = match &self.shape {
            Shape::Run => 1,
            Shape::Runs { runs, .. } => runs.len(),
            Shape::Strided { item, .. } | Shape::Listed { item, .. } => {
                item.few_runs()?.checked_mul(self.size / item.size)?
            }
            Shape::Parts(_) => return None,
        };
        (runs <= FEW_RUNS).then_some(runs)
    }

    /// Appends its runs, merging those that touch.
    fn flatten(&self, runs: &mut Vec<Self>) {
        super::walk::segments(
            self,
            0,
            0..self.size,
            &mut |offset, len| match runs.last_mut() {
                Some(last) if last.offset.wrapping_add(last.size as isize) == offset => {
                    last.size += len;
                }
                _ => runs.push(Self::run(offset, len)),
            },
        );
    }
}

fn byte_mask(runs: &[Run]) -> Option<u64> {
    let (mut mask, mut end) = (0, 0);
    for run in runs {
        let start = usize::try_from(run.offset)
            .ok()
            .filter(|&start| start >= end)?;
        end = start.checked_add(run.len).filter(|&end| end <= 64)?;
        mask |= (u64::MAX >> (64 - run.len)) << start;
    }
    Some(mask)
}
