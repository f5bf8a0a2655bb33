"""From files and tables to logs. Each format is a `Table`, and `assemble` does the rest."""
