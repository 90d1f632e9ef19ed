//! Indexes and matchers over every kind of constraint.
