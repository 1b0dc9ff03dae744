"""Following the reader: matching what the recogniser heard to the words of the passage."""
