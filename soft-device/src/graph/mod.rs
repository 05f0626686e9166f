//! Native graphs: commands that are captured from immediate lists, to be replayed on one.

mod capture;
mod executable;

pub use capture::Capture;
pub use executable::Executable;

use crate::ffi::Callback;
use crate::handles::Object;
use crate::lock::Lock;
use level_zero_sys::ze_graph_handle_t;
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub struct Graph {
    /// The capture, which is set when a list begins to capture into the graph.
    pub capture: OnceLock<Arc<Capture>>,
    pub on_destroy: Lock<Vec<Callback>>,
}

impl Object for Graph {
    type Handle = ze_graph_handle_t;
}
