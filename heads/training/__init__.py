"""Training loops, losses and layer weights, which the models share."""
