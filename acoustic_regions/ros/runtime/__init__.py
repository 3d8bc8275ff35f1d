"""Process infrastructure: event loop, parameters, diagnostics, input queue and autosave."""
