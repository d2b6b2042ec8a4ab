"""From a fact to passages, out of the source or out of knowledge."""
