# Needs task.prompt=FILE and data=FILE.
name: custom
format: custom
