"""From a passage as it is printed to the words that a child should say."""
