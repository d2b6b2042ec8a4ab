# Needs data=FILE: a name on each line, or a table with a topic column.
name: biography
format: biography
max_tokens: 512
