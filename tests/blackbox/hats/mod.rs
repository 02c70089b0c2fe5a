//! Hats, their presets, and lifecycle hooks.

mod events;
mod lifecycle_hooks;
mod presets;
