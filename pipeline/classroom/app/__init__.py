"""`orfkit serve`: the records as a web app on this machine alone."""
