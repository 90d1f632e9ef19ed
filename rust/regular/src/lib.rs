//! Token masks for regular languages.
