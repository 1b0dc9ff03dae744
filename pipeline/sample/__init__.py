"""The bundled sample corpus, and the script that makes it (`python -m orfkit.pipeline.sample.make`)."""
