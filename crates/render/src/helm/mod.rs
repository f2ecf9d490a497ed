//! Helm charts: finding them, giving them values, and rendering them with the real program.

mod chart;
mod post_render;
mod schema;
mod template;
mod trace;
mod unused;
mod values;

pub(crate) use chart::Chart;
pub(crate) use post_render::PostRender;
pub use post_render::post_render;
pub(crate) use template::{Template, builtin_apis};
pub(crate) use trace::find_value;
pub use unused::unused_values;
pub(crate) use values::{SetAs, Values};
