//! The two forms of the app that are compared.

use std::ops::{Index, IndexMut};

use serde::Serialize;

#[derive(Clone, Copy)]
pub enum Side {
    Stock,
    Bundle,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Stock, Self::Bundle];
}

/// One value for each side.
#[derive(Default, Serialize)]
pub struct Sides<T> {
    pub stock: T,
    pub bundle: T,
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Stock => &self.stock,
            Side::Bundle => &self.bundle,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Stock => &mut self.stock,
            Side::Bundle => &mut self.bundle,
        }
    }
}
