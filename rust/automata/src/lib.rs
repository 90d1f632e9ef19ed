//! Regular languages over characters.
