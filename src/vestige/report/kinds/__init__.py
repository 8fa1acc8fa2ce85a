"""One builder for each kind of result. Each gives a `Document`, and knows no way of rendering it."""
