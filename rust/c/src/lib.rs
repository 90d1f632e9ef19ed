//! `libtokensieve`: the public crate for C, and the `llg_*` functions that llama.cpp calls.
//!
//! Invariant: no panic leaves a function. The doc comments become those of `tokensieve.h`, whose
//! opening states what all functions ask of their pointers.

#![allow(clippy::missing_safety_doc)]

mod boundary;
mod constraint;
mod llg;
mod matcher;
mod vocabulary;
