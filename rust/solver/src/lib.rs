//! What may come next in a value that must satisfy a term.
