"""The sspc command: parse, call a pipeline, present."""
