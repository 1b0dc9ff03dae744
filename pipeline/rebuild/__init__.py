"""The scripts that make the weights that orfkit ships."""
