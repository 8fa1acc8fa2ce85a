"""Models of every kind behind one type, `Model`. Each kind has one file, and `opening` tells them apart."""
