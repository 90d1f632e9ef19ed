//! Token bytes, tries and packed token sets.
