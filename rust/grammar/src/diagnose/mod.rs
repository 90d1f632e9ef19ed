//! What a blueprint's author may ask: why a text fails, what texts look like, and what is suspect.
//!
//! All of it works on the rules and terminals as they were written, and none of it on masks.

mod example;
mod explain;
mod keywords;
mod phrase;
