"""Input checks, and the layouts in which the engine holds rows."""
