"""From a file or an object to a `Table` of named columns. What the columns mean is for the caller."""
