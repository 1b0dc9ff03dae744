"""The pages that a teacher sees. `serve` sends them to a browser, and `score` and `report` write them as files."""
