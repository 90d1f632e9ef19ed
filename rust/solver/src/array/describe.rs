//! What an array lacks, and why it is full, in words.

use super::Progress;
use crate::describe::{Lack, counted};
use crate::{Result, Solver};

impl Solver {
    pub(crate) fn lacking_items(&mut self, progress: Progress) -> Result<Lack> {
        let min = self.array_layout(progress).min;
        let phrase = if progress.count < min {
            format!("at least {}", counted(min, "item", "items"))
        } else {
            let mut phrase = "an item that the schema's conditions need".to_owned();
            if let Some(last) = self.missing_items(progress)?.last() {
                phrase += &format!(": {}", self.describe_values(last.value, &[])?.join(" or "));
            }
            phrase
        };
        Ok(Lack { phrase, required: None })
    }

    pub(crate) fn array_fullness(&self, progress: Progress) -> String {
        let layout = self.array_layout(progress);
        if progress.count >= layout.max {
            format!("The array may have at most {}.", counted(layout.max, "item", "items"))
        } else if layout.unique {
            "The items must be distinct, and the schema allows no further one.".to_owned()
        } else {
            "The schema allows no further item here.".to_owned()
        }
    }
}
