"""One reader for each kind of file or object. All of them give a `Table`."""
