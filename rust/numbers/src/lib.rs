//! Exact sets of JSON numbers and their prefixes.
