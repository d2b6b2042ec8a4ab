"""From facts and their evidence to verdicts."""
