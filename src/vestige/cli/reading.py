"""The flags that say how to read an outputs file, for every command that reads one."""

from vestige.cli.shared import option, sharing

_OPTIONS = [
    option("values", "KIND", "logits, log-probabilities, probabilities, percentages or losses."),
    option("class_names", "NAMES", "Every class, in the labels' order: cat,dog or 0..9 or a file of names."),
    option("dropped", "CLASS", "One of --class-names that has no column. Repeatable.", list[str] | None),
    option("one_based", None, "Labels given as indices count from 1.", bool | None),
    option("columns", "NAMES", "The columns or array with the outputs: cat,dog or 'prob_*' or 2..11."),
    option("id_column", "NAME", "The column of row ids; '' for none."),
    option("label_column", "NAME", "The column of true classes; '' for none."),
    option("split_column", "NAME", "The column of retain, forget and test; '' for none."),
    option("group_column", "NAME", "The column that says whose row it is, such as a customer; '' for none."),
    option("header", None, "Whether the first row names the columns.", bool | None, "--header/--no-header"),
    option("sheet", "NAME", "The sheet of an Excel workbook."),
]


with_reading_options = sharing("reading", _OPTIONS)
"""The command's argument `reading` gets the keywords of `read_outputs` that were given."""
