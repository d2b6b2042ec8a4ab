"""The run folder, resuming, and the engines that fill it."""
