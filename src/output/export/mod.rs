//! A run's pairs as files for other programs. `import` reads each of them back.

pub mod inspect;
pub mod preferences;
pub mod reference;
pub mod tidy;
pub mod workbook;
