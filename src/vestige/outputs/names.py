from vestige.tables.names import as_text as as_text
