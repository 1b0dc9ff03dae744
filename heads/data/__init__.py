"""Ratings, raters, ordinal levels, and the division of speakers into folds."""
