//! The JSON machine and its token masks.
