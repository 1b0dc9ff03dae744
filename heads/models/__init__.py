"""One module for each head, and the parts that they are built from."""
